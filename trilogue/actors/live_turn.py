"""A running turn's reach into the runtime: the `TurnPort` that its agent is given."""

import math
from collections.abc import Sequence

import trio

from trilogue.agents.log import SessionLog
from trilogue.agents.preset import Preset
from trilogue.agents.tool import ToolError
from trilogue.agents.workspace import Content
from trilogue.domain.entries import UserMessage
from trilogue.domain.messages import Message
from trilogue.domain.outbox import Draft, Fence, Reply
from trilogue.domain.scopes import Flag, GenerationRecord
from trilogue.domain.triggers import admission_due, is_due
from trilogue.domain.turns import OpenTurn
from trilogue.storage import messages, sessions
from trilogue.storage.writes import admission, sending

from .context import ScopeContext
from .courier import Courier


class LiveTurn:
    __slots__ = (
        "_admitted",
        "_bound",
        "_context",
        "_courier",
        "_deadline",
        "_generation",
        "_model_call",
        "_preset",
        "_state",
        "chat",
        "id",
        "log",
        "session",
        "workspace",
    )

    def __init__(
        self,
        context: ScopeContext,
        courier: Courier,
        generation: GenerationRecord,
        state: OpenTurn,
        log: SessionLog,
        preset: Preset,
        workspace: Content,
    ) -> None:
        self.session = generation.session
        self.id = f"{generation.session}-{state.start}"
        self.chat = context.chat
        self.log = log
        self.workspace = workspace
        self._deadline = trio.current_time() + preset.turn_timeout
        self._bound: trio.CancelScope | None = None
        self._model_call: trio.CancelScope | None = None
        self._context, self._courier = context, courier
        self._generation, self._state, self._preset = generation, state, preset
        self._admitted: admission.Admitted | None = None

    @property
    def was_paused(self) -> bool:
        return self._context.scope.epoch != self._state.epoch

    @property
    def time_left(self) -> float:
        return self._deadline - trio.current_time()

    def until_deadline(self) -> trio.CancelScope:
        self._bound = trio.move_on_at(self._deadline)
        return self._bound

    def model_call(self, timeout: float) -> trio.CancelScope:
        self._model_call = trio.move_on_after(timeout)
        return self._model_call

    def give_way(self) -> None:
        if self._model_call and self.was_paused and not self.log.progress.private:
            self._model_call.cancel()

    async def proceed(self) -> bool:
        if self._context.held:
            await self._wait_out_hold()
        return not self.was_paused or self.log.progress.private

    async def steer(self, *, chat: bool, private: bool) -> UserMessage | None:
        context = self._context
        scope = context.scope
        if context.held:
            return None
        if private and scope.prompts:
            return await self._admit(True, messages.LAST)
        due = admission_due(scope, context.account.setup)
        if not chat or self.was_paused or not is_due(due, context.services.world.now()):
            return None
        controller = self._generation.controller
        through = await self._consult(controller) if controller else messages.LAST
        return None if context.held else await self._admit(False, through)

    async def save(self) -> None:
        if self.log.unsaved:
            await self._context.services.store.write(
                sessions.append, self._generation.scope, self.session, self.log.unsaved
            )
            self.log.unsaved = []

    async def send(self, request_id: str, text: str, reply_to: int | None) -> Reply:
        services = self._context.services
        if self._context.held:
            await self._wait_out_hold()
        draft = self._draft(request_id, text, reply_to)
        with await self._courier.reserve() as slot:
            reply, begun = await services.store.write(
                sending.register, self._generation.scope, draft, self._fence(), self.log.unsaved
            )
            self.log.unsaved = []
            if begun:
                reply = await self._courier.carry(reply, slot)
        return reply if reply.settled else await services.outcomes.wait(reply)

    async def hand_off(
        self, request_id: str, reason: str, notice: str | None
    ) -> tuple[bool, Reply | None]:
        services = self._context.services
        if self._context.held:
            await self._wait_out_hold()
        draft = self._draft(request_id, notice, None) if notice else None
        handed, reply = await services.store.write(
            sending.hand_off, self._generation, self._fence(), reason, draft, self.log.unsaved
        )
        self.log.unsaved = []
        return handed, reply and await services.outcomes.wait(reply)

    async def history(self, limit: int, before: int | None, search: str | None) -> list[Message]:
        store, scope_id = self._context.services.store, self._generation.scope
        await store.flush()  # The turn's own last send may not be in history yet.
        before = messages.LAST if before is None else before
        return await store.scan(messages.latest, scope_id, before, max(limit, 0), search, True)

    def missed(self, message: UserMessage) -> Sequence[Message]:
        rows = message.batch.context_rows if message.batch else ()
        store = self._context.services.store
        return store.read(messages.by_seq, self._generation.scope, rows) if rows else ()

    def messages(self, message: UserMessage) -> Sequence[Message]:
        if self._admitted and self._admitted.entry is message:
            return self._admitted.messages
        rows = message.batch.rows if message.batch else ()
        return self._context.services.store.read(messages.by_seq, self._generation.scope, rows)

    async def _admit(self, private: bool, through: int) -> UserMessage | None:
        log, preset = self.log, self._preset
        claim = admission.Claim(
            generation=self._generation,
            turn=self._state,
            position=log.next_position,
            unsaved=log.unsaved,
            budget=preset.context_window // 4,
            turn_cap=preset.max_turns_per_hour,
            private=private,
            through=through,
        )
        admitted = await self._context.services.store.write(admission.admit, claim)
        log.unsaved = []
        if admitted is None:
            return None
        self._admitted, self._state = admitted, admitted.turn
        log.note(claim.position, admitted.entry)
        return admitted.entry

    async def _consult(self, controller: str) -> int:
        """Put the waiting messages to the route's policy. Returns the last `seq` allowed, or 0."""
        services, scope = self._context.services, self._context.scope
        size = services.limits.admission_batch_size
        waiting = services.store.read(
            messages.in_stage, scope.id, "waiting", scope.waiting_from, size
        )
        if not waiting:
            return 0
        shown = [*services.store.read(admission.aside_for_context, scope), *waiting]
        verdict = await services.policies.ask(controller, lambda p: p.may_admit(self.chat, shown))
        if verdict:
            return waiting[-1].seq
        if verdict is None:
            detail = f"The policy {controller!r} is missing, or failed."
            await services.store.write(
                admission.give_up, scope.id, Flag.POLICY_REFUSED, detail, False
            )
        else:
            detail = f"The policy {controller!r} refused its messages."
            await services.store.write(admission.bar, scope.id, waiting[-1].seq, detail)
        return 0

    async def _wait_out_hold(self) -> None:
        """Time spent under a hold is not the agent's, so the turn's deadline stands still."""
        left = self.time_left
        self._move_deadline(math.inf)
        try:
            await self._context.services.holds.wait_until_clear(self._context.scope.name)
        finally:
            self._move_deadline(trio.current_time() + left)

    def _move_deadline(self, deadline: float) -> None:
        self._deadline = deadline
        if self._bound:
            self._bound.deadline = deadline

    def _fence(self) -> Fence:
        generation, state = self._generation, self._state
        return Fence(generation.key, state.epoch, state.heard, generation.controller)

    def _draft(self, request_id: str, text: str, reply_to: int | None) -> Draft:
        context, quoted_id = self._context, None
        if reply_to is not None:
            quoted = context.services.store.read(messages.by_seq, context.scope.id, [reply_to])
            if not quoted:
                raise ToolError(f"Nothing was sent: there is no message number {reply_to}.")
            quoted_id = quoted[0].id
        parts = tuple(context.account.connection.split(text))
        return Draft(request_id, self.session, text, parts, quoted_id)
