"""Messages that are meant for a session or an ask, and cannot go there yet."""

from typing import Literal

import msgspec

from trilogue.domain.entries import UserMessage
from trilogue.domain.messages import Message

from . import messages
from .transaction import Reader, Tx, to_json

Cause = Literal[
    "operator",  # It waits for the operator to hand it over.
    "which",  # Its sender has been asked which question it answers.
    "flood",  # Its session has enough of this chat's messages queued.
]

_decode = msgspec.json.Decoder(UserMessage).decode


def add(tx: Tx, scope_id: int, seq: int, cause: Cause, due_at: float | None = None) -> None:
    tx.run("REPLACE INTO parked VALUES (?, ?, ?, NULL, NULL, ?)", scope_id, seq, cause, due_at)


def remove(tx: Tx, scope_id: int, seq: int) -> None:
    tx.run("DELETE FROM parked WHERE scope = ? AND seq = ?", scope_id, seq)


def listed(db: Reader, scope_id: int, cause: Cause) -> list[Message]:
    rows = db.rows("SELECT seq FROM parked WHERE scope = ? AND cause = ?", scope_id, cause)
    return messages.by_seq(db, scope_id, [seq for (seq,) in rows]) if rows else []


def for_operator(db: Reader, scope_id: int) -> list[Message]:
    """Those left to the operator, and those that have been held too long."""
    sql = "SELECT seq FROM parked WHERE scope = ? AND cause != 'flood' AND due_at IS NULL"
    return messages.by_seq(db, scope_id, [seq for (seq,) in db.rows(sql, scope_id)])


def take_overdue(tx: Tx, account: str) -> set[int]:
    """The scopes in which a held message's time has run out. The messages stay held."""
    sql = """UPDATE parked SET due_at = NULL WHERE due_at <= ?
             AND (SELECT account FROM scopes WHERE id = scope) = ? RETURNING scope"""
    return {scope_id for (scope_id,) in tx.rows(sql, tx.now, account)}


def line_up(tx: Tx, scope_id: int, seq: int, target: int, entry: UserMessage) -> None:
    tx.run(
        "REPLACE INTO parked VALUES (?, ?, 'flood', ?, ?, NULL)",
        scope_id,
        seq,
        target,
        to_json(entry),
    )


def next_in_line(tx: Tx, scope_id: int, target: int) -> tuple[int, UserMessage] | None:
    sql = """SELECT seq, entry FROM parked WHERE scope = ? AND cause = 'flood' AND target = ?
             ORDER BY seq LIMIT 1"""
    row = tx.row(sql, scope_id, target)
    return (row[0], _decode(row[1])) if row else None


def in_line_for(db: Reader, target: int) -> list[tuple[int, int]]:
    """The scope and `seq` of each message that a flood keeps from this target."""
    return db.rows("SELECT scope, seq FROM parked WHERE cause = 'flood' AND target = ?", target)


def count_queued(db: Reader, scope_id: int, target: int) -> int:
    """How many of a scope's messages are among another's prompts."""
    sql = "SELECT count(*) FROM prompts WHERE scope = ? AND origin = ?"
    return int(db.value(sql, target, scope_id))
