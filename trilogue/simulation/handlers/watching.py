"""Operations that show a simulation, or wait for it."""

import trio

from trilogue.actors.handlers import Call
from trilogue.actors.handlers.paging import page, position
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import simulations as requests
from trilogue.domain.simulations import PREFIX, Lull, Simulation, SimulationRole, is_simulated
from trilogue.domain.triggers import is_due, next_due
from trilogue.domain.views import Listing
from trilogue.storage import free_sessions, messages, replies, scopes, sessions, setups, simulations
from trilogue.storage.transaction import Reader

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
    services, store = call.services, call.services.store
    with trio.move_on_after(request.timeout):
        while True:
            scope_id, record, busy, next_at = store.read(_look, request.id, services.world.now())
            if busy is None:
                break
            await services.outcomes.change_in(busy)
    said = []
    if request.after is not None:
        last = min(store.read(scopes.read, scope_id).last_seq, request.after + _MOST_MESSAGES)
        said = store.read(messages.by_seq, scope_id, list(range(request.after + 1, last + 1)))
    return Lull(state=record.state, quiet=busy is None, next_at=next_at, messages=said)


def _look(
    db: Reader, simulation_id: str, now: float
) -> tuple[int, Simulation, int | None, float | None]:
    """Its scope and record, a scope that is at work if any is, and when its next timer is due."""
    with db.connection:  # One snapshot, or work that moves between rows could be missed in both.
        scope_id, record = simulations.require(db, simulation_id)
        if record.state != "running":
            return scope_id, record, None if record.is_over else scope_id, None
        scope = scopes.read(db, scope_id)
        due = next_due(scope, setups.get(db, scope.account)) if scope.has_work else None
        if (
            is_due(due, now)
            or sessions.open_turns(db, scope_id)
            or replies.is_sending(db, scope_id)
        ):
            return scope_id, record, scope_id, None
        if scope.queued:  # It waits out the delay after a crash.
            return scope_id, record, scope_id, due
        if record.user:
            theirs = scopes.read(db, free_sessions.require(db, record.user.session).scope)
            if theirs.prompts or sessions.open_turns(db, theirs.id):
                return scope_id, record, theirs.id, due
        return scope_id, record, None, due
