"""The account actor: keeps one account's listener in step with its setup, and hosts its scopes."""

import contextlib
import functools
from collections.abc import Callable

import trio

from trilogue.domain.access import is_internal
from trilogue.domain.accounts import ListenerStatus, Plan, Setup, plan_for
from trilogue.domain.errors import StoreUnavailable
from trilogue.domain.messages import Kind
from trilogue.domain.scopes import Scope, ScopeName
from trilogue.domain.triggers import next_due
from trilogue.storage import chat_ids, contacts, scopes, sessions
from trilogue.storage.writes import sending, turn_ends
from trilogue.supervision import Crash, Mailbox, Registry, Supervisor, Timers, open_supervisor
from trilogue.transports import Connection
from trilogue.transports.capabilities import ShowsTyping, Titles, traits_of

from .context import AccountContext, Services
from .conversation.scope import ScopeActor
from .inbound.listener import RECONNECT, Listener
from .seats import Seats
from .titler import Titler
from .typist import Typist

_REVIEW_CHUNK = 500
_UNCHECKED_RETRY = 30.0


class AccountActor:
    def __init__(
        self,
        services: Services,
        setup: Setup,
        connection: Connection,
        listener: Listener,
        is_leased: Callable[[], bool],
    ) -> None:
        self.name = setup.account.name
        self.connection = connection
        self.listener = listener
        self._services, self._is_leased = services, is_leased
        self.seats = Seats(services.limits.max_live_conversations)
        self._timers = Timers(self._notice_due, services.world.now)
        slots = traits_of(connection).send_slots
        store, now = services.store, services.world.now
        self._titler = Titler(connection, store) if isinstance(connection, Titles) else None
        self._context = AccountContext(
            connection,
            traits_of(connection),
            self._timers,
            setup,
            trio.Semaphore(slots) if slots else None,
            Typist(connection, store, now) if isinstance(connection, ShowsTyping) else None,
            self.seats,
        )
        self._scopes = Registry(
            "scopes",
            functools.partial(ScopeActor, services, self._context),
            idle_after=services.limits.idle_after,
            on_crash=self._scope_crashed,
        )
        self._bell: Mailbox[None] = Mailbox(1)
        self._verified = is_internal(self.name)  # Those have no platform, and so no listener.
        self._following: Plan | None = None
        self._setup_waiters = trio.lowlevel.ParkingLot()

    @property
    def setup(self) -> Setup:
        return self._context.setup

    @property
    def quiet(self) -> bool:
        return all(actor.idle for actor in self._scopes.actors())

    @property
    def live_scopes(self) -> int:
        return len(self._scopes)

    async def run(self) -> None:
        store = self._services.store
        await store.flush()  # A predecessor's parting writes come first.
        for scope_id in store.read(sending.scopes_to_rescue, self.name):
            await store.write(sending.rescue, scope_id)
        async with open_supervisor(self.name) as children:
            # Until the credentials are checked they may be another identity's: nothing may run.
            while not self._verified:
                await self._seek_verification(children)
                await self._bell.receive()
            await children.stop("verifier")
            children.start("scopes", self._host_scopes)
            children.start("timers", self._timers.run)
            for name, courtesy in (("typing", self._context.typist), ("titles", self._titler)):
                if courtesy:
                    children.start(name, courtesy.run)
            while True:
                await self._follow_plan(children)
                await self._bell.receive()
                await self._review()

    def notice_setup(self, setup: Setup) -> None:
        self._context.setup = setup
        for actor in self._scopes.actors():
            actor.wake()
        self._setup_waiters.unpark_all()
        self.reconsider()

    async def setup_change(self) -> None:
        await self._setup_waiters.park()

    def notice_scope(self, scope: Scope) -> None:
        actor = self._scopes.get(scope.id)
        if actor is not None:
            self._scopes.summon(scope.id)  # It counts as use, which puts off retirement.
            actor.notice(scope)
        elif scope.has_work:
            self._schedule(scope)

    def notice_untitled(self, scope: Scope) -> None:
        if self._titler:
            self._titler.untitled.offer(scope)

    def notice_hold(self, name: ScopeName) -> None:
        read = self._services.store.read
        try:
            for conversation in read(chat_ids.named, self.setup, name[1]):
                for scope_id in read(scopes.ids_of_conversation, self.name, conversation):
                    self._wake_scope(scope_id)
        except StoreUnavailable:  # If this raised, the host would have no hold to clear.
            self.reconsider()

    async def refresh(self) -> None:
        await self.listener.refresh()
        self._note_verified()

    def reconsider(self) -> None:
        self._bell.offer(None)

    def release(self, scope_id: int) -> None:
        """An operator has acted on the scope, so lift its quarantine if it is in one."""
        self._scopes.release(scope_id)
        self._wake_scope(scope_id)

    def drain(self) -> None:
        """Stop listening and start no more turns. Those that are running go on."""
        self._context.draining = True
        self.reconsider()

    async def _seek_verification(self, children: Supervisor) -> None:
        if self._context.setup.account.connection == "disconnected":
            await children.stop("verifier")
            self.listener.show(ListenerStatus("stopped", "manual"))
        elif "verifier" not in children:
            self.listener.show(ListenerStatus("starting"))
            children.start("verifier", self._verify, RECONNECT)

    async def _verify(self) -> None:
        await self.listener.verify()
        while self.setup.account.authorization.state == "unchecked":
            self.listener.show(ListenerStatus("stopped", "authorization-required"))
            await trio.sleep(_UNCHECKED_RETRY)
            await self.listener.verify()
        self._note_verified()

    def _note_verified(self) -> None:
        self._verified = self.setup.account.authorization.state != "unchecked"
        self.reconsider()

    async def _follow_plan(self, children: Supervisor) -> None:
        if is_internal(self.name):
            return
        setup = self._context.setup
        plan = plan_for(setup, self._is_leased(), self._expects)
        wanted = "shutdown" if self._context.draining else plan
        if wanted == self._following and "listener" in children:
            return
        await children.stop("listener")
        if isinstance(wanted, Plan):
            self._following = wanted
            self.listener.show(ListenerStatus("starting"))
            listen = functools.partial(self.listener.listen, wanted, self.seats)
            children.start("listener", listen, RECONNECT)
        elif wanted == "authorization-required" and setup.account.authorization.reason:
            self.listener.show(ListenerStatus("failed", setup.account.authorization.reason))
        else:
            self.listener.show(ListenerStatus("stopped", wanted))

    def _expects(self, kind: Kind, conversation: str, sender: str) -> bool:
        services, setup = self._services, self.setup
        arguments = setup, kind, conversation, sender, services.world.now()
        return setup.attended and services.store.read(contacts.expects, *arguments)

    async def _host_scopes(self) -> None:
        async with trio.open_nursery() as nursery:
            await nursery.start(self._scopes.run)
            for scope_id in self._services.store.read(sessions.scopes_in_mid_turn, self.name):
                self._wake_scope(scope_id)
            await self._review()
            await self.seats.usher(self._seat, self._scopes.retire_if_idle)

    async def _review(self) -> None:
        """Give each scope that has work its actor, or a timer for when it will need one."""
        after = 0
        while batch := self._services.store.read(scopes.with_work, self.name, after, _REVIEW_CHUNK):
            for scope in batch:
                self._schedule(scope)
            after = batch[-1].id
            await trio.lowlevel.checkpoint()

    def _schedule(self, scope: Scope) -> None:
        due = next_due(scope, self._context.setup)
        if due is None:
            return
        if due > self._services.world.now():
            self._timers.set(scope.id, due)
            return
        room = self._context.room_of(scope)
        if scope.waiting and room.is_crowded and self._scopes.get(scope.id) is None:
            room.join(scope.id)
            if not (scope.queued or scope.prompts):  # Neither waits for a seat.
                return
        self._wake_scope(scope.id)

    def _notice_due(self, scope_id: int) -> None:
        with contextlib.suppress(StoreUnavailable):  # Its actor then retries the read.
            if self._scopes.get(scope_id) is None:
                self._schedule(self._services.store.read(scopes.read, scope_id))
                return
        self._wake_scope(scope_id)

    def _seat(self, scope_id: int) -> None:
        if not self._context.draining:
            self._wake_scope(scope_id)

    def _wake_scope(self, scope_id: int) -> None:
        if actor := self._scopes.summon(scope_id):
            actor.wake()

    def _scope_crashed(self, scope_id: int, crash: Crash) -> None:
        self._services.store.post(sending.rescue, scope_id)
        if crash.decision == "quarantine":
            detail = f"It kept crashing ({type(crash.error).__name__}). Resolve it to try again."
            self._services.store.post(turn_ends.quarantine, scope_id, detail)
