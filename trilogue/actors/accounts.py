"""The set of running accounts: starts them, restarts them, and tells each what was committed."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Mapping

import structlog
import trio

from trilogue.domain.accounts import ListenerStatus
from trilogue.domain.changes import Change, ReplyChanged, ScopeChanged, SetupChanged
from trilogue.domain.scopes import ScopeName
from trilogue.storage import setups
from trilogue.supervision import Backoff, Restart, RestartPolicy, Supervisor, open_supervisor
from trilogue.transports.registry import TransportRegistry, read_options

from .account import AccountActor
from .context import Services
from .listener import Listener

_log = structlog.get_logger("trilogue")

KEEP_TRYING = RestartPolicy(Restart.TRANSIENT, budget=None, backoff=Backoff(0.1, 10))


class Accounts:
    def __init__(
        self, services: Services, transports: TransportRegistry, platforms: Mapping[str, str]
    ) -> None:
        self.transports = transports
        self._services = services
        self._platforms = platforms
        self._actors: dict[str, AccountActor] = {}
        self._heard_back = {name: trio.Event() for name in platforms}
        self._leases = Counter[str]()
        self._supervisor: Supervisor | None = None
        self._restarting = trio.Lock()
        self._draining = False

    def get(self, name: str) -> AccountActor | None:
        return self._actors.get(name)

    def listener_status(self, name: str) -> ListenerStatus:
        if actor := self._actors.get(name):
            return actor.listener.status
        if self.transports.get(self._platforms[name]) is None:
            return ListenerStatus("stopped", "no-transport")
        return ListenerStatus("reconnecting", self._services.store.fault or "It is restarting")

    async def run(self) -> None:
        """Run every account until the store fails. A restart then rebuilds them from their rows."""
        try:
            async with open_supervisor("accounts") as self._supervisor:
                for name in self._platforms:
                    self._start(name)
                await self._services.store.wait_for_failure()
        finally:
            self._supervisor = None

    async def restart(self, platform: str) -> None:
        """Stop a platform's accounts, and start them again on whatever transport it now has."""
        async with self._restarting:
            for name in [name for name, its in self._platforms.items() if its == platform]:
                if supervisor := self._supervisor:
                    await supervisor.stop(name)
                    if self._supervisor is supervisor:
                        self._start(name)

    async def wait_for_contact(self) -> None:
        """Wait until every account has heard from its platform, for good or ill."""
        for heard_back in self._heard_back.values():
            await heard_back.wait()

    async def drain(self) -> None:
        self._draining = True
        for actor in self._actors.values():
            actor.drain()
        # Polled, so that no turn pays for a signal that only a shutdown needs.
        while not all(actor.quiet for actor in self._actors.values()):  # noqa: ASYNC110
            await trio.sleep(0.005)

    @contextlib.contextmanager
    def leased(self, name: str) -> Iterator[None]:
        try:
            self._count_lease(name, +1)
            yield
        finally:
            self._count_lease(name, -1)

    def on_commit(self, change: Change) -> None:
        actor = self._actors.get(change.account)
        if isinstance(change, ScopeChanged):
            if actor:
                actor.notice_scope(change.scope)
        elif isinstance(change, ReplyChanged):
            self._services.outcomes.notice(change.reply)
        elif isinstance(change, SetupChanged):
            if actor and change.setup:
                actor.notice_setup(change.setup)
        else:
            where = {"account": change.account, "conversation": change.scope.conversation}
            _log.warning("flagged", flag=change.flag, **where)

    def on_hold(self, name: ScopeName) -> None:
        if actor := self._actors.get(name[0]):
            actor.notice_hold(name)

    def _start(self, name: str) -> None:
        assert self._supervisor is not None
        self._supervisor.start(name, functools.partial(self._run_account, name), KEEP_TRYING)

    async def _run_account(self, name: str) -> None:
        services = self._services
        transport = self.transports.get(self._platforms[name])
        setup = services.store.read(setups.load, name)
        if transport is None or setup is None or self._draining:
            return
        connection = transport.connect(
            read_options(transport, setup.account.options, services.secrets)
        )
        listener = Listener(services, name, connection, self._heard_back[name])
        actor = AccountActor(services, setup, connection, listener, lambda: self._leases[name] > 0)
        self._actors[name] = actor
        try:
            await actor.run()
        finally:
            del self._actors[name]
            with trio.move_on_after(1, shield=True):
                await connection.aclose()

    def _count_lease(self, name: str, change: int) -> None:
        self._leases[name] += change
        if actor := self._actors.get(name):
            actor.reconsider()
