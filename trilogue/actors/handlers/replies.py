"""Operations on the outbox. Those that send wait a little for the outcome."""

import contextlib
from typing import Any, cast

import trio

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.outbox import NOT_ARRIVED, Delivery, Draft, Part
from trilogue.domain.requests import replies as requests
from trilogue.domain.scopes import ScopeName
from trilogue.domain.sends import Refused, Sent
from trilogue.storage import replies, scopes
from trilogue.storage.writes import reviewing, sending
from trilogue.transports.capabilities import LooksUp, traits_of
from trilogue.transports.protocol import parts_of

from ..conversation.courier import outgoing
from .call import Call

_SEND_WAIT = 10.0


async def manual_send(call: Call, request: requests.ManualSend) -> Delivery:
    name = _destination(call, request)
    request_id = request.request_id or call.services.world.new_id("send")
    if not (request.text.strip() or request.attachments):
        raise TrilogueError(Code.INVALID, "The text is blank.")
    parts: tuple[Part, ...] = ()
    if (connection := call.accounts.connection(name[0])) and not call.is_repeat(request.request_id):
        parts = parts_of(connection, request.text, markdown=False)
        if request.attachments:
            parts += tuple(await call.services.files.attach(connection, request.attachments))
    draft = Draft(request_id, call.caller.name, request.text, parts) if parts else None
    await call.change(
        request_id, sending.register_manual, name, draft, request.take_over, urgent=True
    )
    return await _follow(call, name, request_id)


async def manual_query(call: Call, request: requests.ManualQuery) -> Delivery:
    await call.services.store.flush()  # The uncertain call may still be in the queue.
    return call.services.store.read(replies.require, request.name, request.request_id).delivery()


async def manual_confirm(call: Call, request: requests.ManualConfirm) -> Delivery:
    services = call.services
    reply = services.store.read(replies.require, request.name, request.request_id)
    if reply.state != "result-unknown":
        return reply.delivery()
    account = call.running(request.account)
    if not hasattr(connection := account.connection, "look_up"):
        return reply.delivery()
    scope = services.store.read(scopes.read, reply.scope)
    message = outgoing(services.store, scope, account.setup, traits_of(connection), reply)
    lookup = cast(LooksUp, connection).look_up(message)
    verdict = await call.ask_platform(lookup, services.limits.send_timeout)
    if isinstance(verdict, Refused):
        verdict = Refused(services.secrets.redact(verdict.reason))
    if verdict:
        # An echo may have settled it meanwhile.
        with contextlib.suppress(TrilogueError):
            await services.store.write(reviewing.settle, request.name, request.request_id, verdict)
    return services.store.read(replies.require, request.name, request.request_id).delivery()


async def manual_retry(call: Call, request: requests.ManualRetry) -> Delivery:
    arguments = request.name, request.retry_of, request.request_id, call.caller.name
    await call.change(request.request_id, reviewing.retry, *arguments, urgent=True)
    return await _follow(call, request.name, request.request_id)


async def reply_settle(call: Call, request: requests.ReplySettle) -> Any:
    verdict = Sent("") if request.arrived else NOT_ARRIVED
    arguments = request.name, request.request_id, verdict
    return await call.change(request.operation_id, reviewing.settle, *arguments)


async def reply_approve(call: Call, request: requests.ReplyApprove) -> Delivery:
    edit = None
    if request.text is not None:
        if not request.text.strip():
            raise TrilogueError(Code.INVALID, "The text is blank.")
        connection = call.running(request.account).connection
        edit = request.text, parts_of(connection, request.text, markdown=True)
    arguments = request.name, request.request_id, call.caller.name, edit
    await call.change(request.operation_id, reviewing.approve, *arguments)
    return await _follow(call, request.name, request.request_id)


async def reply_reject(call: Call, request: requests.ReplyReject) -> Any:
    arguments = request.name, request.request_id
    return await call.change(request.operation_id, reviewing.reject, *arguments)


def _destination(call: Call, request: requests.ManualSend) -> ScopeName:
    if request.session and not (request.account or request.conversation or request.thread):
        if (scope := call.scope_of(request.session)).account == SESSIONS:
            raise TrilogueError(Code.INVALID, "A free session has no conversation to send to.")
        return scope.name
    if request.account and request.conversation and not request.session:
        return request.account, request.conversation, request.thread
    raise TrilogueError(Code.INVALID, "Give either 'account' and 'conversation', or 'session'.")


async def _follow(call: Call, name: ScopeName, request_id: str) -> Delivery:
    call.release(name)
    reply = call.services.store.read(replies.require, name, request_id)
    with trio.move_on_after(_SEND_WAIT):
        await call.services.outcomes.wait(reply)
    return call.services.store.read(replies.require, name, request_id).delivery()
