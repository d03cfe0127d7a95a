"""Starting a free session."""

from typing import Any

from trilogue.domain.entries import UserMessage
from trilogue.domain.free_sessions import SessionSummary
from trilogue.domain.requests.spawning import AgentStart
from trilogue.domain.spawning import Spawn
from trilogue.storage import free_sessions
from trilogue.storage.transaction import Tx
from trilogue.storage.writes import prompting

from .call import Call


async def agent_start(call: Call, request: AgentStart) -> Any:
    call.caller.check_account(None)
    spawn = Spawn(
        preset=request.presetId,
        harness=request.harness,
        workspace=request.workspace,
        cwd=request.cwd,
    )
    call.services.roster.spawned(spawn)

    def start(tx: Tx) -> SessionSummary:
        session = prompting.start(tx, spawn, call.caller.session, request.label or "")
        if request.prompt:
            prompting.deliver(tx, session, UserMessage(request.prompt, "operator"), "next-turn")
        return free_sessions.summary(tx, session)

    return await call.change(request.operation_id, start)
