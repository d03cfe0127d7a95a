"""The scope actor: decides what one conversation does next, and has child tasks do it.

It rebuilds itself from its rows, so a restart, a crash and waking from idleness are all alike.
"""

import trio

from trilogue.domain.routes import RouteRecord
from trilogue.domain.scopes import GenerationRecord, Scope, generation_key
from trilogue.domain.triggers import admission_due, is_due, is_stranded, sending_due
from trilogue.domain.turns import OpenTurn
from trilogue.storage import replies, scopes, sessions
from trilogue.storage.writes import handling, sending
from trilogue.supervision import Mailbox

from .context import AccountContext, ScopeContext, Services
from .courier import Courier
from .generation import Generation


class ScopeActor:
    __slots__ = ("_bell", "_context", "_courier", "_latest", "_nursery", "_resting", "_running")

    _nursery: trio.Nursery

    def __init__(self, services: Services, account: AccountContext, scope_id: int) -> None:
        self._context = ScopeContext(services, account, services.store.read(scopes.get, scope_id))
        self._courier = Courier(self._context, self.wake)
        self._bell = Mailbox[None](1)
        self._resting = False
        self._latest: Generation | None = None
        self._running: list[Generation] = []

    @property
    def idle(self) -> bool:
        return self._resting and not (self._bell or self._running or self._courier.busy)

    def notice(self, scope: Scope) -> None:
        """Hear of a commit. This runs in the writer, so a pause bites before its caller resumes."""
        self._context.scope = scope
        self.wake()

    def wake(self) -> None:
        self._courier.recheck()
        if self._context.scope.has_work:
            self._bell.offer(None)

    async def run(self) -> None:
        async with trio.open_nursery() as self._nursery:
            self._courier.nursery = self._nursery
            await self._recover()
            while True:
                await self._advance()
                self._resting = True
                await self._bell.receive()
                self._resting = False

    async def _recover(self) -> None:
        store, scope_id = self._context.services.store, self._context.scope.id
        if store.read(replies.dispatching, scope_id):
            await store.write(sending.rescue, scope_id)
        for turn in store.read(sessions.open_turns, scope_id):
            self._start_turn(self._stored_generation(turn.session), turn)

    async def _advance(self) -> None:
        context = self._context
        services, account = context.services, context.account
        if context.scope.pause_is_over(services.world.now()) or is_stranded(
            context.scope, account.setup
        ):
            await services.store.write(handling.tidy, context.scope.id)
        scope, held, now = context.scope, context.held, services.world.now()
        send_at, admit_at = sending_due(scope, held), admission_due(scope, account.setup)
        if is_due(send_at, now) and not self._courier.busy:
            self._courier.start()
        if (scope.prompts or is_due(admit_at, now)) and not (held or account.draining):
            self._offer_turn()
        later = [at for at in (send_at, admit_at) if at and at > now]
        if scope.paused_until:
            later.append(scope.paused_until)
        if later:
            account.timers.set(scope.id, min(later))

    def _offer_turn(self) -> None:
        """Start a turn, unless the session is in one: it will take the input as a steer."""
        scope, setup = self._context.scope, self._context.account.setup
        route = setup.route_for(scope.kind, scope.conversation)
        if route is None:
            return
        key = generation_key(route, setup)
        if any(generation.record.key == key for generation in self._running):
            return
        if scope.session and scope.generation == key:
            self._start_turn(self._stored_generation(scope.session), None)
        else:
            self._start_turn(self._new_generation(route, key), None)

    def _stored_generation(self, session: str) -> Generation:
        if self._latest and self._latest.record.session == session:
            return self._latest
        record = self._context.services.store.read(sessions.generation, session)
        assert record is not None
        return Generation(self._context, self._courier, record)

    def _new_generation(self, route: RouteRecord, key: str) -> Generation:
        record = GenerationRecord(
            session=self._context.services.world.new_id("sess"),
            scope=self._context.scope.id,
            key=key,
            route=route.id,
            workspace=route.workspace,
            preset=route.preset,
            controller=route.controller,
        )
        return Generation(self._context, self._courier, record)

    def _start_turn(self, generation: Generation, resumed: OpenTurn | None) -> None:
        self._latest = generation
        self._running.append(generation)
        self._nursery.start_soon(
            self._run_turn, generation, resumed, name=generation.record.session
        )

    async def _run_turn(self, generation: Generation, resumed: OpenTurn | None) -> None:
        await generation.run_turn(resumed)
        self._running.remove(generation)
        self.wake()  # Input that landed as the turn was ending gets a turn of its own.
