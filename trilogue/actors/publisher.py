"""Tells each part of the runtime what a commit changed. This runs in the writer: it never waits."""

from collections import defaultdict
from collections.abc import Callable

import structlog

from trilogue.domain import changes
from trilogue.domain.access import is_internal
from trilogue.domain.events import TOKEN_REVOKED
from trilogue.domain.scopes import Scope
from trilogue.domain.simulations import is_simulated

from .accounts import Accounts
from .context import Services
from .expiries import Expiries

_log = structlog.get_logger("trilogue")


class Publisher:
    on_simulation: Callable[[changes.SimulationChanged], None]

    def __init__(self, services: Services, accounts: Accounts) -> None:
        self.totals: defaultdict[tuple[str, str], float] = defaultdict(int)
        """Everything that writes have counted since the start, by account and name."""
        self.expiries = Expiries(services.store, services.world)
        self._services, self._accounts = services, accounts

    def on_scope(self, scope: Scope) -> None:
        # First, so that a wait for mail gets a message before a new turn can.
        self._services.outcomes.notice_scope(scope.id)
        if actor := self._accounts.get(scope.account):
            actor.notice_scope(scope)

    def on_commit(self, change: changes.Change) -> None:
        services = self._services
        if isinstance(change, changes.ReplyChanged):
            services.outcomes.notice(change.reply)
        elif isinstance(change, changes.Published):
            services.feed.publish(change)
        elif isinstance(change, changes.Untitled):
            if actor := self._accounts.get(change.scope.account):
                actor.notice_untitled(change.scope)
        elif isinstance(change, changes.Counted):
            for key, amount in change.counts.items():
                self.totals[key] += amount
        elif isinstance(change, changes.SetupChanged):
            if change.setup and (actor := self._accounts.get(change.account)):
                actor.notice_setup(change.setup)
            elif change.setup and is_internal(change.account):
                self._accounts.start(change.account)
        elif isinstance(change, changes.WorkspaceChanged):
            services.roster.use_workspace(change.name, change.record)
        elif isinstance(change, changes.NextExpiry):
            self.expiries.notice(change.account, change.due)
        elif isinstance(change, changes.SimulationChanged):
            self.on_simulation(change)
        elif isinstance(change, changes.TokenRevoked):
            services.feed.drop_all(TOKEN_REVOKED, holder=change.name)
        elif not is_simulated(change.scope.account):
            where = {"account": change.scope.account, "conversation": change.scope.conversation}
            _log.warning("flagged", flag=change.flag, **where)
