"""A simulation's life: created, set running or failed, told to stop, and stopped."""

from collections.abc import Mapping

import attrs

from trilogue.domain import simulations as rules
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.routes import RouteRecord
from trilogue.domain.scopes import GenerationRecord
from trilogue.domain.simulations import SimulatedUser, Simulation, SimulationTarget
from trilogue.domain.views import Imported

from .. import free_sessions, prompts, scopes, sessions, setups, simulations
from ..transaction import Tx
from . import backlog, injecting, revoking, sending


@attrs.frozen(kw_only=True)
class Wanted:
    """What a simulation is asked to be."""

    route: RouteRecord
    default_preset: str | None
    conversation: str | None
    members: Mapping[str, str] | None
    message_limit: int
    time_limit: float
    user: SimulatedUser | None
    target: SimulationTarget | None = None
    history_file: str | None = None


def create(tx: Tx, wanted: Wanted) -> Simulation:
    """Freeze the route and its account, and open the tested session's log."""
    if (
        wanted.user
        and (last := simulations.played_by(tx, wanted.user.session))
        and not last.is_over
    ):
        problem = f"This session's simulation {last.id} is {last.state}: it must stop first."
        raise TrilogueError(Code.SIMULATION_INSTANCE_ACTIVE, problem)
    route = attrs.evolve(wanted.route, preset=wanted.route.preset or wanted.default_preset)
    simulation_id, real = tx.world.new_id("sim"), setups.require(tx, route.account).account
    account = rules.stand_in(real, rules.PREFIX + simulation_id, tx.now)
    conversation = rules.conversation_for(route, wanted.conversation)
    own_id = real.identity.id if real.identity else ""
    record = Simulation(
        id=simulation_id,
        account=account.name,
        conversation=conversation,
        kind=route.kind,
        members=rules.members_for(route, conversation, wanted.members, own_id),
        session=tx.world.new_id("sess"),
        user=wanted.user,
        route=route,
        platform=real.platform,
        account_revision=real.revision,
        target=wanted.target,
        history_file=wanted.history_file,
        message_limit=wanted.message_limit,
        time_limit=wanted.time_limit,
        created_at=tx.now,
    )
    copy = attrs.evolve(
        route, id=record.id, account=account.name, target=conversation, enabled=True
    )
    setups.save_account(tx, account)
    setups.save_route(tx, copy)
    setups.refresh(tx, account.name)
    scope = scopes.ensure(tx, account.name, conversation, "", route.kind)
    scope.kind_is_known = True
    key = setups.require(tx, account.name).generation_of(copy)
    generation = GenerationRecord(
        record.session, scope.id, key, route.id, route.workspace, route.preset, route.controller
    )
    sessions.open_generation(tx, scope, generation)
    scopes.save(tx, scope)
    simulations.save(tx, scope.id, record)
    return record


def set_running(tx: Tx, simulation_id: str, history: Imported | None) -> Simulation:
    scope_id, record = simulations.require(tx, simulation_id)
    if record.state != "creating":
        return record
    if record.user and record.user.dedicated:
        injecting.cue_user(tx, scope_id, record)
    return _save(tx, scope_id, attrs.evolve(record, state="running", history=history))


def fail(tx: Tx, simulation_id: str, reason: str) -> Simulation:
    scope_id, record = simulations.require(tx, simulation_id)
    if record.state != "creating":
        return record
    return _end(tx, scope_id, attrs.evolve(record, state="failed", reason=reason))


def begin_stop(tx: Tx, simulation_id: str, by: str, reason: str) -> Simulation:
    """From this commit on no input is taken and no reply leaves. The first stop's reason stays."""
    scope_id, record = simulations.require(tx, simulation_id)
    if record.state not in ("creating", "running"):
        return record
    account = setups.require(tx, record.account).account
    setups.save_account(tx, attrs.evolve(account, connection="disconnected"))
    setups.refresh(tx, record.account)
    if record.user:
        theirs = scopes.get(tx, free_sessions.require(tx, record.user.session).scope)
        for prompt_id in simulations.take_prompts(tx, scope_id):
            prompts.withdraw(tx, theirs, prompt_id)
        scopes.save(tx, theirs)
    stopping = attrs.evolve(record, state="stopping", stopped_by=by, reason=reason or None)
    return _save(tx, scope_id, stopping)


def interrupt_user(tx: Tx, scope_id: int, start: int) -> None:
    """Cancel the turn that began at `start`, and no later one."""
    if any(turn.start == start for turn in sessions.open_turns(tx, scope_id)):
        scope = scopes.get(tx, scope_id)
        scope.epoch += 1
        scopes.save(tx, scope)


def finish_stop(tx: Tx, simulation_id: str) -> None:
    """Settle what the instance's actors, which have ended, left behind."""
    scope_id, record = simulations.require(tx, simulation_id)
    if record.state != "stopping":
        return
    sending.rescue(tx, scope_id)
    scope = scopes.get(tx, scope_id)
    revoking.revoke_void_replies(tx, scope)
    backlog.set_aside(tx, scope)
    prompts.drop_all(tx, scope)
    scopes.save(tx, scope)
    _end(tx, scope_id, attrs.evolve(record, state="stopped"))


def _end(tx: Tx, scope_id: int, record: Simulation) -> Simulation:
    """As with any deleted account, the history stays and nothing is ever started for it."""
    setups.save_account(tx, setups.require(tx, record.account).account, deleted=True)
    setups.delete_route(tx, record.id)
    setups.refresh(tx, record.account)
    del tx.setups[record.account]
    return _save(tx, scope_id, attrs.evolve(record, ended_at=tx.now))


def _save(tx: Tx, scope_id: int, record: Simulation) -> Simulation:
    simulations.save(tx, scope_id, record)
    scopes.save(tx, scopes.get(tx, scope_id))  # Wakes those who wait on it.
    return record
