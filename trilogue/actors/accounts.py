"""The set of running accounts: starts and stops them, and tells how each stands."""

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator

import attrs
import trio

from trilogue.domain import health
from trilogue.domain.access import is_internal
from trilogue.domain.accounts import AccountRecord, Authorization, ListenerStatus
from trilogue.domain.errors import StoreUnavailable, TrilogueError
from trilogue.domain.scopes import ScopeName
from trilogue.domain.simulations import is_simulated
from trilogue.domain.views import AccountStatus
from trilogue.storage import scopes, setups
from trilogue.storage.credentials import Credentials
from trilogue.storage.writes.setup import account_edits
from trilogue.supervision import Backoff, Restart, RestartPolicy, Supervisor, open_supervisor
from trilogue.transports import Connection, Transport
from trilogue.transports.capabilities import UsesServer, traits_of
from trilogue.transports.receive_only import ReceiveOnly
from trilogue.transports.registry import TransportRegistry, read_options

from .account_actor import AccountActor
from .context import Services
from .inbound.listener import Listener
from .stand_ins import StandIns

KEEP_TRYING = RestartPolicy(Restart.TRANSIENT, budget=None, backoff=Backoff(0.1, 10))
_LAUNCH_WAIT = 1.0


class Accounts:
    def __init__(
        self,
        services: Services,
        transports: TransportRegistry,
        credentials: Credentials,
        offline: bool = False,
    ) -> None:
        """If `offline`, only internal accounts run."""
        self.transports, self.offline = transports, offline
        self.changing = trio.Lock()
        """Held while an account is added or stopped, or its credentials change."""
        self._services, self._credentials = services, credentials
        self._actors: dict[str, AccountActor] = {}
        self._heard_back: defaultdict[str, trio.Event] = defaultdict(trio.Event)
        self._launches: dict[str, trio.Event] = {}
        self._leases = Counter[str]()
        self._supervisor: Supervisor | None = None
        self._draining = False
        self._stand_ins = StandIns(services.store)

    def get(self, name: str) -> AccountActor | None:
        return self._actors.get(name)

    def connection(self, name: str) -> Connection | None:
        return self._actors[name].connection if name in self._actors else None

    def actors(self) -> list[AccountActor]:
        return list(self._actors.values())

    def listener_status(self, record: AccountRecord) -> ListenerStatus:
        if actor := self._actors.get(record.name):
            return actor.listener.status
        if self.offline:
            return ListenerStatus("stopped", "offline")
        if self._transport(record) is None:
            return ListenerStatus("stopped", "no-transport")
        if record.authorization.reason:
            return ListenerStatus("failed", record.authorization.reason)
        fault = self._services.store.fault
        return ListenerStatus("reconnecting", fault) if fault else ListenerStatus("starting")

    async def status(self, record: AccountRecord) -> AccountStatus:
        oldest = await self._services.store.scan(scopes.oldest_triggers, record.name)
        return self._status(record, oldest.get(record.name))

    async def statuses(self, account: str | None = None) -> list[AccountStatus]:
        """Of every real account, or only of this one."""
        store = self._services.store
        oldest = await store.scan(scopes.oldest_triggers, account)
        records = (each for each in store.read(setups.accounts) if account in (None, each.name))
        return [self._status(record, oldest.get(record.name)) for record in records]

    def _status(self, record: AccountRecord, oldest: float | None) -> AccountStatus:
        traits = traits_of(self.connection(record.name))
        return AccountStatus(
            **attrs.asdict(record, recurse=False),
            listener=self.listener_status(record),
            oldest_waiting_age=None if oldest is None else self._services.world.now() - oldest,
            has_webhook=traits.hook is not None,
            reply_window=traits.reply_window,
        )

    async def problems(self) -> list[str]:
        if fault := self._services.store.fault:
            return [StoreUnavailable(fault).message]
        try:
            statuses, now = await self.statuses(), self._services.world.now()
        except StoreUnavailable as error:
            return [error.message]
        return [problem for status in statuses for problem in health.problems(status, now)]

    async def run(self) -> None:
        """Run every account until the store fails. A restart then rebuilds them from their rows."""
        await self._services.store.recover()
        try:
            async with open_supervisor("accounts") as self._supervisor:
                for name in self._services.store.read(setups.names_to_run):
                    self.start(name)
                await self._services.store.wait_for_failure()
        finally:
            self._supervisor = None

    def start(self, name: str) -> None:
        """Start an account, unless it is running or all of them are about to be restarted."""
        if self._supervisor and name not in self._supervisor:
            with contextlib.suppress(RuntimeError):  # The supervisor is shutting down.
                self._supervisor.start(
                    name, functools.partial(self._run_account, name), KEEP_TRYING
                )

    async def launch(self, name: str) -> None:
        """Start an account, and wait until it has its actor, or is known to get none."""
        self.start(name)
        if self._supervisor and name not in self._actors:
            with trio.move_on_after(_LAUNCH_WAIT, shield=True):
                await self._launches.setdefault(name, trio.Event()).wait()

    async def stop(self, name: str) -> None:
        """Cancel an account's actors, and wait for their end."""
        if self._supervisor:
            await self._supervisor.stop(name)

    @contextlib.asynccontextmanager
    async def stopped(self, name: str) -> AsyncIterator[None]:
        """Stop an account for a block, and then start it from whatever the store says."""
        async with self.changing:
            try:
                with trio.CancelScope(shield=True):
                    await self.stop(name)
                yield
            finally:
                await self.launch(name)

    async def restart(self, platform: str) -> None:
        """Start a platform's accounts afresh, on whatever transport it now has."""
        for record in self._services.store.read(setups.accounts):
            if record.platform == platform:
                await self.restart_one(record.name)

    async def restart_one(self, name: str) -> None:
        async with self.stopped(name):
            pass

    async def wait_for_contact(self) -> None:
        """Wait until every account has heard from its platform, for good or ill."""
        for record in self._services.store.read(setups.accounts):
            await self._heard_back[record.name].wait()

    async def wait_for(self, name: str) -> None:
        """The same for one account that has just been started."""
        await self._heard_back[name].wait()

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

    def on_hold(self, name: ScopeName) -> None:
        if actor := self._actors.get(name[0]):
            actor.notice_hold(name)

    def _transport(self, record: AccountRecord) -> Transport | None:
        with contextlib.suppress(TrilogueError):  # It was added under a transport now gone.
            return self.transports.get(record.platform)
        return None

    async def _connect(self, record: AccountRecord) -> Connection | None:
        if is_simulated(record.name):
            return self._stand_ins.connect(record, self._transport) if record.can_send else None
        if self.offline and not is_internal(record.name):
            return None
        transport = self._transport(record)
        if record.receive_only and getattr(transport, "needs_credentials", True):
            return ReceiveOnly()
        if transport is None:
            return None
        given = None if record.declared else self._credentials.get(record.name) or {}
        try:
            options = read_options(transport, record.options, self._services.secrets, given)
        except TrilogueError as error:
            verdict = Authorization("required", f"Reauthorize it. {error.message}")
            await self._services.store.write(account_edits.record_check, record.name, verdict)
            return None
        connection = transport.connect(options)
        if isinstance(connection, UsesServer):
            connection.use_server(self._services.servers.link(record.name))
        return connection

    async def _run_account(self, name: str) -> None:
        services = self._services
        heard_back = trio.Event() if is_internal(name) else self._heard_back[name]
        setup = None if self._draining else services.store.read(setups.load, name)
        connection = await self._connect(setup.account) if setup else None
        if name in self._launches:
            self._launches.pop(name).set()
        if setup is None or connection is None:
            heard_back.set()
            return
        listener = Listener(services, name, connection, heard_back)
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
