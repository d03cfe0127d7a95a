"""Messages between sessions, as rows."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from trilogue.domain.mail import Delivered, Filter, Mail

from .transaction import Reader, Tx, to_json

State = Literal[
    "queued",  # A prompt stands for it.
    "parked",  # It lost its prompt, to a kill or a missing preset, and will get another.
    "fyi",  # It asked for no turn, and the session has not heard of it.
    "kept",  # The session has heard of it, and a wait may still take it.
    "handed",  # A wait gave it to the running turn, whose end shows whether it arrived.
    "read",
]

_UNDELIVERED = "state IN ('queued', 'parked', 'fyi')"
_UNREAD = "state IN ('queued', 'parked', 'fyi', 'kept', 'handed') AND acked_at IS NULL"
_SELECT = "SELECT record, delivered, acked_at FROM mail"
_MATCHING = """recipient = ?1 AND (NOT ?2 OR relation IN ('child', 'system'))
    AND (?3 IS NULL OR sender IN (SELECT value FROM json_each(?3)))
    AND (?4 IS NULL OR kind IN (SELECT value FROM json_each(?4)))
    AND (?5 IS NULL OR correlation = ?5)"""
_decode = msgspec.json.Decoder(Mail).decode
_decode_delivered = msgspec.json.Decoder(Delivered | None).decode


def new_id(tx: Tx) -> str:
    """Short, as models copy it, and so not unique by chance alone."""
    while True:
        message_id = tx.world.new_id("msg")[:12]
        if get(tx, message_id) is None:
            return message_id


def insert(tx: Tx, mail: Mail, state: State, prompt: int | None) -> None:
    tx.run(
        "INSERT INTO mail VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?)",
        *(mail.id, mail.to, mail.sender.sessionId, mail.sender.relation, mail.kind),
        *(mail.correlationId, state, prompt, to_json(mail)),
    )


def save(tx: Tx, mail: Mail, state: State, prompt: int | None = None) -> None:
    sql = "UPDATE mail SET state = ?, prompt = ?, delivered = ?, acked_at = ? WHERE id = ?"
    tx.run(sql, state, prompt, to_json(mail.delivered), mail.ackedAt, mail.id)


def move_all(tx: Tx, recipient: str, state: State, to: State) -> None:
    sql = "UPDATE mail SET state = ?, prompt = NULL WHERE recipient = ? AND state = ?"
    tx.run(sql, to, recipient, state)


def acknowledge(
    tx: Tx, recipient: str, ids: Sequence[str] | Literal["all"]
) -> list[tuple[str, int | None]]:
    """Returns the id of each message that was waiting for this, with its prompt if it has one."""
    if ids == "all":
        sql = "SELECT id, prompt FROM mail WHERE recipient = ? AND acked_at IS NULL ORDER BY seq"
        rows = tx.rows(sql, recipient)
    else:
        sql = """SELECT mail.id, prompt FROM json_each(?) CROSS JOIN mail ON mail.id = value
                 WHERE recipient = ? AND acked_at IS NULL"""
        rows = tx.rows(sql, to_json(list(dict.fromkeys(ids))), recipient)
    sql = "UPDATE mail SET state = 'read', prompt = NULL, acked_at = ? WHERE id = ?"
    for message_id, _ in rows:
        tx.run(sql, tx.now, message_id)
    return [(message_id, prompt) for message_id, prompt in rows]


def get(db: Reader, message_id: str) -> Mail | None:
    row = db.row(f"{_SELECT} WHERE id = ?", message_id)
    return _mail(row) if row else None


def prompt_of(db: Reader, message_id: str) -> int | None:
    prompt: int | None = db.value("SELECT prompt FROM mail WHERE id = ?", message_id)
    return prompt


def in_state(db: Reader, recipient: str, state: State, limit: int = -1) -> list[Mail]:
    """The newest ones, oldest first."""
    sql = f"{_SELECT} {_newest('mail_by_state', 'recipient = ?1 AND state = ?2')}"
    return [_mail(row) for row in db.rows(sql, recipient, state, limit)]


def count(db: Reader, recipient: str, state: State) -> int:
    sql = "SELECT count(*) FROM mail WHERE recipient = ? AND state = ?"
    return int(db.value(sql, recipient, state))


def backlog(db: Reader, recipient: str, sender: str | None) -> tuple[int, int]:
    """How many messages have yet to reach a session: in all, and from one sender."""
    counted = f"SELECT count(*) FROM mail WHERE recipient = ?1 AND {_UNDELIVERED}"
    sql = f"SELECT ({counted}), ({counted} AND sender IS ?2)"
    [(total, from_sender)] = db.rows(sql, recipient, sender)
    return total, from_sender


def unread(db: Reader, recipient: str, wanted: Filter, limit: int) -> list[Mail]:
    """The oldest that a wait may take."""
    sql = f"""{_SELECT} WHERE seq IN (SELECT seq FROM mail INDEXED BY mail_by_state
              WHERE {_MATCHING} AND {_UNREAD} ORDER BY seq LIMIT ?6) ORDER BY seq"""
    return [_mail(row) for row in db.rows(sql, recipient, *_values(wanted), limit)]


def latest(db: Reader, recipient: str, wanted: Filter, acked: bool, limit: int) -> list[Mail]:
    condition = _MATCHING if acked else f"{_MATCHING} AND acked_at IS NULL"
    sql = f"{_SELECT} {_newest('mail_by_recipient', condition)}"
    return [_mail(row) for row in db.rows(sql, recipient, *_values(wanted), limit)]


def brief(tx: Tx, session: str) -> bool:
    """True the first time for each session."""
    return bool(tx.run("INSERT OR IGNORE INTO briefed_sessions VALUES (?)", session))


def _newest(index: str, condition: str) -> str:
    """Its last parameter is the limit."""
    chosen = f"SELECT seq FROM mail INDEXED BY {index} WHERE {condition} ORDER BY seq DESC LIMIT ?"
    return f"WHERE seq IN ({chosen}) ORDER BY seq"


def _values(wanted: Filter) -> tuple[object, ...]:
    of_children = wanted.senders == "children"
    senders = to_json(wanted.senders) if wanted.senders and not of_children else None
    return of_children, senders, to_json(wanted.kinds) if wanted.kinds else None, wanted.correlation


def _mail(row: tuple[Any, ...]) -> Mail:
    record, delivered, acked_at = row
    return msgspec.structs.replace(
        _decode(record), delivered=_decode_delivered(delivered or "null"), ackedAt=acked_at
    )
