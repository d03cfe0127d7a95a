"""Scopes and their flags."""

import operator
from collections.abc import Sequence

import attrs

from trilogue.domain.changes import FlagRaised, ScopeChanged
from trilogue.domain.messages import Kind
from trilogue.domain.scopes import Scope

from .transaction import Reader, Tx

_FIELDS = [field.name for field in attrs.fields(Scope)]
_CHANGING = _FIELDS[_FIELDS.index("kind") :]
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM scopes"
_BY_ID = f"{_SELECT} WHERE id = ?"
_BY_NAME = f"{_SELECT} WHERE account = ? AND conversation = ? AND thread = ?"
_SAVE = f"UPDATE scopes SET {', '.join(f'{name} = ?' for name in _CHANGING)} WHERE id = ?"
_HAS_WORK = "(waiting OR prompts OR queued OR paused_until)"  # As in the index.
_values = operator.attrgetter(*_CHANGING, "id")


def get(db: Reader, scope_id: int) -> Scope:
    return Scope(*db.rows(_BY_ID, scope_id)[0])


def find(db: Reader, account: str, conversation: str, thread: str) -> Scope | None:
    row = db.row(_BY_NAME, account, conversation, thread)
    return Scope(*row) if row else None


def ensure(tx: Tx, account: str, conversation: str, thread: str, kind: Kind = "direct") -> Scope:
    if scope := find(tx, account, conversation, thread):
        return scope
    sql = "INSERT INTO scopes (account, conversation, thread, kind) VALUES (?, ?, ?, ?)"
    tx.run(sql, account, conversation, thread, kind)
    scope = Scope(tx.connection.last_insert_rowid(), account, conversation, thread, kind)
    sql = "INSERT INTO customers (scope, account, last_message_at) VALUES (?, ?, ?)"
    tx.run(sql, scope.id, account, tx.now)
    return scope


def save(tx: Tx, scope: Scope) -> None:
    tx.run(_SAVE, *_values(scope))
    tx.changes.append(ScopeChanged(scope.account, scope))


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
        tx.changes.append(FlagRaised(scope.account, scope, str(flag), detail))


def clear_flags(tx: Tx, scope: Scope, flags: Sequence[str]) -> None:
    for flag in flags:
        tx.run("DELETE FROM flags WHERE scope = ? AND flag = ?", scope.id, str(flag))


def flags(db: Reader, scope_id: int) -> dict[str, str]:
    return dict(db.rows("SELECT flag, detail FROM flags WHERE scope = ?", scope_id))
