"""Operations on workspaces' targets."""

from typing import Any

from trilogue.actors.handlers import Call
from trilogue.domain.errors import Code, TrilogueError, check_revision
from trilogue.domain.requests import simulations as requests
from trilogue.domain.simulations import SimulationTarget
from trilogue.domain.views import Listing
from trilogue.storage import setups, simulations, workspaces
from trilogue.storage.transaction import Tx


async def simulation_target_save(call: Call, request: requests.SimulationTargetSave) -> Any:
    def save(tx: Tx) -> SimulationTarget:
        workspaces.get(tx, request.workspace)
        setups.route(tx, request.route_id)
        _check_revision(tx, request.workspace, request.revision)
        target = SimulationTarget(
            workspace=request.workspace,
            route_id=request.route_id,
            message_limit=request.message_limit,
            time_limit=request.time_limit,
            revision=(request.revision or 0) + 1,
        )
        simulations.save_target(tx, target)
        return target

    call.caller.check_account(None)
    return await call.change(request.operation_id, save)


async def simulation_target_delete(call: Call, request: requests.SimulationTargetDelete) -> Any:
    def delete(tx: Tx) -> None:
        _check_revision(tx, request.workspace, request.revision)
        simulations.delete_target(tx, request.workspace)

    call.caller.check_account(None)
    return await call.change(request.operation_id, delete)


async def simulation_target_list(
    call: Call, request: requests.SimulationTargetList
) -> Listing[SimulationTarget]:
    call.caller.check_account(None)
    return Listing(call.services.store.read(simulations.targets))


def _check_revision(tx: Tx, workspace: str, revision: int | None) -> None:
    stored = simulations.target(tx, workspace)
    if stored and revision is None:
        problem = f"{workspace!r} has a target: to replace it, give its revision."
        raise TrilogueError(Code.CONFLICT, problem)
    if revision is not None:
        if stored is None:
            raise TrilogueError(Code.SIMULATION_TARGET_INVALID, f"{workspace!r} has no target.")
        check_revision(f"The target of {workspace!r}", stored.revision, revision)
