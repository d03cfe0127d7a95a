"""Operations on messages between sessions."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio

from trilogue.domain.free_sessions import FreeSession
from trilogue.domain.mail import (
    Acked,
    Inbox,
    Level,
    Mail,
    Refused,
    Sent,
    SentToParent,
    checked_data,
    default_level,
)
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.requests import mail as requests
from trilogue.storage import free_sessions, mail
from trilogue.storage.transaction import Tx
from trilogue.storage.writes.sessions import mail_reading, mail_sending

from .call import Call
from .sessions import author_of

R = TypeVar("R")

_DELIVERIES: dict[str, Any] = {"wait": "waited", "steer": "steered", "interrupt": "interrupted"}


def _answering(
    handler: Callable[[Call, R], Awaitable[Any]],
) -> Callable[[Call, R], Awaitable[Any]]:
    @functools.wraps(handler)
    async def answer(call: Call, request: R) -> Any:
        try:
            return await handler(call, request)
        except Refused as refusal:  # It leaves no receipt, so the same call can be tried again.
            return OPERATIONS[call.operation].reply(False, refusal.error, refusal.message)

    return answer


@_answering
async def message_send(call: Call, request: requests.MessageSend) -> Any:
    draft = _draft(
        request, request.to, request.text, request.data, request.replyTo, request.correlationId
    )
    return await call.change(request.operation_id, _sending(call, draft))


@_answering
async def message_reply(call: Call, request: requests.MessageReply) -> Any:
    draft = _draft(request, None, request.text, request.data, request.replyTo)
    _own_session(call)
    return await call.change(request.operation_id, _sending(call, draft))


@_answering
async def message_parent(call: Call, request: requests.MessageParent) -> Any:
    level: Level | None = "interrupt" if request.interrupt else None
    send = _sending(
        call, _draft(request, "parent", request.message, None, request.replyTo, level=level)
    )

    def write(tx: Tx) -> SentToParent:
        sent = send(tx)
        way = sent.delivered and _DELIVERIES.get(sent.delivered.via, "enqueued")
        return SentToParent(
            ok=True,
            parentSessionId=sent.to,
            messageId=sent.messageId,
            urgencyApplied=sent.urgencyApplied,
            delivery=way or "queued-next-turn",
            note=sent.note,
        )

    return await call.change(request.operation_id, write)


@_answering
async def inbox_list(call: Call, request: requests.InboxList) -> Inbox:
    arguments = _own_session(call).id, request.filter, request.acked, request.limit
    return Inbox(True, messages=await call.services.store.scan(mail.latest, *arguments))


@_answering
async def inbox_ack(call: Call, request: requests.InboxAck) -> Any:
    session = _own_session(call)

    def write(tx: Tx) -> Acked:
        return Acked(True, acked=mail_reading.acknowledge(tx, session, request.ids))

    return await call.change(request.operation_id, write)


@_answering
async def inbox_wait(call: Call, request: requests.InboxWait) -> Inbox:
    session, store, wanted = _own_session(call), call.services.store, request.filter
    options = call.services.roster.options_of(session.spawn.preset)
    room = options.context_window // 4  # Bytes that a tool's result can hold.
    messages: list[Mail] = []

    def take(tx: Tx) -> list[Mail]:
        if free_sessions.require(tx, session.id).ended_at is not None:
            raise Refused("no_caller_identity", "This session has ended.")
        return mail_reading.hand_over(tx, session, wanted, request.ack, room)

    with (
        call.services.outcomes.awaiting_mail(session, wanted) as key,
        trio.move_on_after(request.timeoutMs / 1000),
    ):
        while not messages:
            is_there = bool(store.read(mail.unread, session.id, wanted, 1))
            messages = await store.stand_by(key, take, is_there)
    with contextlib.ExitStack() as unless_returned:
        if messages:
            unless_returned.callback(store.post, mail_reading.take_back, session.scope, messages)
        await trio.lowlevel.checkpoint_if_cancelled()
        pending = store.read(free_sessions.working_children, session.id)
        unless_returned.pop_all()
    return Inbox(True, messages=messages, timedOut=not messages, pendingChildren=pending)


def _own_session(call: Call) -> FreeSession:
    if call.caller.session is None:
        raise Refused("no_caller_identity", f"{call.operation} needs a session's own token.")
    return call.free_session(call.caller.session)


def _draft(
    request: requests.Sending,
    to: str | None,
    text: str,
    data: Any,
    reply_to: str | None,
    correlation: str | None = None,
    level: Level | None = None,
) -> mail_sending.Draft:
    if request.from_ is not None:
        raise Refused("from_not_settable", "The runtime says who a message is from.")
    if not text.strip():
        raise Refused("invalid_message", "A message needs text.")
    return mail_sending.Draft(
        to=to,
        text=text,
        kind=request.kind,
        level=request.urgency or level or default_level(request.kind),
        data=checked_data(data),
        reply_to=reply_to,
        correlation=correlation,
    )


def _sending(call: Call, draft: mail_sending.Draft) -> Callable[[Tx], Sent]:
    call.caller.check_account(None)
    services = call.services
    post = mail_sending.Post(
        allow_siblings=services.session_settings.allow_siblings,
        can_steer=services.roster.can_steer,
        wait_for=services.outcomes.wait_for,
    )
    return functools.partial(mail_sending.send, author=author_of(call), draft=draft, post=post)
