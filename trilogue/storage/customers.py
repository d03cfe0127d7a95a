"""The customer index: an account's conversations by recency. It is written with each message."""

import math
from typing import Any

import msgspec

from trilogue.domain.labels import placeholder
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Scope
from trilogue.domain.shapes import storable
from trilogue.domain.views import Customer, Listing

from . import messages, setups
from .transaction import Reader, Tx, containing

NEWEST = (math.inf, 0)

_PREVIEW_LENGTH = 200
_COLUMNS = """
    scopes.account, conversation, thread, kind, title, name, preview,
    paused, paused_until, paused_by,
    inbound - coalesce((SELECT inbound FROM read_marks WHERE scope = id AND reader = ?1), 0),
    (SELECT json_group_object(flag, detail) FROM flags WHERE scope = id), heard_at,
    last_message_at, id"""
_EVERY = "customers CROSS JOIN scopes ON id = customers.scope"
_FLAGGED = "(SELECT DISTINCT scope FROM flags) CROSS JOIN customers USING (scope)"
_LIVE_INBOUND = """SELECT count(*) FROM messages
    WHERE scope = ? AND seq > ? AND sender_kind = 'external' AND stage != 'imported'"""
_decode_reasons = msgspec.json.Decoder(dict[str, str]).decode


def note_message(tx: Tx, scope_id: int, message: Message) -> None:
    is_inbound = message.sender.kind == "external"
    # An edit is nothing newly said, so it holds no reply window open.
    is_edit = message.media is not None and message.media.type == "edit"
    tx.run(
        """UPDATE customers SET preview = ?, last_message_at = ?, name = coalesce(?, name),
                  inbound = inbound + ?4,
                  heard_at = iif(?4 AND NOT ?7, max(coalesce(heard_at, 0), min(?5, ?2)), heard_at)
           WHERE scope = ?6""",
        *(_preview(message), tx.now, (is_inbound and message.sender.name) or None),
        *(is_inbound, message.occurred_at, scope_id, is_edit),
    )
    tx.events.append(("message", scope_id, message.seq, None))


def note_import(tx: Tx, scope: Scope, last_message: Message) -> None:
    """Imported messages show in the list only where there is nothing live to show."""
    if not tx.value("SELECT 1 FROM messages WHERE scope = ? AND stage != 'imported'", scope.id):
        sql = "UPDATE customers SET preview = ?, last_message_at = ? WHERE scope = ?"
        tx.run(sql, _preview(last_message), min(last_message.occurred_at, tx.now), scope.id)
    tx.events.append(("customer", scope.id, None, None))


def note_own(tx: Tx, scope_id: int) -> None:
    """A message that was counted as a counterpart's has turned out to be our own."""
    tx.run("UPDATE customers SET inbound = inbound - 1 WHERE scope = ?", scope_id)


def note_chat(tx: Tx, scope_id: int, title: str, size: int | None = None) -> None:
    """Record what the platform says of the conversation. What it leaves out stays as it was."""
    if title or size:
        sql = """UPDATE customers SET title = coalesce(?, title), size = coalesce(?, size)
                 WHERE scope = ?"""
        tx.run(sql, title or None, size, scope_id)


def retitle(tx: Tx, scope_id: int, title: str) -> None:
    note_chat(tx, scope_id, storable(title))
    tx.events.append(("customer", scope_id, None, None))


def mark_read(tx: Tx, scope: Scope, reader: str, seq: int | None) -> None:
    """A mark counts the inbound messages read, so that an unread count is one subtraction."""
    later = tx.value(_LIVE_INBOUND, scope.id, scope.last_seq if seq is None else seq)
    sql = """INSERT INTO read_marks SELECT scope, ?, inbound - ? FROM customers WHERE scope = ?
             ON CONFLICT DO UPDATE SET inbound = excluded.inbound
             WHERE excluded.inbound > inbound"""
    if tx.run(sql, reader, later, scope.id):
        tx.events.append(("customer", scope.id, None, None))


def rebuild(tx: Tx, account: str, after: tuple[str, str], count: int) -> tuple[str, str] | None:
    """Derive the next `count` rows from their messages. Returns where to go on from."""
    sql = """SELECT id, conversation, thread FROM scopes
             WHERE account = ? AND (conversation, thread) > (?, ?) ORDER BY 2, 3 LIMIT ?"""
    rows = tx.rows(sql, account, *after, count)
    for scope_id, _, _ in rows:
        tx.run(_ENSURE, scope_id, account, tx.now)
        found = messages.by_seq(tx, scope_id, [tx.value(_LAST, scope_id) or 0])
        for last in found:
            at = min(last.occurred_at, tx.now) if last.stage == "imported" else last.received_at
            inbound = tx.value(_LIVE_INBOUND, scope_id, 0)
            tx.run(_REBUILD, _preview(last), at, inbound, scope_id)
    return rows[-1][1:] if len(rows) == count else None


_LAST = """SELECT seq FROM messages WHERE scope = ? ORDER BY stage = 'imported', seq DESC LIMIT 1"""
_ENSURE = "INSERT OR IGNORE INTO customers (scope, account, last_message_at) VALUES (?, ?, ?)"
_REBUILD = """
    UPDATE customers SET preview = ?1, last_message_at = ?2, inbound = ?3, name = coalesce((
        SELECT sender_name FROM messages WHERE scope = ?4 AND sender_kind = 'external'
        AND sender_name != '' AND stage != 'imported' ORDER BY seq DESC LIMIT 1), ''), heard_at = (
        SELECT max(min(occurred_at, received_at)) FROM messages WHERE scope = ?4
        AND sender_kind = 'external' AND stage != 'imported'
        AND extras ->> '$[1].type' IS NOT 'edit')
    WHERE scope = ?4"""


def title_and_size(db: Reader, scope_id: int) -> tuple[str | None, int | None]:
    row = db.row("SELECT nullif(title, ''), size FROM customers WHERE scope = ?", scope_id)
    return (row[0], row[1]) if row else (None, None)


def heard_at(db: Reader, scope_id: int) -> float | None:
    at: float | None = db.value("SELECT heard_at FROM customers WHERE scope = ?", scope_id)
    return at


def get(db: Reader, reader: str, scope_id: int) -> Customer:
    return _customer(db.rows(f"SELECT {_COLUMNS} FROM {_EVERY} WHERE id = ?2", reader, scope_id)[0])


def in_conversation(db: Reader, reader: str, account: str, conversation: str) -> list[Customer]:
    sql = f"""SELECT {_COLUMNS} FROM scopes CROSS JOIN customers ON id = scope
              WHERE scopes.account = ?2 AND conversation = ?3
              ORDER BY last_message_at DESC LIMIT 50"""
    return [_customer(row) for row in db.rows(sql, reader, account, conversation)]


def page(
    db: Reader,
    reader: str,
    account: str | None,
    search: str | None,
    flagged: bool,
    before: tuple[float, int],
    limit: int,
) -> Listing[Customer]:
    accounts = "= ?2" if account else f"IN ({setups.REAL_ACCOUNTS})"
    # With no join in the inner query, SQLite reads only the newest end of each account's index.
    rows = db.rows(
        f"""SELECT {_COLUMNS} FROM (
                SELECT scope FROM {_FLAGGED if flagged else "customers"}
                WHERE account {accounts} AND (last_message_at, scope) < (?3, ?4)
                  AND (?5 IS NULL OR title GLOB ?5 OR name GLOB ?5 OR preview GLOB ?5
                       OR (SELECT conversation FROM scopes WHERE id = scope) GLOB ?5)
                ORDER BY last_message_at DESC, scope DESC LIMIT ?6
            ) CROSS JOIN customers USING (scope) CROSS JOIN scopes ON id = scope
            ORDER BY last_message_at DESC, id DESC""",
        *(reader, account, *before, containing(search) if search else None, limit + 1),
    )
    cursor = "{!r}:{}".format(*rows[limit - 1][-2:]) if len(rows) > limit else None
    return Listing([_customer(row) for row in rows[:limit]], cursor)


def _preview(message: Message) -> str:
    return message.text[:_PREVIEW_LENGTH] or placeholder(message)


def _customer(row: tuple[Any, ...]) -> Customer:
    account, conversation, thread, kind, title, name, preview, paused, until, by = row[:10]
    unread, flags, heard, at, _ = row[10:]
    reasons = _decode_reasons(flags)
    return Customer(
        account=account,
        conversation=conversation,
        thread=thread,
        kind=kind,
        title=title or (name if kind == "direct" else "") or conversation,
        preview=preview,
        unread=max(unread, 0),
        last_message_at=at,
        heard_at=heard,
        paused=bool(paused),
        paused_until=until,
        paused_by=by,
        flags=list(reasons),
        reasons=reasons,
    )
