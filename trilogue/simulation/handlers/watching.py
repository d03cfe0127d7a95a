"""Operations that show a simulation, or wait for it."""

import trio

from trilogue.actors.handlers import Call
from trilogue.actors.handlers.paging import page, position
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import simulations as requests
from trilogue.domain.simulations import PREFIX, Lull, Simulation, SimulationRole, is_simulated
from trilogue.domain.triggers import is_due, next_due
from trilogue.domain.views import Listing
from trilogue.storage import messages, scopes, setups, simulations

_MOST_MESSAGES = 1000


async def simulation_get(call: Call, request: requests.SimulationGet) -> Simulation:
    call.caller.check_account(None)
    return call.services.store.read(simulations.require, request.id)[1]


async def simulation_list(call: Call, request: requests.SimulationList) -> Listing[Simulation]:
    call.caller.check_account(None)
    arguments = request.active, position(request.cursor), request.limit + 1
    rows = call.services.store.read(simulations.latest, *arguments)
    found = page(rows, request.limit, lambda row: row[0])
    return Listing([record for _, record in found.items], found.next)


async def simulation_lookup(call: Call, request: requests.SimulationLookup) -> SimulationRole:
    call.caller.check_account(None)
    store, account = call.services.store, call.scope_of(request.session).account
    if is_simulated(account):
        _, tested = store.read(simulations.require, account.removeprefix(PREFIX))
        peer = tested.user.session if tested.user else None
        return SimulationRole(role="tested", peer=peer, simulation=tested)
    if played := store.read(simulations.played_by, request.session):
        return SimulationRole(role="user", peer=played.session, simulation=played)
    problem = f"The session {request.session} has been in no simulation."
    raise TrilogueError(Code.SIMULATION_INSTANCE_NOT_FOUND, problem)


async def simulation_wait_stopped(
    call: Call, request: requests.SimulationWaitStopped
) -> Simulation:
    call.caller.check_account(None)
    scope_id, record = call.services.store.read(simulations.require, request.id)
    with trio.move_on_after(request.timeout):
        while not record.is_over:
            await call.services.outcomes.change_in(scope_id)
            _, record = call.services.store.read(simulations.require, request.id)
    return record


async def simulation_wait(call: Call, request: requests.SimulationWait) -> Lull:
    call.caller.check_account(None)
    store = call.services.store
    with trio.move_on_after(request.timeout):
        while True:
            activity, next_at = _look(call, request.id)
            if activity.busy is None:
                break
            await call.services.outcomes.change_in(activity.busy)
    said = []
    if (after := request.after) is not None:
        seqs = range(after + 1, min(activity.last_seq, after + _MOST_MESSAGES) + 1)
        said = store.read(messages.by_seq, activity.scope, list(seqs))
    return Lull(state=activity.state, quiet=activity.busy is None, next_at=next_at, messages=said)


def _look(call: Call, simulation_id: str) -> tuple[simulations.Activity, float | None]:
    """What is under way, and when its next timer ends. Input that is due counts as under way."""
    store = call.services.store
    activity = store.read(simulations.activity, simulation_id)
    if activity.busy or not activity.is_timed or activity.state != "running":
        return activity, None
    scope = store.read(scopes.read, activity.scope)
    actor = call.accounts.get(scope.account)
    due = next_due(scope, actor.setup if actor else store.read(setups.get, scope.account))
    if is_due(due, call.services.world.now()) or not scope.has_work:  # Or was admitted just now.
        activity.busy, due = scope.id, None
    return activity, due
