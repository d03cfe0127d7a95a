"""The generation actor: runs one session's turns, each from its first input to its stored end."""

import structlog

from trilogue.agents.acp.host import Recipe
from trilogue.agents.browser import Surfer
from trilogue.agents.log import INTERRUPTED, SessionLog
from trilogue.agents.preset import Preset
from trilogue.agents.protocol import Agent, OutOfTime
from trilogue.agents.roster import AnyAgent
from trilogue.domain.entries import TurnEnd
from trilogue.domain.errors import StoreUnavailable, TrilogueError
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.scopes import Flag, GenerationRecord
from trilogue.domain.spawning import Spawn
from trilogue.domain.turns import OpenTurn
from trilogue.storage import free_sessions, harnesses, sessions
from trilogue.storage.writes import admission, turn_ends, voicing
from trilogue.storage.writes.admission import Admitted

from ..context import ScopeContext
from .courier import Courier
from .intake import Intake
from .live_turn import LiveTurn
from .programs import Hosted, harnessed

_log = structlog.get_logger("trilogue")


class Generation:
    __slots__ = (
        "_context",
        "_courier",
        "_harness",
        "_retired",
        "_spawn",
        "_turn",
        "_waiting",
        "record",
    )

    def __init__(self, context: ScopeContext, courier: Courier, record: GenerationRecord) -> None:
        self.record = record
        self._context, self._courier = context, courier
        self._turn: LiveTurn | None = None
        self._harness: Hosted | None = None
        self._waiting = self._retired = False
        self._spawn: Spawn | None = None
        """Set if this is a free session."""
        if context.scope.account == SESSIONS:
            self._spawn = context.services.store.read(free_sessions.require, record.session).spawn

    @property
    def idle(self) -> bool:
        if self._harness:
            if self._context.account.draining:  # The gateway has closed: it goes on at next start.
                return not self._harness.is_calling
            if self._harness.is_busy:
                return False
        return self._waiting and self._context.services.store.is_standing_by(self.record.scope)

    def offer_input(self) -> bool:
        """Tell it if input is due for it. In mid-turn it takes that as a steer, or else next."""
        if self._retired or not self._context.takes_input(self.record.key):
            return False
        if self._waiting:
            self._context.services.store.trigger(self.record.scope)
        elif self._turn:
            self._turn.give_way()
        return True

    def notice_epoch(self) -> None:
        """A free session's epoch rises when it is interrupted. It is paused while it is killed."""
        if self._turn:
            self._turn.notice_epoch()
        if self._spawn and self._context.scope.paused:
            self.retire()

    def retire(self) -> None:
        """Start no more turns. One that is running finishes, in its old workspace."""
        self._retired = True
        if self._waiting:
            self._context.services.store.trigger(self.record.scope)

    async def run(self, resumed: OpenTurn | None) -> None:
        """Finish the turn that a crash left open, if there is one, and then take turns."""
        store, record = self._context.services.store, self.record
        if resumed:  # A process that was waiting for an answer is gone.
            store.post(harnesses.withdraw, record.scope, record.session, None)
        try:
            agent, preset = self._choose_agent()
        except TrilogueError as error:
            await self._give_up(resumed, error.message)
        else:
            if isinstance(agent, (Recipe, Surfer)):
                async with harnessed(self._context, record.session, agent) as self._harness:
                    await self._take_turns(self._harness, preset, resumed)
            else:
                await self._take_turns(agent, preset, resumed)
        await store.flush()  # A successor reads the log, whose last entries may be in the queue.

    def _choose_agent(self) -> tuple[AnyAgent, Preset]:
        roster, scope = self._context.services.roster, self._context.scope
        if self._spawn:
            return roster.spawned(self._spawn)
        agent, preset = roster.agent(self.record.preset)
        if preset.harness or preset.browser:  # These may be newer than the route's last check.
            route = self._context.account.setup.route_for(scope.kind, scope.conversation)
            roster.check_exposure(self.record.preset, route.allow_from if route else None)
        return agent, preset

    async def _take_turns(self, agent: Agent, preset: Preset, resumed: OpenTurn | None) -> None:
        intake = Intake(
            self._context, self.record, self._load_log(agent.remembers, resumed), preset
        )
        if tracer := self._context.services.tracer:
            intake.log.observer = tracer.observer(self.record, intake.chat, preset, self._spawn)
        if resumed:
            await self._run_turn(agent, intake, resumed, None)
        room = self._context.room
        while not self._retired:
            self._waiting = True
            room.rest(self.record.scope)
            admitted = await intake.first(self._may_start)
            self._waiting = False
            if admitted:
                await self._run_turn(agent, intake, admitted.turn, admitted)
                if room.line and self._context.scope.waiting:  # Others have waited longer.
                    room.join(self.record.scope)

    def _may_start(self) -> bool:
        return not (self._retired or self._context.must_wait)

    def _is_answering(self) -> bool:
        return self._turn is not None and self._turn.is_answering

    async def _run_turn(
        self, agent: Agent, intake: Intake, state: OpenTurn, admitted: Admitted | None
    ) -> None:
        services, log = self._context.services, intake.log
        typist = self._context.account.typist
        if typist:
            typist.start(self._context.scope, self._is_answering)
        try:
            workspace = await services.roster.lease(self.record.workspace)
            turn = self._turn = LiveTurn(
                self._context, self._courier, intake, state, admitted, workspace, self._spawn
            )
            end = await (_run_freely(agent, turn) if self._spawn else agent.run_turn(turn))
        except OutOfTime:
            end = log.progress.end(
                "failed", f"The turn took more than {intake.preset.time_limit:g} s."
            )
        except StoreUnavailable:
            raise
        except TrilogueError as error:
            end = log.progress.end("failed", services.secrets.redact(error.message))
        except Exception as error:
            described = services.secrets.describe(error)
            _log.error("agent failed", session=self.record.session, **described)
            end = log.progress.end("failed", described["error"])
        finally:
            if typist:
                typist.stop(self._context.scope, self._is_answering)
        self._turn = None
        self._end(log, end)

    async def _give_up(self, resumed: OpenTurn | None, detail: str) -> None:
        if resumed:
            log = self._load_log(False, resumed)
            self._end(log, log.progress.end("failed", detail))
        else:
            store, scope = self._context.services.store, self._context.scope
            await store.write(
                admission.give_up, scope.id, Flag.AGENT_FAILED, detail, scope.prompts > 0
            )

    def _end(self, log: SessionLog, end: TurnEnd) -> None:
        context, record = self._context, self.record
        account = context.scope.account
        if end.result == "failed":
            _log.warning("turn failed", cause=end.detail, account=account, session=record.session)
        entries, store = log.turn, context.services.store
        log.close_calls(INTERRUPTED)
        log.add(end)
        if self._spawn and end.result == "answered":
            store.post(voicing.voice, record.session, entries, on_error=context.crash)
        # Not awaited: whatever builds on a turn's end is a write too, and queues behind it.
        store.post(
            turn_ends.end_turn, account, record, log.unsaved, end, entries, on_error=context.crash
        )
        log.unsaved = []

    def _load_log(self, remembers: bool, resumed: OpenTurn | None) -> SessionLog:
        session = self.record.session
        if not resumed and self._context.scope.session != session:
            return SessionLog((), remembers)
        stored = self._context.services.store.read(sessions.load, session, remembers, resumed)
        return SessionLog(stored, remembers)


async def _run_freely(agent: Agent, turn: LiveTurn) -> TurnEnd:
    """Run a free session's turn, which an interrupt or a kill cancels wherever it stands."""
    if not turn.was_paused:
        with turn.until_interrupted():
            end = await agent.run_turn(turn)
            if end.result != "paused":
                return turn.log.progress.end("answered") if end.result == "silent" else end
    return turn.log.progress.end("interrupted")
