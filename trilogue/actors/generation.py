"""The generation actor: runs one session's turns, each from its first input to its stored end."""

import structlog

from trilogue.agents.log import INTERRUPTED, SessionLog
from trilogue.agents.protocol import OutOfTime
from trilogue.domain.entries import TurnEnd
from trilogue.domain.errors import StoreUnavailable, TrilogueError
from trilogue.domain.scopes import Flag, GenerationRecord
from trilogue.domain.turns import OpenTurn
from trilogue.storage import sessions
from trilogue.storage.writes import admission
from trilogue.supervision import Mailbox

from .context import ScopeContext
from .courier import Courier
from .live_turn import LiveTurn

_log = structlog.get_logger("trilogue")


class Generation:
    __slots__ = ("_bell", "_context", "_courier", "_log", "_resting", "_retired", "_turn", "record")

    def __init__(self, context: ScopeContext, courier: Courier, record: GenerationRecord) -> None:
        self.record = record
        self._context, self._courier = context, courier
        self._bell: Mailbox[None] = Mailbox(1)
        self._log: SessionLog | None = None
        self._turn: LiveTurn | None = None
        self._resting = self._retired = False

    @property
    def idle(self) -> bool:
        return self._resting and not self._bell

    def offer_input(self) -> bool:
        """Wake it if input is due for it. In mid-turn it takes that as a steer, or else next."""
        if self._retired or not self._context.takes_input(self.record.key):
            return False
        if self._resting:
            self._bell.offer(None)
        elif self._turn:
            self._turn.give_way()
        return True

    def retire(self) -> None:
        """Start no more turns. One that is running finishes, in its old workspace."""
        self._retired = True
        self._bell.offer(None)

    async def run(self, resumed: OpenTurn | None) -> None:
        if resumed:
            await self._run_turn(resumed)
        while not self._retired:
            if self._context.takes_input(self.record.key):
                await self._run_turn(None)
            else:
                self._resting = True
                await self._bell.receive()
                self._resting = False

    async def _run_turn(self, resumed: OpenTurn | None) -> None:
        """Finish the turn that a crash left open, or else begin one with the input that is due."""
        context, record = self._context, self.record
        roster, private = context.services.roster, context.scope.prompts > 0
        try:
            agent, preset = roster.agent(record.preset)
            workspace = await roster.lease(record.workspace)
        except TrilogueError as error:
            await self._fail_setup(resumed, private, error.message)
            return
        log = self._log = self._log or self._load_log(agent.remembers, resumed)
        scope = context.scope
        state = resumed or OpenTurn(
            record.session, log.next_position, scope.epoch, scope.operator_seq
        )
        turn = LiveTurn(context, self._courier, record, state, log, preset, workspace)
        if not resumed and not await turn.steer(chat=not private, private=private):
            return
        self._turn = turn
        try:
            end = await agent.run_turn(turn)
        except OutOfTime:
            end = log.progress.end("failed", f"The turn took more than {preset.turn_timeout:g} s.")
        except StoreUnavailable:
            raise
        except Exception as error:
            described = context.services.secrets.describe(error)
            _log.error("agent failed", turn=turn.id, **described)
            end = log.progress.end("failed", described["error"])
        self._turn = None
        self._end(log, end)

    async def _fail_setup(self, resumed: OpenTurn | None, private: bool, detail: str) -> None:
        if resumed:
            log = self._load_log(False, resumed)
            self._end(log, log.progress.end("failed", detail))
        else:
            store, scope_id = self._context.services.store, self.record.scope
            await store.write(admission.give_up, scope_id, Flag.AGENT_FAILED, detail, private)

    def _end(self, log: SessionLog, end: TurnEnd) -> None:
        if end.result == "failed":
            where = {"account": self._context.scope.account, "session": self.record.session}
            _log.warning("turn failed", cause=end.detail, **where)
        log.close_calls(INTERRUPTED)
        log.add(end)
        # Nothing waits on a turn's end: the next write queues behind it.
        store, crash = self._context.services.store, self._context.crash
        store.post(
            sessions.end_turn,
            self._context.scope.account,
            self.record,
            log.unsaved,
            end,
            on_error=crash,
        )
        log.unsaved = []

    def _load_log(self, remembers: bool, resumed: OpenTurn | None) -> SessionLog:
        session = self.record.session
        if not resumed and self._context.scope.session != session:
            return SessionLog((), remembers)
        stored = self._context.services.store.read(sessions.load, session, remembers, resumed)
        return SessionLog(stored, remembers)
