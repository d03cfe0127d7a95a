"""Scopes and their flags."""

import contextlib
from collections.abc import Iterator, Sequence

import msgspec

from trilogue.domain.changes import FlagRaised
from trilogue.domain.messages import Kind
from trilogue.domain.scopes import Scope
from trilogue.domain.simulations import is_simulated

from . import setups
from .transaction import Reader, Tx

_FIELDS = Scope.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM scopes"
_BY_ID = f"{_SELECT} WHERE id = ?"
_BY_NAME = f"{_SELECT} WHERE account = ? AND conversation = ? AND thread = ?"
_HAS_WORK = "(waiting OR prompts OR queued OR paused_until)"  # As in the index.
_EPOCH = _FIELDS.index("epoch")
_CACHE_SIZE = 20_000
_as_row = msgspec.structs.astuple


def read(db: Reader, scope_id: int) -> Scope:
    return Scope(*db.rows(_BY_ID, scope_id)[0])


def find(db: Reader, account: str, conversation: str, thread: str) -> Scope | None:
    row = db.row(_BY_NAME, account, conversation, thread)
    return Scope(*row) if row else None


def of_person(db: Reader, account: str, person: str) -> Scope | None:
    """Where they were written to by their own id. A real chat that has the same id is another's."""
    scope = find(db, account, person, "")
    return None if scope is None or scope.kind_is_known else scope


def is_paused(db: Reader, account: str, conversation: str, thread: str) -> bool:
    """A thread that is yet to start will inherit its conversation's pause."""
    if scope := find(db, account, conversation, thread):
        return bool(scope.paused)
    whole = find(db, account, conversation, "")
    return bool(whole and whole.paused_whole)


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
        if source := _paused_ahead_of(tx, scope):
            scope.paused, scope.paused_whole = True, source.paused_whole
            scope.paused_until, scope.paused_by = source.paused_until, source.paused_by
            save(tx, scope)
    return _remember(tx, scope)


def _paused_ahead_of(tx: Tx, new: Scope) -> Scope | None:
    """The scope whose pause a new one is born under: its conversation, or itself by another id."""
    whole = find(tx, new.account, new.conversation, "") if new.thread else None
    if whole and whole.paused_whole:
        return whole
    setup = setups.current(tx, new.account)
    others = setup.other_ids(new.conversation) if setup else ()
    twins = (find(tx, new.account, other, new.thread) for other in others)
    return next((twin for twin in twins if twin and twin.paused), None)


def save(tx: Tx, scope: Scope) -> None:
    before = tx.scope_rows.get(scope.id) or _as_row(read(tx, scope.id))
    tx.stale_scopes.setdefault(scope.id, before)
    tx.scope_rows[scope.id] = _as_row(scope)
    if scope.epoch != before[_EPOCH]:
        tx.events.append(("customer", scope.id, None, None))
    tx.saved.append(scope)


@contextlib.contextmanager
def lent(tx: Tx, scope: Scope) -> Iterator[None]:
    """Let a block load and save a scope that its caller is in the middle of changing."""
    save(tx, msgspec.structs.replace(scope))  # A copy, so that its states are announced in order.
    yield
    for name, value in zip(_FIELDS, _as_row(get(tx, scope.id)), strict=True):
        setattr(scope, name, value)


def wake_waiters(tx: Tx, scope_id: int) -> None:
    """Announce a scope as it is, for those who wait on something in it that its row lacks."""
    save(tx, get(tx, scope_id))


def _remember(tx: Tx, scope: Scope) -> Scope:
    if len(tx.scope_rows) >= _CACHE_SIZE:
        tx.write_scopes()
        for cache in (tx.scope_rows, tx.scope_ids, tx.attempts):
            cache.clear()
    tx.scope_rows[scope.id], tx.scope_ids[scope.name] = _as_row(scope), scope.id
    return scope


def ids_of_conversation(db: Reader, account: str, conversation: str) -> list[int]:
    """The conversation's own scope, if it has one, and those of its threads."""
    sql = "SELECT id FROM scopes WHERE account = ? AND conversation = ? ORDER BY thread"
    return [scope_id for (scope_id,) in db.rows(sql, account, conversation)]


def joined(table: str, account: str) -> str:
    """SQL that joins a small table with an account's scopes, starting from the shorter side."""
    sides = ("scopes", table) if is_simulated(account) else (table, "scopes")
    return f"{' CROSS JOIN '.join(sides)} ON scopes.id = scope"


def with_work(db: Reader, account: str, after: int, limit: int) -> list[Scope]:
    sql = f"{_SELECT} WHERE account = ? AND id > ? AND {_HAS_WORK} ORDER BY id LIMIT ?"
    return [Scope(*row) for row in db.rows(sql, account, after, limit)]


def oldest_triggers(db: Reader, account: str | None) -> dict[str, float | None]:
    """For this account or for each, if it has work."""
    sql = f"""SELECT account, min(triggered_at) FROM scopes INDEXED BY scopes_with_work
              WHERE {"account = ?1" if account else "?1 IS NULL"} AND {_HAS_WORK} GROUP BY 1"""
    return dict(db.rows(sql, account))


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
