"""The outbox's rows."""

from typing import Any

import msgspec

from trilogue.domain.changes import ReplyChanged
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.outbox import (
    Approval,
    Fence,
    Part,
    Reason,
    Reply,
    Withheld,
    flag_for,
    row_of,
    settle,
)
from trilogue.domain.scopes import Flag, Scope, ScopeName

from . import scopes
from .transaction import Reader, Tx, to_json

_SELECT = "SELECT * FROM outbox"
_UNSETTLED = "(state = 'pending' OR state = 'dispatching')"  # As in the index.
_LANE = f"FROM outbox INDEXED BY outbox_unsettled WHERE scope = ? AND {_UNSETTLED}"
_decode_strings = msgspec.json.Decoder(tuple[str, ...]).decode
_decode_parts = msgspec.json.Decoder(tuple[Part, ...]).decode
_decode_fence = msgspec.json.Decoder(Fence).decode


def insert(tx: Tx, scope: Scope, reply: Reply) -> bool:
    """Store a new reply, unless its request id is already there."""
    is_new = tx.run(
        """INSERT INTO outbox
           VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '[]', ?, 0, ?, NULL, ?, ?, '')
           ON CONFLICT DO NOTHING""",
        *(reply.scope, reply.request_id, reply.actor, reply.text),
        None if reply.parts == (reply.text,) else to_json(reply.parts),
        reply.reply_to,
        to_json(reply.fence) if reply.fence else None,
        *(reply.created_at, reply.state, reply.reason, reply.attempts, reply.dedup_domain),
        *(reply.awaits_approval, reply.retry_of, reply.markdown),
    )
    if is_new:
        reply.id = tx.connection.last_insert_rowid()
        _announce(tx, scope, reply)
    return bool(is_new)


def save(tx: Tx, scope: Scope, reply: Reply) -> None:
    tx.run(
        """UPDATE outbox SET state = ?, reason = ?, attempts = ?, message_ids = ?, handle = ?,
                             dedup_domain = ?, in_doubt = ?, unapproved = ? WHERE id = ?""",
        *(reply.state, reply.reason, reply.attempts, to_json(reply.message_ids), reply.handle),
        *(reply.dedup_domain, reply.in_doubt, reply.awaits_approval, reply.id),
    )
    _announce(tx, scope, reply)


def withhold(tx: Tx, scope: Scope, reply: Reply, reason: Reason) -> None:
    """Fail a queued reply. The caller recounts the queue, once for all that it fails."""
    settle(reply, Withheld(reason))
    save(tx, scope, reply)


def save_handle(tx: Tx, reply: Reply) -> None:
    tx.run("UPDATE outbox SET handle = ? WHERE id = ?", reply.handle, reply.id)


def save_approval(tx: Tx, reply: Reply) -> None:
    sql = "UPDATE outbox SET text = ?, parts = ?, approval = ? WHERE id = ?"
    tx.run(sql, reply.text, to_json(reply.parts), to_json(reply.approval), reply.id)


def _announce(tx: Tx, scope: Scope, reply: Reply) -> None:
    if reply.state == "dispatching":
        tx.attempts[scope.id] = reply.id, reply.attempts
    elif (attempt := tx.attempts.get(scope.id)) and attempt[0] == reply.id:
        tx.attempts[scope.id] = None
    tx.changes.append(ReplyChanged(reply))
    tx.events.append(
        ("reply", scope.id, reply.id, (reply.state, reply.reason, reply.awaits_approval))
    )
    if reply.settled:
        tx.counts[scope.account, f"replies:{reply.state}"] += 1
    if flag := flag_for(reply):
        fate = "may not have arrived" if flag == Flag.SEND_UNKNOWN else "was not delivered"
        scopes.raise_flag(tx, scope, flag, f"A reply {fate}: {reply.reason}")


def get(db: Reader, reply_id: int) -> Reply | None:
    row = db.row(f"{_SELECT} WHERE id = ?", reply_id)
    return _reply(row) if row else None


def by_request(db: Reader, scope_id: int, request_id: str) -> Reply | None:
    row = db.row(f"{_SELECT} WHERE scope = ? AND request_id = ?", scope_id, request_id)
    return _reply(row) if row else None


def by_key(db: Reader, key: str) -> Reply | None:
    """The reply that has this idempotency key for one of its parts."""
    row = row_of(key)
    reply = None if row is None else get(db, row)
    return reply if reply and key in map(reply.key_of, range(len(reply.parts))) else None


def by_message_id(db: Reader, scope_id: int, platform_id: str) -> Reply | None:
    """The reply, among the scope's latest, that one of the platform's messages is a part of."""
    sql = f"""SELECT * FROM ({_SELECT} WHERE scope = ? ORDER BY id DESC LIMIT 500)
              WHERE ? IN (SELECT value FROM json_each(message_ids))"""
    row = db.row(sql, scope_id, platform_id)
    return _reply(row) if row else None


def require(db: Reader, name: ScopeName, request_id: str) -> Reply:
    scope = scopes.find(db, *name)
    if scope and (reply := by_request(db, scope.id, request_id)):
        return reply
    problem = f"This conversation has no reply with the request id {request_id!r}."
    raise TrilogueError(Code.OUTBOUND_NOT_FOUND, problem)


def pending(db: Reader, scope_id: int) -> list[Reply]:
    return [_reply(row) for row in db.rows(f"SELECT * {_LANE} AND state = 'pending'", scope_id)]


def head(db: Reader, scope_id: int, by_hand: bool) -> Reply | None:
    """The next reply to leave, or the next of the operator's own. A repeat goes first."""
    sql = f"""SELECT * {_LANE} AND state = 'pending' AND NOT unapproved
              AND (fence IS NULL OR NOT ?) ORDER BY in_doubt DESC, id LIMIT 1"""
    row = db.row(sql, scope_id, by_hand)
    return _reply(row) if row else None


def dispatching(db: Reader, scope_id: int) -> Reply | None:
    """A scope has one attempt under way at most."""
    row = db.row(f"SELECT * {_LANE} AND state = 'dispatching' LIMIT 1", scope_id)
    return _reply(row) if row else None


def is_sending(tx: Tx, scope_id: int) -> bool:
    return _attempt(tx, scope_id) is not None


def is_under_way(tx: Tx, attempt: Reply) -> bool:
    return _attempt(tx, attempt.scope) == (attempt.id, attempt.attempts)


def _attempt(tx: Tx, scope_id: int) -> tuple[int, int] | None:
    if scope_id not in tx.attempts:
        reply = dispatching(tx, scope_id)
        tx.attempts[scope_id] = (reply.id, reply.attempts) if reply else None
    return tx.attempts[scope_id]


def count_queued(tx: Tx, scope: Scope) -> None:
    """Bring the scope's counts of pending replies, and its approval flag, up to date."""
    sql = f"SELECT count(*), count(fence), total(unapproved) {_LANE} AND state = 'pending'"
    every, automated, unapproved = tx.rows(sql, scope.id)[0]
    if unapproved > scope.unapproved:
        detail = (
            f"{unapproved:.0f} {'reply awaits' if unapproved == 1 else 'replies await'} approval."
        )
        scopes.raise_flag(tx, scope, Flag.APPROVAL, detail)
    elif scope.unapproved and not unapproved:
        scopes.clear_flags(tx, scope, [Flag.APPROVAL])
    scope.unapproved = int(unapproved)
    scope.queued, scope.queued_by_hand = every - scope.unapproved, every - automated


def retry_of(db: Reader, scope_id: int, request_id: str) -> str | None:
    """The request id of a retry of this reply that is not known to have failed."""
    sql = """SELECT request_id FROM outbox WHERE scope = ? AND retry_of = ?
             AND state NOT IN ('pre-send-failed', 'confirmed-failed')"""
    retry: str | None = db.value(sql, scope_id, request_id)
    return retry


def has_doubts(db: Reader, scope_id: int) -> bool:
    """Whether any reply is in doubt and has not been retried."""
    sql = """SELECT 1 FROM outbox WHERE scope = ?1 AND state = 'result-unknown' AND request_id
             NOT IN (SELECT retry_of FROM outbox WHERE scope = ?1 AND retry_of IS NOT NULL)"""
    return bool(db.value(sql, scope_id))


def unsettled_scopes(db: Reader, account: str) -> list[int]:
    tables = scopes.joined("outbox INDEXED BY outbox_unsettled", account)
    sql = f"SELECT DISTINCT scope FROM {tables} WHERE {_UNSETTLED} AND account = ?"
    return [scope_id for (scope_id,) in db.rows(sql, account)]


def latest(db: Reader, scope_id: int, before: int, limit: int) -> list[Reply]:
    sql = f"{_SELECT} WHERE scope = ? AND id < ? ORDER BY id DESC LIMIT ?"
    return [_reply(row) for row in reversed(db.rows(sql, scope_id, before, limit))]


def _reply(row: tuple[Any, ...]) -> Reply:
    (id_, scope, request_id, actor, text, parts, reply_to, fence, created_at) = row[:9]
    state, reason, attempts, message_ids, dedup_domain, in_doubt = row[9:15]
    unapproved, approval, retry_of, markdown, handle = row[15:]
    return Reply(
        scope=scope,
        request_id=request_id,
        actor=actor,
        text=text,
        parts=_decode_parts(parts) if parts else (text,),
        reply_to=reply_to,
        fence=_decode_fence(fence) if fence else None,
        created_at=created_at,
        state=state,
        reason=reason,
        attempts=attempts,
        message_ids=_decode_strings(message_ids),
        dedup_domain=dedup_domain,
        in_doubt=bool(in_doubt),
        awaits_approval=bool(unapproved),
        approval=msgspec.json.decode(approval, type=Approval) if approval else None,
        retry_of=retry_of,
        markdown=bool(markdown),
        handle=handle,
        id=id_,
    )
