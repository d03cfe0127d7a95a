"""What is kept about each message to a contact, beside its row in the outbox."""

import math
from collections.abc import Sequence

import attrs
import msgspec

from trilogue.domain.contacts import Contact, Transmission
from trilogue.domain.outbox import Reply

from .contacts import AMONG
from .transaction import Reader, Tx, to_json

_decode = msgspec.json.Decoder(Transmission).decode


def save(tx: Tx, reply: Reply, transmission: Transmission) -> None:
    contact = transmission.contact
    tx.run(
        "REPLACE INTO transmissions VALUES (?, ?, ?, ?, ?)",
        *(reply.id, reply.request_id, contact.alias, contact.conversation, to_json(transmission)),
    )


def get(db: Reader, reply_id: int) -> Transmission | None:
    record = db.value("SELECT record FROM transmissions WHERE reply = ?", reply_id)
    return _decode(record) if record else None


def add_part(tx: Tx, reply: Reply) -> None:
    tx.run("INSERT OR IGNORE INTO transmitted_parts VALUES (?, ?)", reply.message_ids[-1], reply.id)


def find(db: Reader, some_id: str, account: str | None, actor: str | None) -> int | None:
    """The latest reply with this request id or platform id. Chats may reuse the latter."""
    sql = """SELECT reply FROM transmissions JOIN outbox ON id = reply WHERE reply IN (
                 SELECT reply FROM transmitted_parts WHERE message_id = ?1
                 UNION SELECT reply FROM transmissions WHERE request_id = ?1)
             AND (?2 IS NULL OR account = ?2) AND (?3 IS NULL OR actor = ?3)
             ORDER BY reply DESC LIMIT 1"""
    reply_id: int | None = db.value(sql, some_id, account, actor)
    return reply_id


def undelivered(db: Reader, request_id: str | None) -> Transmission | None:
    sql = """SELECT record FROM transmissions CROSS JOIN outbox ON id = reply
             WHERE transmissions.request_id = ? AND state = 'confirmed-failed'"""
    record = db.value(sql, request_id)
    return _decode(record) if record else None


def quoted(
    tx: Tx, account: str, names: Sequence[str], message_id: str
) -> tuple[Transmission, bool] | None:
    """The one that a message of this chat was part of, and whether none has followed it.

    It names a session only if it was all sent, and for as long as it asked to bind that.
    """
    sql = f"""SELECT record, state, created_at,
                     NOT EXISTS (SELECT 1 FROM transmissions WHERE account = ?1
                                 AND conversation {AMONG} AND reply > part.reply)
              FROM transmitted_parts AS part CROSS JOIN transmissions USING (reply)
              CROSS JOIN outbox ON id = reply
              WHERE account = ?1 AND conversation {AMONG} AND message_id = ?3"""
    if (row := tx.row(sql, account, to_json(names), message_id)) is None:
        return None
    record, state, created_at, is_latest = row
    found = _decode(record)
    if state != "sent" or created_at + (found.expires_in or math.inf) <= tx.now:
        found = attrs.evolve(found, session=None)
    return found, bool(is_latest)


def disown(tx: Tx, contact: Contact) -> None:
    """Have quotes of what was sent to a contact lead to no session."""
    sql = """UPDATE transmissions SET record = json_remove(record, '$.session')
             WHERE account = ? AND conversation = ? AND record ->> '$.contact.sender' = ?"""
    tx.run(sql, contact.alias, contact.conversation, contact.sender)
