"""Operations that create a simulation: an operator's from a route, a session's from its target."""

from collections.abc import Callable
from pathlib import PureWindowsPath

import attrs

from trilogue.actors.handlers import Call
from trilogue.domain.access import HOST
from trilogue.domain.errors import Code, StoreUnavailable, TrilogueError
from trilogue.domain.requests.simulations import SimCreate, SimulationStart
from trilogue.domain.routes import ALL, RouteRecord
from trilogue.domain.simulations import SimulatedUser, Simulation, casting
from trilogue.domain.spawn_choices import SpawnChoices
from trilogue.domain.spawning import Spawn
from trilogue.domain.views import Imported
from trilogue.storage import free_sessions, setups, simulations
from trilogue.storage.transaction import Tx
from trilogue.storage.writes import simulating
from trilogue.storage.writes.sessions import prompting


async def simulation_start(call: Call, request: SimulationStart) -> Simulation:
    call.caller.check_account(None)
    roster, spawn = call.services.roster, await _spawn(call, request)
    # Either kind of slash ends a folder's name: the caller may be on another system.
    file = None if request.history is None else PureWindowsPath(request.history_file).name

    def create(tx: Tx) -> Simulation:
        route, user = _route(tx, request), None
        if spawn:
            user = SimulatedUser(
                session=prompting.start(tx, spawn, None, "Simulated user").id,
                workspace=spawn.workspace,
                dedicated=True,
                speaks_in_text=roster.options_of(spawn.preset).reply == "final-text",
            )
        wanted = simulating.Wanted(
            route=route,
            default_preset=roster.default_preset,
            conversation=request.conversation,
            members=request.members,
            message_limit=request.message_limit,
            time_limit=request.time_limit,
            user=user,
            history_file=file,
        )
        return simulating.create(tx, wanted)

    return await _start(call, request.operation_id, create, request.history)


async def im_sim_create(call: Call, request: SimCreate) -> Simulation:
    def create(tx: Tx) -> Simulation:
        session = free_sessions.require(tx, call.caller.name)
        target = simulations.target(tx, session.spawn.workspace)
        try:
            route = setups.route(tx, target.route_id if target else "")
        except TrilogueError:
            problem = "This workspace's target, or its route, has been removed."
            raise TrilogueError(Code.SIMULATION_TARGET_INVALID, problem) from None
        assert target
        wanted = simulating.Wanted(
            route=route,
            default_preset=call.services.roster.default_preset,
            conversation=request.conversationId,
            members=dict.fromkeys(request.speakingMemberIds or (), ""),
            message_limit=target.message_limit,
            time_limit=target.time_limit,
            user=SimulatedUser(session=session.id, workspace=target.workspace),
            target=target,
        )
        return simulating.create(tx, wanted)

    return await _start(call, request.operation_id, create, None)


async def _start(
    call: Call, operation_id: str | None, create: Callable[[Tx], Simulation], history: str | None
) -> Simulation:
    """Store it as `creating`, and see it through. A repeat gives the same one as it now stands."""
    store = call.services.store
    created = await call.change(operation_id, create)
    _, record = store.read(simulations.require, created.id)
    try:
        if record.state == "creating":
            imported = await _prepare(call, record, history)
            record = await store.write(simulating.set_running, record.id, imported)
    except StoreUnavailable:
        raise
    except TrilogueError as error:
        reason = call.services.secrets.redact(error.message)
        record = await store.write(simulating.fail, record.id, reason)
    except BaseException:
        store.post(simulating.fail, record.id, "The call that was creating it ended early.")
        raise
    if record.state == "failed":
        problem = f"The simulation {record.id} failed. {record.reason}"
        raise TrilogueError(Code.SIMULATION_CREATE_FAILED, problem)
    return record


async def _prepare(call: Call, record: Simulation, history: str | None) -> Imported | None:
    call.services.roster.agent(record.route.preset)
    await call.services.roster.lease(record.route.workspace)
    if history is None:
        return None
    scope = {"account": record.account, "conversation": record.conversation}
    arguments = {**scope, "lines": history, "operation_id": f"{record.id} history"}
    imported: Imported = await call.services.gateway.dispatch("history_import", arguments, HOST)
    return imported


def _route(tx: Tx, request: SimulationStart) -> RouteRecord:
    """A disabled one will do: people rehearse before they go live."""
    if request.route_id and not request.account:
        return setups.route(tx, request.route_id)
    if request.route_id or not request.account:
        raise TrilogueError(Code.INVALID, "Give either 'route_id' or 'account'.")
    routes = setups.require(tx, request.account).routes
    for target in (request.conversation or ALL, ALL):
        if route := routes.get((request.kind, target)):
            return route
    known = ", ".join(f"{kind} {target!r}" for kind, target in routes) or "none"
    problem = f"No {request.kind} route of {request.account!r} covers that. It has: {known}."
    raise TrilogueError(Code.ROUTE_NOT_FOUND, problem)


async def _spawn(call: Call, request: SimulationStart) -> Spawn | None:
    if request.user_preset is None:
        if request.persona or request.goal or request.user_workspace:
            problem = "A persona, a goal or a user's workspace needs 'user_preset' to play it."
            raise TrilogueError(Code.INVALID, problem)
        return None
    if call.is_repeat(request.operation_id):
        return None
    choices = SpawnChoices(presetId=request.user_preset, workspace=request.user_workspace)
    spawn = await call.spawner.settle(choices)
    part = casting(request.persona, request.goal)
    return attrs.evolve(spawn, delegates=False, instructions=part, plays_a_part=True)
