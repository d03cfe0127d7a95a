"""What actors share: with the whole runtime, with their account, and within one scope."""

import attrs

from trilogue.agents.roster import Roster
from trilogue.domain.accounts import Setup
from trilogue.domain.messages import Chat
from trilogue.domain.scopes import Scope
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import Limits, World
from trilogue.storage.store import Store
from trilogue.supervision import Timers
from trilogue.transports import Connection

from .holds import Holds
from .outcomes import Outcomes
from .policies import Policies


@attrs.frozen(kw_only=True)
class Services:
    store: Store
    world: World
    limits: Limits
    secrets: Secrets
    roster: Roster
    policies: Policies
    holds: Holds
    outcomes: Outcomes


@attrs.define
class AccountContext:
    connection: Connection
    timers: Timers[int]
    """When each scope, by id, next needs its actor."""
    setup: Setup
    """As last committed."""
    draining: bool = False


@attrs.define
class ScopeContext:
    services: Services
    account: AccountContext
    scope: Scope
    """As last committed. It is brought up to date before the writer wakes anyone."""

    @property
    def chat(self) -> Chat:
        scope, platform = self.scope, self.account.setup.account.platform
        return Chat(platform, scope.account, scope.kind, scope.conversation, scope.thread)

    @property
    def held(self) -> bool:
        return self.scope.name in self.services.holds
