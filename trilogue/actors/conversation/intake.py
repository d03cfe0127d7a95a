"""Takes input into one session's log: the first of each turn, and steers."""

from collections.abc import Callable

from trilogue.agents.log import SessionLog
from trilogue.agents.preset import Preset
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.scopes import Flag, GenerationRecord
from trilogue.domain.triggers import admission_due, is_due
from trilogue.domain.turns import OpenTurn
from trilogue.storage import messages
from trilogue.storage.transaction import Tx
from trilogue.storage.writes import admission
from trilogue.storage.writes.admission import Admitted, Claim
from trilogue.storage.writes.sessions import mail_reading

from ..context import ScopeContext

_NOTHING = 0  # As the last `seq` allowed.


class Intake:
    __slots__ = ("_context", "chat", "generation", "log", "preset")

    def __init__(
        self, context: ScopeContext, generation: GenerationRecord, log: SessionLog, preset: Preset
    ) -> None:
        self.generation, self.log, self.preset = generation, log, preset
        self._context, self.chat = context, context.chat
        if log.turn and context.scope.account == SESSIONS:  # A crash cut this turn short.
            arguments = generation.scope, log.turn.copy(), None
            context.services.store.post(mail_reading.settle, *arguments, on_error=context.crash)

    async def first(self, may_start: Callable[[], bool]) -> Admitted | None:
        """Wait until the scope is triggered, and then open a turn with whatever input is due.

        The admission stands by in the store, so it shares a commit with the messages that it takes.
        """
        context, generation = self._context, self.generation
        claim = self._claim(None, True, _NOTHING if generation.controller else messages.LAST)

        def admit(tx: Tx) -> Admitted | None:
            return admission.admit(tx, claim) if may_start() else None

        is_due_now = context.takes_input(generation.key)
        admitted = await context.services.store.stand_by(generation.scope, admit, is_due_now)
        if admitted is None and generation.controller and context.takes_input(generation.key):
            through = await self._consult(generation.controller)
            return await self._take(None, False, through) if may_start() else None
        return self._note(claim, admitted)

    async def steer(self, turn: OpenTurn, chat: bool, private: bool) -> Admitted | None:
        context, scope = self._context, self._context.scope
        if context.held:
            return None
        if private and scope.prompts:
            return await self._take(turn, True, _NOTHING)
        due = admission_due(scope, context.account.setup)
        if not chat or scope.epoch != turn.epoch or not is_due(due, context.services.world.now()):
            return None
        controller = self.generation.controller
        through = await self._consult(controller) if controller else messages.LAST
        return None if context.held else await self._take(turn, False, through)

    async def _take(self, turn: OpenTurn | None, private: bool, through: int) -> Admitted | None:
        claim = self._claim(turn, private, through)
        return self._note(claim, await self._context.services.store.write(admission.admit, claim))

    def _claim(self, turn: OpenTurn | None, private: bool, through: int) -> Claim:
        log, preset = self.log, self.preset
        budget, turn_cap = preset.context_window // 4, preset.max_turns_per_hour
        return Claim(
            self.generation,
            turn,
            log.next_position,
            log.unsaved,
            budget,
            turn_cap,
            private,
            through,
        )

    def _note(self, claim: Claim, admitted: Admitted | None) -> Admitted | None:
        self.log.unsaved = []
        if admitted:
            self.log.note(claim.position, admitted.entry)
        return admitted

    async def _consult(self, controller: str) -> int:
        """Put the waiting messages to the route's policy. Returns the last `seq` that it allows."""
        context = self._context
        services, store, scope = context.services, context.services.store, context.scope
        size = services.limits.admission_batch_size
        waiting = store.read(messages.in_stage, scope.id, "waiting", scope.waiting_from, size)
        if not waiting:
            return _NOTHING
        shown = [*store.read(admission.aside_for_context, scope), *waiting]
        verdict = await services.policies.ask(controller, lambda p: p.may_admit(self.chat, shown))
        if verdict:
            return waiting[-1].seq
        if verdict is None:
            detail = f"The policy {controller!r} is missing, or failed."
            await store.write(admission.give_up, scope.id, Flag.POLICY_REFUSED, detail, False)
        else:
            detail = f"The policy {controller!r} refused its messages."
            await store.write(admission.bar, scope.id, waiting[-1].seq, detail)
        return _NOTHING
