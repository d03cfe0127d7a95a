"""A running turn's reach into the runtime: the `TurnPort` that its agent is given."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import trio

from trilogue.agents.tools import Tool, ToolError
from trilogue.agents.workspace import Content
from trilogue.domain.access import HOST
from trilogue.domain.entries import Relay, UserMessage
from trilogue.domain.errors import StoreUnavailable, TrilogueError
from trilogue.domain.files import Upload
from trilogue.domain.messages import Message
from trilogue.domain.outbox import Draft, Fence, Reply, void_reason
from trilogue.domain.scopes import Scope
from trilogue.domain.spawning import Spawn
from trilogue.domain.turns import OpenTurn
from trilogue.domain.views import FileContent
from trilogue.storage import messages, replies, scopes, sessions
from trilogue.storage.writes import admission, sending
from trilogue.transports.protocol import parts_of

from ..context import ScopeContext
from .courier import Courier
from .intake import Intake


class LiveTurn:
    __slots__ = (
        "_admitted",
        "_bound",
        "_context",
        "_courier",
        "_deadline",
        "_generation",
        "_intake",
        "_interruption",
        "_model_call",
        "_observer",
        "_state",
        "_stops",
        "chat",
        "id",
        "log",
        "session",
        "spawn",
        "workspace",
    )

    def __init__(
        self,
        context: ScopeContext,
        courier: Courier,
        intake: Intake,
        state: OpenTurn,
        admitted: admission.Admitted | None,
        workspace: Content,
        spawn: Spawn | None,
    ) -> None:
        self.session = state.session
        self.id = f"{state.session}-{state.start}"
        self.chat = intake.chat
        self.log = intake.log
        self.workspace, self.spawn = workspace, spawn
        self._deadline = trio.current_time() + intake.preset.time_limit
        self._bound: trio.CancelScope | None = None
        self._model_call: trio.CancelScope | None = None
        self._interruption: trio.CancelScope | None = None
        self._observer: Callable[[], object] | None = None
        self._stops: tuple[int, float] = 0, 0.0
        """How many things hold the deadline still, and the time that was left before the first."""
        self._context, self._courier, self._intake = context, courier, intake
        self._generation, self._state, self._admitted = intake.generation, state, admitted

    @property
    def was_paused(self) -> bool:
        return self._context.scope.epoch != self._state.epoch

    @property
    def account_is_paused(self) -> bool:
        return self._context.account.setup.account.paused

    @property
    def is_answering(self) -> bool:
        """Whether a reply is owed, and would go straight to the chat."""
        scope, setup = self._context.scope, self._context.account.setup
        route = setup.route_for(scope.kind, scope.conversation)
        is_blocked = self._context.held or void_reason(self._fence(), scope, setup)
        return self.log.progress.owes_reply and not (is_blocked or (route and route.approve))

    @property
    def time_left(self) -> float:
        return self._deadline - trio.current_time()

    def until_deadline(self) -> trio.CancelScope:
        self._bound = trio.move_on_at(self._deadline)
        return self._bound

    @contextlib.contextmanager
    def standing_still(self) -> Iterator[None]:
        count, left = self._stops
        self._stops = count + 1, left if count else self.time_left
        self._move_deadline(math.inf)
        try:
            yield
        finally:
            count, left = self._stops
            self._stops = count - 1, left
            if count == 1:
                self._move_deadline(trio.current_time() + left)

    def observe(self, callback: Callable[[], object]) -> None:
        self._observer = callback

    def model_call(self, timeout: float) -> trio.CancelScope:
        self._model_call = trio.move_on_after(timeout)
        return self._model_call

    def until_interrupted(self) -> trio.CancelScope:
        self._interruption = trio.CancelScope()
        return self._interruption

    def notice_epoch(self) -> None:
        if self._observer:
            self._observer()
        if self._interruption and self.was_paused:
            self._interruption.cancel()

    async def granted(self) -> tuple[Tool, ...]:
        return await self._context.services.gateway.tools(self.session)

    async def call(self, operation: str, arguments: Mapping[str, Any]) -> Any:
        return await self._context.services.gateway.call(self.session, operation, arguments)

    def give_way(self) -> None:
        if self._observer:
            self._observer()
        if self._model_call and self.was_paused and not self.log.progress.private:
            self._model_call.cancel()

    async def proceed(self) -> bool:
        if self._context.held:
            await self._wait_out_hold()
        return not self.was_paused or self.log.progress.private

    async def steer(self, *, chat: bool, private: bool) -> UserMessage | None:
        admitted = await self._intake.steer(self._state, chat, private)
        if admitted is None:
            return None
        self._admitted, self._state = admitted, admitted.turn
        return admitted.entry

    async def save(self) -> None:
        if self.log.unsaved:
            await self._context.services.store.write(
                sessions.append, self._generation.scope, self.session, self.log.unsaved
            )
            self.log.unsaved = []

    def has_reply(self, request_id: str) -> bool:
        store = self._context.services.store
        return store.read(replies.by_request, self._generation.scope, request_id) is not None

    async def send(
        self, request_id: str, text: str, reply_to: int | None, files: Sequence[Upload] = ()
    ) -> Reply:
        services = self._context.services
        draft = self._draft(request_id, text, reply_to)
        if files:
            try:
                draft.parts += tuple(
                    await services.files.attach(self._context.account.connection, files)
                )
            except StoreUnavailable:
                raise
            except TrilogueError as error:
                raise ToolError(f"Nothing was sent. {error.message}") from None
        if self._context.held:
            await self._wait_out_hold()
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

    async def fetch(self, message: Message) -> FileContent:
        services, connection = self._context.services, self._context.account.connection
        if (origin := self._relayed_from(message)) is None:
            return await services.files.fetch(self.chat.account, connection, message.media)
        where = dict(zip(("account", "conversation", "thread"), origin.name, strict=True))
        file: FileContent = await services.gateway.dispatch(
            "media_get", {**where, "seq": message.seq}, HOST
        )
        return file

    def missed(self, message: UserMessage) -> Sequence[Message]:
        rows = message.batch.context_rows if message.batch else ()
        store = self._context.services.store
        return store.read(messages.by_seq, self._generation.scope, rows) if rows else ()

    def messages(self, message: UserMessage) -> Sequence[Message]:
        if relay := message.relay:
            return self._relayed(relay)
        if self._admitted and self._admitted.entry is message:
            return self._admitted.messages
        rows = message.batch.rows if message.batch else ()
        return self._context.services.store.read(messages.by_seq, self._generation.scope, rows)

    def _relayed_from(self, message: Message) -> Scope | None:
        for entry in self.log.context.values():
            relay = entry.relay if isinstance(entry, UserMessage) else None
            if relay and relay.seq == message.seq and message in self._relayed(relay):
                return self._context.services.store.read(scopes.read, relay.scope)
        return None

    def _relayed(self, relay: Relay) -> Sequence[Message]:
        return self._context.services.store.read(messages.by_seq, relay.scope, [relay.seq])

    async def _wait_out_hold(self) -> None:
        with self.standing_still():
            while name := self._context.held_as():
                await self._context.services.holds.wait_until_clear(name)

    def _move_deadline(self, deadline: float) -> None:
        self._deadline = deadline
        if self._bound:
            self._bound.deadline = deadline

    def _fence(self) -> Fence:
        generation, state = self._generation, self._state
        return Fence(generation.key, state.epoch, state.heard, generation.controller)

    def _draft(self, request_id: str, text: str, reply_to: int | None) -> Draft:
        context, quoted_id = self._context, None
        if self.spawn:
            raise ToolError("Nothing was sent: a free session has no chat. Use transmit_message.")
        if reply_to is not None:
            quoted = context.services.store.read(messages.by_seq, context.scope.id, [reply_to])
            if not quoted:
                raise ToolError(f"Nothing was sent: there is no message number {reply_to}.")
            quoted_id = quoted[0].id
        try:
            parts = parts_of(context.account.connection, text, markdown=True)
        except TrilogueError as error:
            raise ToolError(f"Nothing was sent. {error.message}") from None
        return Draft(request_id, self.session, text, parts, quoted_id, markdown=True)
