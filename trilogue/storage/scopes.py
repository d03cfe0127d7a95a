"""Scopes and their flags."""

import functools
import itertools
import operator
from collections.abc import Sequence

import attrs

from trilogue.domain.changes import FlagRaised, ScopeChanged
from trilogue.domain.messages import Kind
from trilogue.domain.scopes import Scope

from .transaction import Reader, Tx

_FIELDS = [field.name for field in attrs.fields(Scope)]
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM scopes"
_BY_ID = f"{_SELECT} WHERE id = ?"
_BY_NAME = f"{_SELECT} WHERE account = ? AND conversation = ? AND thread = ?"
_HAS_WORK = "(waiting OR prompts OR queued OR paused_until)"  # As in the index.
_EPOCH = _FIELDS.index("epoch")
_CACHE_SIZE = 20_000
_as_row = operator.attrgetter(*_FIELDS)


def read(db: Reader, scope_id: int) -> Scope:
    return Scope(*db.rows(_BY_ID, scope_id)[0])


def find(db: Reader, account: str, conversation: str, thread: str) -> Scope | None:
    row = db.row(_BY_NAME, account, conversation, thread)
    return Scope(*row) if row else None


def get(tx: Tx, scope_id: int) -> Scope:
    """A copy for one write to change and save."""
    row = tx.scope_rows.get(scope_id)
    return Scope(*row) if row else _remember(tx, read(tx, scope_id))


def ensure(tx: Tx, account: str, conversation: str, thread: str, kind: Kind = "direct") -> Scope:
    if scope_id := tx.scope_ids.get((account, conversation, thread)):
        return get(tx, scope_id)
    if (scope := find(tx, account, conversation, thread)) is None:
        sql = "INSERT INTO scopes (account, conversation, thread, kind) VALUES (?, ?, ?, ?)"
        tx.run(sql, account, conversation, thread, kind)
        scope = Scope(tx.connection.last_insert_rowid(), account, conversation, thread, kind)
        sql = "INSERT INTO customers (scope, account, last_message_at) VALUES (?, ?, ?)"
        tx.run(sql, scope.id, account, tx.now)
        if thread and (whole := find(tx, account, conversation, "")) and whole.paused_whole:
            scope.paused = scope.paused_whole = True
            scope.paused_until, scope.paused_by = whole.paused_until, whole.paused_by
            save(tx, scope)
    return _remember(tx, scope)


def save(tx: Tx, scope: Scope) -> None:
    """Write the columns that have changed."""
    row = _as_row(scope)
    changed = bytes(
        map(operator.ne, row, tx.scope_rows.get(scope.id) or _as_row(read(tx, scope.id)))
    )
    if 1 in changed:
        tx.run(_update(changed), *itertools.compress(row, changed), scope.id)
        tx.scope_rows[scope.id] = row
        if changed[_EPOCH]:
            tx.events.append(("customer", scope.id, None, None))
    tx.changes.append(ScopeChanged(scope))


@functools.lru_cache(maxsize=256)
def _update(changed: bytes) -> str:
    assignments = ", ".join(f"{name} = ?" for name in itertools.compress(_FIELDS, changed))
    return f"UPDATE scopes SET {assignments} WHERE id = ?"


def _remember(tx: Tx, scope: Scope) -> Scope:
    if len(tx.scope_rows) >= _CACHE_SIZE:
        tx.scope_rows.clear()
        tx.scope_ids.clear()
    tx.scope_rows[scope.id], tx.scope_ids[scope.name] = _as_row(scope), scope.id
    return scope


def ids_of_conversation(db: Reader, account: str, conversation: str) -> list[int]:
    """The conversation's own scope, if it has one, and those of its threads."""
    sql = "SELECT id FROM scopes WHERE account = ? AND conversation = ? ORDER BY thread"
    return [scope_id for (scope_id,) in db.rows(sql, account, conversation)]


def threads_of(tx: Tx, scope: Scope) -> list[Scope]:
    """The scopes of a conversation's threads, if `scope` is the conversation itself."""
    ids = [] if scope.thread else ids_of_conversation(tx, scope.account, scope.conversation)
    return [get(tx, scope_id) for scope_id in ids if scope_id != scope.id]


def with_work(db: Reader, account: str, after: int, limit: int) -> list[Scope]:
    sql = f"{_SELECT} WHERE account = ? AND id > ? AND {_HAS_WORK} ORDER BY id LIMIT ?"
    return [Scope(*row) for row in db.rows(sql, account, after, limit)]


def oldest_trigger(db: Reader, account: str) -> float | None:
    sql = f"SELECT min(triggered_at) FROM scopes WHERE account = ? AND {_HAS_WORK}"
    oldest: float | None = db.value(sql, account)
    return oldest


def raise_flag(tx: Tx, scope: Scope, flag: str, detail: str) -> None:
    sql = """INSERT INTO flags VALUES (?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET detail = excluded.detail WHERE detail != excluded.detail"""
    if tx.run(sql, scope.id, str(flag), detail, tx.now):
        tx.changes.append(FlagRaised(scope, str(flag)))
        tx.events.append(("customer", scope.id, str(flag), None))


def clear_flags(tx: Tx, scope: Scope, flags: Sequence[str]) -> None:
    sql = "DELETE FROM flags WHERE scope = ? AND flag = ?"
    if sum(tx.run(sql, scope.id, str(flag)) for flag in flags):
        tx.events.append(("customer", scope.id, None, None))


def flags(db: Reader, scope_id: int) -> dict[str, str]:
    return dict(db.rows("SELECT flag, detail FROM flags WHERE scope = ?", scope_id))
