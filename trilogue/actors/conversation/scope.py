"""The scope actor: decides what one conversation does next, and has child tasks do it.

It rebuilds itself from its rows, so a restart, a crash and waking from idleness are all alike.
"""

import trio

from trilogue.domain.scopes import GenerationRecord, Scope
from trilogue.domain.triggers import admission_due, is_due, is_stranded, sending_due
from trilogue.domain.turns import OpenTurn
from trilogue.storage import scopes, sessions
from trilogue.storage.writes import pauses
from trilogue.supervision import Mailbox

from ..context import AccountContext, ScopeContext, Services
from .courier import Courier
from .generation import Generation


class ScopeActor:
    __slots__ = (
        "_bell",
        "_context",
        "_courier",
        "_failure",
        "_generations",
        "_nursery",
        "_resting",
        "_sending",
    )

    _nursery: trio.Nursery

    def __init__(self, services: Services, account: AccountContext, scope_id: int) -> None:
        scope = services.store.read(scopes.read, scope_id)
        self._context = ScopeContext(services, account, scope, self._crash, account.room_of(scope))
        self._courier = Courier(self._context)
        self._bell: Mailbox[None] = Mailbox(1)
        self._generations: list[Generation] = []
        """The current one last. Any others are finishing a turn."""
        self._resting = self._sending = False
        self._failure: Exception | None = None
        self._context.room.sit(scope_id, self)

    @property
    def idle(self) -> bool:
        is_busy = self._bell or self._sending or not self._resting
        return not is_busy and all(generation.idle for generation in self._generations)

    def notice(self, scope: Scope) -> None:
        """Hear of a commit. This runs in the writer, so a pause bites before its caller resumes."""
        before, self._context.scope = self._context.scope, scope
        if scope.epoch != before.epoch:
            for generation in self._generations:
                generation.notice_epoch()
        self.wake()

    def wake(self) -> None:
        self._courier.recheck()
        scope = self._context.scope
        if scope.has_work:
            is_taken = self._generations and self._generations[-1].offer_input()
            if not is_taken or scope.queued or scope.paused_until:
                self._bell.offer(None)

    async def run(self) -> None:
        async with trio.open_nursery() as self._nursery:
            try:
                await self._recover()
                while True:
                    await self._advance()
                    self._resting = True
                    self._context.room.rest(self._context.scope.id)
                    await self._bell.receive()
                    self._resting = False
            finally:
                self._courier.abort()
                self._context.room.leave(self._context.scope.id, self)
        assert self._failure
        raise self._failure

    def _crash(self, error: Exception) -> None:
        """A write that nobody waited for has failed. Stop before anything is built on it."""
        self._failure = error
        self._nursery.cancel_scope.cancel()

    async def _recover(self) -> None:
        store, scope = self._context.services.store, self._context.scope
        if not (scope.session and store.read(sessions.open_turns, scope.id)):
            return
        await store.flush()  # The end of a turn may be in the queue.
        turns = store.read(sessions.open_turns, scope.id)
        for turn in sorted(turns, key=lambda turn: turn.session == scope.session):
            self._start_generation(self._stored(turn.session), turn)
        if turns and self._generations[-1].record.session != scope.session:
            self._generations[-1].retire()

    async def _advance(self) -> None:
        context = self._context
        services, account = context.services, context.account
        scope, now = context.scope, services.world.now()
        if scope.pause_is_over(now) or is_stranded(scope, account.setup):
            await services.store.write(pauses.tidy, scope.id)
            scope, now = context.scope, services.world.now()
        send_at, admit_at = sending_due(scope, context.held), admission_due(scope, account.setup)
        if is_due(send_at, now) and not (self._sending or self._courier.carrying):
            self._sending = True
            self._nursery.start_soon(self._empty_lane, name="courier")
        self._offer_input()
        later = [at for at in (send_at, admit_at) if at and at > now]
        if scope.paused_until:
            later.append(scope.paused_until)
        if later:
            account.timers.set(scope.id, min(later))

    async def _empty_lane(self) -> None:
        await self._courier.empty_lane()
        self._sending = False
        self._child_ended()

    def _child_ended(self) -> None:
        self.wake()
        self._context.room.rest(self._context.scope.id)

    def _offer_input(self) -> None:
        """Give the input that is due to the route's generation, which may first need starting."""
        scope, setup = self._context.scope, self._context.account.setup
        route = setup.route_for(scope.kind, scope.conversation)
        if route is None or not self._context.takes_input(key := setup.generation_of(route)):
            return
        if any(generation.record.key == key for generation in self._generations):
            self._generations[-1].offer_input()
        elif scope.session and scope.generation == key:
            self._start_generation(self._stored(scope.session), None)
        else:
            session = self._context.services.world.new_id("sess")
            record = GenerationRecord(
                session, scope.id, key, route.id, route.workspace, route.preset, route.controller
            )
            self._start_generation(record, None)

    def _stored(self, session: str) -> GenerationRecord:
        record = self._context.services.store.read(sessions.generation, session)
        assert record is not None
        return record

    def _start_generation(self, record: GenerationRecord, resumed: OpenTurn | None) -> None:
        for older in self._generations:
            older.retire()
        generation = Generation(self._context, self._courier, record)
        self._generations.append(generation)
        self._nursery.start_soon(self._host, generation, resumed, name=record.session)

    async def _host(self, generation: Generation, resumed: OpenTurn | None) -> None:
        await generation.run(resumed)
        self._generations.remove(generation)
        self._child_ended()
