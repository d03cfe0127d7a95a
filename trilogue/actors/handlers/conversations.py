"""Operations by which an operator steps into a conversation."""

from typing import Any

import trio

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.outbox import Delivery, Draft
from trilogue.domain.requests.common import InScope
from trilogue.domain.requests.conversations import HandlingResolve, HandlingSet, SessionPrompt
from trilogue.domain.requests.replies import ManualSend
from trilogue.domain.scopes import Scope
from trilogue.storage import replies, scopes
from trilogue.storage.writes import admission, handling, sending

from .call import Call

_SEND_WAIT = 10.0


async def handling_set(call: Call, request: HandlingSet) -> Any:
    if request.duration and not request.paused:
        raise TrilogueError(Code.INVALID, "Only a pause can have a duration.")
    arguments = request.name, request.paused, request.duration, call.caller.name
    # Resumes jump the queue too, or a later pause could overtake one.
    return await call.change(request.operation_id, handling.set_paused, *arguments, urgent=True)


async def handling_resolve(call: Call, request: HandlingResolve) -> Any:
    arguments = request.name, request.hand_over
    result = await call.change(request.operation_id, handling.resolve, *arguments, urgent=True)
    _release(call, request)
    return result


async def manual_send(call: Call, request: ManualSend) -> Delivery:
    store = call.services.store
    if not request.text.strip():
        raise TrilogueError(Code.INVALID, "The text is blank.")
    request_id = request.request_id or call.services.world.new_id("send")
    draft, name = None, (request.account, request.conversation, request.thread)
    if actor := call.accounts.get(request.account):
        parts = tuple(actor.connection.split(request.text))
        draft = Draft(request_id, call.caller.name, request.text, parts)
    await call.change(request_id, sending.register_manual, name, draft, urgent=True)
    scope = _release(call, InScope(account=name[0], conversation=name[1], thread=name[2]))
    reply = store.read(replies.by_request, scope.id, request_id)
    assert reply is not None
    with trio.move_on_after(_SEND_WAIT):
        await call.services.outcomes.wait(reply)
    return (store.read(replies.get, reply.id) or reply).delivery()


async def session_prompt(call: Call, request: SessionPrompt) -> Any:
    return await call.change(request.operation_id, admission.prompt, request.name, request.text)


def _release(call: Call, request: InScope) -> Scope:
    scope = call.services.store.read(scopes.find, *request.name)
    assert scope is not None
    if actor := call.accounts.get(request.account):
        actor.release(scope.id)
    return scope
