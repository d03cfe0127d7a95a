"""Starting a free session, and the presets that the operator saves for that."""

from typing import Any

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import SessionSummary
from trilogue.domain.requests import spawning as requests
from trilogue.domain.spawning import auth_key
from trilogue.domain.user_presets import UserPresets, as_entry, read_preset
from trilogue.domain.views import Deleted
from trilogue.storage import free_sessions
from trilogue.storage.transaction import Tx
from trilogue.storage.writes.sessions import prompting

from .call import Call
from .sessions import author_of


async def agent_start(call: Call, request: requests.AgentStart) -> Any:
    call.caller.check_account(None)
    if call.is_repeat(request.operation_id):  # Its preset or its folder may be gone by now.
        return await call.change(request.operation_id, lambda _: None)
    parent = call.free_session(call.caller.session) if call.caller.session else None
    if request.auth and parent:
        raise TrilogueError(Code.FORBIDDEN, "Only an operator may give auth.")
    spawn = await call.spawner.settle(request, parent)
    if request.auth and not spawn.harness:
        raise TrilogueError(Code.INVALID, "Only a harness takes 'auth', and none is named.")
    session_id, author = call.services.world.new_id("sess"), author_of(call)

    def start(tx: Tx) -> SessionSummary:
        if parent:
            prompting.check_room(tx, parent.id, call.services.session_settings)
        session = prompting.start(tx, spawn, call.caller.session, request.label or "", session_id)
        if request.prompt:
            prompting.prompt(tx, session.id, request.prompt, author)
        return free_sessions.summary(tx, session)

    if not request.auth:
        return await call.change(request.operation_id, start)
    await call.keyring.file(auth_key(session_id), request.auth)
    # If the write's outcome is unknown they stay, as the session may exist.
    try:
        summary = await call.change(request.operation_id, start)
    except TrilogueError as error:
        if error.code != Code.STORE_UNAVAILABLE:
            await call.keyring.file(auth_key(session_id), None)
        raise
    if summary.sessionId != session_id:  # A repeat of this call overtook it.
        await call.keyring.file(auth_key(session_id), None)
    return summary


async def preset_save(call: Call, request: requests.PresetSave) -> Any:
    call.caller.check_account(None)
    if not call.is_repeat(request.operation_id):
        await call.spawner.saved.save(request)
    return await call.change(request.operation_id, lambda _: read_preset(as_entry(request)))


async def preset_list_saved(call: Call, request: requests.PresetListSaved) -> UserPresets:
    call.caller.check_account(None)
    return await call.spawner.saved.listed()


async def preset_delete(call: Call, request: requests.PresetDelete) -> Any:
    call.caller.check_account(None)
    is_new = not call.is_repeat(request.operation_id)
    result = Deleted(is_new and await call.spawner.saved.delete(request.id))
    return await call.change(request.operation_id, lambda _: result)
