"""The director: ends simulations whose time is up, and carries each stop through.

It acts on stored states alone, so a crash in the middle of either is finished by its next run.
"""

import trio

from trilogue.actors.handlers import Parts
from trilogue.agents.log import INTERRUPTED, SessionLog
from trilogue.domain.changes import SimulationChanged
from trilogue.domain.simulations import BY_LIMIT, Simulation
from trilogue.storage import free_sessions, sessions, simulations
from trilogue.storage.transaction import Tx
from trilogue.storage.writes import simulating
from trilogue.supervision import Timers

from .handlers import HANDLERS

LAST_WORDS = 30.0
"""How long a simulated user that has stopped its own simulation gets to finish its turn."""


class Director:
    handlers = HANDLERS

    def __init__(self, parts: Parts) -> None:
        self._accounts, self._services = parts.accounts, parts.services
        self._store = parts.services.store
        self._deadlines = Timers(self._time_up, parts.services.world.now)
        self._nursery: trio.Nursery | None = None

    def notice(self, change: SimulationChanged) -> None:
        if self._nursery:
            self._attend(self._nursery, change.simulation, LAST_WORDS)

    async def run(self) -> None:
        await self._store.recover()
        async with trio.open_nursery() as nursery:
            self._nursery = nursery
            try:
                nursery.start_soon(self._deadlines.run)
                for record in self._store.read(simulations.active):
                    if record.state == "creating":
                        self._finish_creating(record)
                    self._attend(nursery, record, grace=0)
                await self._store.wait_for_failure()
            finally:
                self._nursery = None

    def _finish_creating(self, record: Simulation) -> None:
        if record.history_file is None:
            self._store.post(simulating.set_running, record.id, None)
        else:
            self._store.post(simulating.fail, record.id, "Its history was not wholly imported.")

    def _attend(self, nursery: trio.Nursery, record: Simulation, grace: float) -> None:
        if record.state in ("creating", "running"):
            self._deadlines.set(record.id, record.created_at + record.time_limit)
            return
        self._deadlines.cancel(record.id)
        if record.state == "stopping":
            nursery.start_soon(self._stop, record, grace, name=record.id)
        elif record.state == "failed":
            nursery.start_soon(self._accounts.stop, record.account, name=record.id)

    def _time_up(self, simulation_id: str) -> None:
        _, record = self._store.read(simulations.require, simulation_id)
        reason = f"It reached its time limit, {record.time_limit:g} s."
        self._store.post(simulating.begin_stop, simulation_id, BY_LIMIT, reason)

    async def _stop(self, record: Simulation, grace: float) -> None:
        async with trio.open_nursery() as nursery:
            if user := record.user:
                is_own_stop = record.stopped_by == user.session
                nursery.start_soon(self._end_users_turn, user.session, grace if is_own_stop else 0)
            await self._accounts.stop(record.account)
        await self._store.write(_conclude, record)

    async def _end_users_turn(self, session: str, grace: float) -> None:
        scope_id = self._store.read(free_sessions.require, session).scope
        for turn in self._store.read(sessions.open_turns, scope_id):
            with trio.move_on_after(grace):
                await self._turn_end(scope_id, turn.start)
            await self._store.write(simulating.interrupt_user, scope_id, turn.start)
            await self._turn_end(scope_id, turn.start)

    async def _turn_end(self, scope_id: int, start: int) -> None:
        while any(turn.start == start for turn in self._store.read(sessions.open_turns, scope_id)):
            await self._services.outcomes.change_in(scope_id)


def _conclude(tx: Tx, record: Simulation) -> None:
    """Close the log of a turn that the stop cut off, and store the stop."""
    generation = sessions.generation(tx, record.session)
    assert generation
    for turn in sessions.open_turns(tx, generation.scope):
        log = SessionLog(sessions.load(tx, turn.session, False, turn), False)
        log.close_calls(INTERRUPTED)
        log.add(end := log.progress.end("interrupted", "The simulation was stopped."))
        sessions.end_turn(tx, record.account, generation, log.unsaved, end)
    simulating.finish_stop(tx, record.id)
