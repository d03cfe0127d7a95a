"""Each scope's history."""

import itertools
from collections.abc import Sequence
from typing import Any

import msgspec

from trilogue.domain.messages import Format, Media, Message, Quote, Sender, SenderKind, Stage
from trilogue.domain.scopes import Scope

from .transaction import Reader, Tx, containing, to_json

LAST = 2**62
"""A `seq` or a position beyond every real one."""

_SELECT = """SELECT seq, id, sender_kind, sender_id, sender_name, text, occurred_at, received_at,
                    stage, mentioned, extras FROM messages WHERE scope = ?"""
_IN_STAGE = f"{_SELECT} AND seq >= ? AND stage = ? ORDER BY seq LIMIT ?"
_decode_extras = msgspec.json.Decoder(tuple[Format, Media | None, Quote | None]).decode


def append(tx: Tx, scope: Scope, message: Message) -> bool:
    """Store the scope's next message, unless its platform id is already there."""
    sender = message.sender
    is_plain = message.format == "text" and not message.media and not message.quote
    is_new = tx.run(
        """INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)
           ON CONFLICT (scope, id) DO NOTHING""",
        *(scope.id, message.seq, message.id, sender.kind, sender.id, sender.name, message.text),
        *(message.occurred_at, message.received_at, message.stage, message.mentioned),
        None if is_plain else to_json((message.format, message.media, message.quote)),
    )
    scope.last_seq += is_new
    return bool(is_new)


def by_id(db: Reader, scope_id: int, platform_id: str) -> Message | None:
    row = db.row(f"{_SELECT} AND id = ?", scope_id, platform_id)
    return _message(row) if row else None


def session_given(db: Reader, scope_id: int, seq: int) -> str | None:
    sql = "SELECT session FROM messages WHERE scope = ? AND seq = ?"
    session: str | None = db.value(sql, scope_id, seq)
    return session


def by_seq(db: Reader, scope_id: int, seqs: Sequence[int]) -> list[Message]:
    sql = f"{_SELECT} AND seq IN (SELECT value FROM json_each(?)) ORDER BY seq"
    return [_message(row) for row in db.rows(sql, scope_id, to_json(seqs))]


def latest_live(db: Reader, scope_id: int, before: int, limit: int) -> list[Message]:
    """The last messages ahead of `before` that are neither imported nor kept from agents."""
    sql = f"""{_SELECT} AND seq < ? AND stage NOT IN ('imported', 'barred', 'unattributed')
              ORDER BY seq DESC LIMIT ?"""
    return [_message(row) for row in reversed(db.rows(sql, scope_id, before, limit))]


def last_if_external(db: Reader, scope_id: int) -> Message | None:
    """The latest live message, if it is a counterpart's."""
    latest = latest_live(db, scope_id, LAST, 1)
    return next((message for message in latest if message.sender.kind == "external"), None)


def in_stage(db: Reader, scope_id: int, stage: Stage, start: int, limit: int = -1) -> list[Message]:
    """The oldest messages in a stage, from `start` on."""
    return [_message(row) for row in db.rows(_IN_STAGE, scope_id, start, stage, limit)]


def latest_in_stage(
    db: Reader, scope_id: int, stage: Stage, start: int, limit: int
) -> list[Message]:
    sql = f"{_SELECT} AND seq >= ? AND stage = ? ORDER BY seq DESC LIMIT ?"
    return [_message(row) for row in reversed(db.rows(sql, scope_id, start, stage, limit))]


def latest(
    db: Reader, scope_id: int, before: int, limit: int, search: str | None, for_agent: bool
) -> list[Message]:
    """The last `limit` messages ahead of `before`, oldest first."""
    sql = f"""{_SELECT} AND seq < ?2 AND (?3 IS NULL OR text GLOB ?3)
              AND NOT (?4 AND stage IN ('barred', 'unattributed')) ORDER BY seq DESC LIMIT ?5"""
    rows = db.rows(sql, scope_id, before, containing(search) if search else None, for_agent, limit)
    return [_message(row) for row in reversed(rows)]


def recipient(db: Reader, scope_id: int, known: Sequence[str]) -> str | None:
    """The last counterpart to have written: one of those `known`, if any of them has."""
    sql = """SELECT sender_id FROM messages WHERE scope = ?1 AND sender_kind = 'external'
             AND sender_id != '' AND (stage = 'imported') = ?2
             AND (?3 = '[]' OR sender_id IN (SELECT value FROM json_each(?3)))
             ORDER BY seq DESC LIMIT 1"""
    for among, imported in itertools.product((known, ()) if known else ((),), (False, True)):
        if sender := db.value(sql, scope_id, imported, to_json(among)):
            return str(sender)
    return None


def move(
    tx: Tx, scope_id: int, first: int, last: int, old: Stage, new: Stage, session: str | None = None
) -> int:
    """Move the messages from `first` to `last` that are in one stage to another."""
    sql = """UPDATE messages SET stage = ?, session = ?
             WHERE scope = ? AND seq BETWEEN ? AND ? AND stage = ?"""
    return tx.run(sql, new, session, scope_id, first, last, old)


def restage(tx: Tx, scope_id: int, seq: int, stage: Stage, session: str | None = None) -> None:
    sql = "UPDATE messages SET stage = ?, session = ? WHERE scope = ? AND seq = ?"
    tx.run(sql, stage, session, scope_id, seq)


def reattribute(tx: Tx, scope_id: int, seq: int, sender: SenderKind, stage: Stage) -> None:
    sql = "UPDATE messages SET sender_kind = ?, stage = ? WHERE scope = ? AND seq = ?"
    tx.run(sql, sender, stage, scope_id, seq)
    tx.events.append(("message", scope_id, seq, None))


def add_mention(tx: Tx, scope_id: int, seq: int) -> None:
    tx.run("UPDATE messages SET mentioned = 1 WHERE scope = ? AND seq = ?", scope_id, seq)


def _message(row: tuple[Any, ...]) -> Message:
    seq, id_, kind, sender_id, name, text, occurred_at, received_at, stage, mentioned, extras = row
    sender = Sender(kind, sender_id, name)
    rest = _decode_extras(extras) if extras else ()
    return Message(seq, id_, sender, text, occurred_at, received_at, stage, bool(mentioned), *rest)
