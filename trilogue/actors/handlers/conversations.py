"""Operations by which an operator steps into a conversation."""

from typing import Any

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.conversations import HandlingResolve, HandlingSet, SessionPrompt
from trilogue.storage.writes import admission, pauses, resolving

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
    return await call.change(request.operation_id, admission.prompt, request.name, request.text)
