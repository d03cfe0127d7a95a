"""Operations by which an operator steps into a conversation."""

from typing import Any

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Kind
from trilogue.domain.requests.conversations import HandlingResolve, HandlingSet, SessionPrompt
from trilogue.storage import setups
from trilogue.storage.writes import admission, pauses, resolving
from trilogue.transports.capabilities import Titles

from .call import Call


async def handling_set(call: Call, request: HandlingSet) -> Any:
    if request.duration and not request.paused:
        raise TrilogueError(Code.INVALID, "Only a pause can have a duration.")
    arguments = request.name, request.paused, request.duration, call.caller.name
    # Resumes jump the queue too, or a later pause could overtake one.
    return await call.change(request.operation_id, pauses.set_paused, *arguments, urgent=True)


async def handling_resolve(call: Call, request: HandlingResolve) -> Any:
    arguments = request.name, request.hand_over
    result = await call.change(request.operation_id, resolving.resolve, *arguments, urgent=True)
    call.release(request.name)
    return result


async def session_prompt(call: Call, request: SessionPrompt) -> Any:
    kind = None if call.is_repeat(request.operation_id) else await _ask_kind(call, request)
    arguments = request.name, request.text, kind
    return await call.change(request.operation_id, admission.prompt, *arguments)


async def _ask_kind(call: Call, request: SessionPrompt) -> Kind | None:
    """The kind decides the route, and no message has shown it if none has come from there."""
    scope, connection = call.find(request), call.accounts.connection(request.account)
    if (scope and scope.kind_is_known) or not isinstance(connection, Titles):
        return None
    if not call.services.store.read(setups.can_send, request.account):
        return None
    found = await call.ask_platform(connection.conversation(request.conversation))
    return found.kind if found else None
