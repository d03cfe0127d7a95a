"""Operations on free sessions."""

from collections.abc import Callable
from typing import Any

import trio

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import (
    SESSIONS,
    Author,
    FreeSession,
    SessionOutput,
    SessionSummary,
    SessionToken,
)
from trilogue.domain.requests import sessions as requests
from trilogue.domain.spawning import auth_key
from trilogue.domain.views import Listing
from trilogue.storage import free_sessions, sessions
from trilogue.storage.transaction import Reader, Tx
from trilogue.storage.writes import turn_ends
from trilogue.storage.writes.sessions import prompting

from ..conversation.programs import delete_home
from .call import Call
from .paging import page, position

_OUTPUT_ENTRIES = 200


def author_of(call: Call) -> Author:
    if (own := call.caller.session) is None:
        return Author()
    may_interrupt = call.services.session_settings.agent_interrupt == "allow"
    options = call.services.roster.options_of(call.free_session(own).spawn.preset)
    return Author(own, may_interrupt, options.max_turns_per_hour)


async def agent_prompt(call: Call, request: requests.AgentPrompt) -> Any:
    session, roster = call.free_session(request.sessionId), call.services.roster
    if not call.is_repeat(request.operation_id):
        roster.spawned(session.spawn)  # Its preset may have gone from the config.
    default = call.services.session_settings.interrupt
    interrupt = default if request.interrupt is None else request.interrupt
    arguments = request.prompt, author_of(call), interrupt, roster.can_steer(session.spawn)
    result = await call.change(request.operation_id, prompting.prompt, session.id, *arguments)
    if call.caller.session is None:
        call.release((SESSIONS, session.id, ""))
    return result


async def agent_output(call: Call, request: requests.AgentOutput) -> SessionOutput:
    session, store = call.free_session(request.sessionId), call.services.store
    await store.flush()  # A turn's end may be in the queue.
    with trio.move_on_after(request.waitMs / 1000):
        while store.read(free_sessions.is_working, session.id):
            await call.services.outcomes.change_in(session.scope)
    summary = store.read(_summary, session.id)
    texts, last = store.read(sessions.written, session.id, request.after, _OUTPUT_ENTRIES)
    return SessionOutput(
        sessionId=session.id,
        status=summary.status,
        output="\n\n".join(texts),
        error=summary.error,
        position=last,
    )


async def agent_kill(call: Call, request: requests.AgentKill) -> Any:
    doomed = call.free_session(request.sessionId)
    key, harness = auth_key(doomed.id), doomed.spawn.harness
    if harness and call.keyring.get(key) and not call.is_repeat(request.operation_id):
        # First, so that no crash can leave them behind.
        await delete_home(call.services, harness, doomed.id)
        await call.keyring.file(key, None)

    def kill(tx: Tx, session: FreeSession) -> None:
        if call.caller.session != session.parent and free_sessions.is_busy(tx, session.id):
            turn_ends.tell_parent(tx, session, "It was killed before it had finished.")
        prompting.kill(tx, session)

    return await _change(call, request, kill)


async def agent_revive(call: Call, request: requests.AgentRevive) -> Any:
    session = call.free_session(request.sessionId)
    if not request.auth or call.is_repeat(request.operation_id):
        return await _change(call, request, prompting.revive)
    if not session.spawn.harness or session.ended_at is None:
        raise TrilogueError(Code.INVALID, "Only a harness's killed session takes 'auth'.")
    async with call.keyring.filing(auth_key(session.id), request.auth):
        return await _change(call, request, prompting.revive)


async def session_list(call: Call, request: requests.SessionList) -> Listing[SessionSummary]:
    call.caller.check_account(None)
    own = call.free_session(call.caller.session) if call.caller.session else None
    arguments = own, request.parent, request.alive, position(request.cursor), request.limit + 1

    def read(db: Reader) -> Listing[SessionSummary]:
        found = page(free_sessions.latest(db, *arguments), request.limit, lambda each: each.scope)
        return Listing([free_sessions.summary(db, each) for each in found.items], found.next)

    return await call.services.store.scan(read)


async def session_token(call: Call, request: requests.SessionTokenGet) -> SessionToken:
    return SessionToken(call.services.gateway.token(call.free_session(request.sessionId).id))


async def _change(
    call: Call,
    request: requests.AgentKill | requests.AgentRevive,
    change: Callable[[Tx, FreeSession], object],
) -> Any:
    def write(tx: Tx) -> SessionSummary:
        session = free_sessions.require(tx, request.sessionId)
        change(tx, session)
        prompting.lift_quarantine(tx, session)
        return _summary(tx, request.sessionId)

    result = await call.change(request.operation_id, write, urgent=True)
    call.release((SESSIONS, request.sessionId, ""))
    return result


def _summary(db: Reader, session: str) -> SessionSummary:
    return free_sessions.summary(db, free_sessions.require(db, session))
