"""What actors share: with the whole runtime, with their account, and within one scope."""

from collections.abc import Callable
from pathlib import Path

import attrs
import trio

from trilogue.agents.roster import Roster
from trilogue.domain.accounts import Setup
from trilogue.domain.errors import StoreUnavailable
from trilogue.domain.messages import Chat
from trilogue.domain.scopes import Scope, ScopeName
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import Limits, World
from trilogue.domain.simulations import chat_of
from trilogue.domain.spawning import SessionSettings
from trilogue.domain.triggers import admission_due, is_due
from trilogue.storage import chat_ids
from trilogue.storage.credentials import Credentials
from trilogue.storage.store import Store
from trilogue.supervision import Timers
from trilogue.transports import Connection, Traits

from .events.feed import Feed
from .files import Files
from .holds import Holds
from .imported.servers import Servers
from .outcomes import Outcomes
from .policies import Policies
from .seats import Room, Seats
from .sessions.gateway import Gateway
from .tracing import Tracer
from .typist import Typist


@attrs.frozen(kw_only=True)
class Services:
    store: Store
    world: World
    limits: Limits
    secrets: Secrets
    roster: Roster
    credentials: Credentials
    data_dir: Path
    policies: Policies
    holds: Holds
    outcomes: Outcomes
    feed: Feed
    files: Files
    gateway: Gateway
    servers: Servers
    session_settings: SessionSettings
    tracer: Tracer | None


@attrs.define
class AccountContext:
    connection: Connection
    traits: Traits
    timers: Timers[int]
    """When each scope, by id, next needs its actor."""
    setup: Setup
    """As last committed."""
    send_slots: trio.Semaphore | None
    typist: Typist | None
    seats: Seats
    draining: bool = False

    def room_of(self, scope: Scope) -> Room:
        route = self.setup.route_for(scope.kind, scope.conversation)
        return self.seats.room(route.preset if route else None)


@attrs.define
class ScopeContext:
    services: Services
    account: AccountContext
    scope: Scope
    """As last committed. It is brought up to date before the writer wakes anyone."""
    crash: Callable[[Exception], None]
    """Fails the scope's actor from outside its tasks."""
    room: Room

    def takes_input(self, key: str) -> bool:
        """Whether a turn should start now, in the generation with this key."""
        scope, setup = self.scope, self.account.setup
        if not (scope.prompts or is_due(admission_due(scope, setup), self.services.world.now())):
            return False
        return setup.generation_for(scope.kind, scope.conversation) == key and not self.must_wait

    @property
    def must_wait(self) -> bool:
        """Whether no turn may start, whatever is due. An operator's prompt jumps the line."""
        is_in_line = self.scope.id in self.room.line and not self.scope.prompts
        return is_in_line or self.held or self.account.draining

    @property
    def chat(self) -> Chat:
        return chat_of(self.scope, self.account.setup.account)

    @property
    def held(self) -> bool:
        return not self.services.holds.is_empty and self.held_as() is not None

    def held_as(self) -> ScopeName | None:
        services, scope = self.services, self.scope
        try:
            return services.store.read(chat_ids.held_as, self.account.setup, scope, services.holds)
        except StoreUnavailable:  # This is asked where nothing may raise, as in the writer.
            return scope.name if scope.name in services.holds else None
