"""The watcher actors. Each polls one source of an imported server, one tick at a time."""

import functools

import attrs
import structlog
import trio

from trilogue.domain.errors import Code, StoreUnavailable, TrilogueError
from trilogue.domain.messages import Page
from trilogue.domain.scopes import Flag
from trilogue.domain.shapes import storable
from trilogue.domain.watchers import Watcher, WatcherRecord, inert_json
from trilogue.storage import setups, watchers
from trilogue.storage.transaction import Reader
from trilogue.storage.writes.transmitter import watching
from trilogue.supervision import Supervisor
from trilogue.transports.loose import parse
from trilogue.transports.protocol import TransportError

from ..accounts import KEEP_TRYING, Accounts
from ..context import Services
from .inflow import store_page

_log = structlog.get_logger("trilogue")


class Watchers:
    _supervisor: Supervisor

    def __init__(self, services: Services, accounts: Accounts) -> None:
        self._services, self._accounts = services, accounts
        self._actors: dict[str, _Actor] = {}

    def start(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        for record in self._services.store.read(watchers.running):
            self._launch(record)

    async def follow(self, watcher_id: str) -> None:
        """Start or stop a watcher, as its row says."""
        record = self._services.store.read(watchers.get, watcher_id)
        if not record.running:
            await self._supervisor.stop(watcher_id)
        elif watcher_id not in self._supervisor:
            self._accounts.start(record.alias)
            self._launch(record)

    async def stop(self) -> None:
        for watcher_id in list(self._actors):
            await self._supervisor.stop(watcher_id)

    def describe(self, db: Reader, record: WatcherRecord) -> Watcher:
        actor = self._actors.get(record.id)
        return Watcher(
            watcherId=record.id,
            alias=record.alias,
            source=record.source,
            adapter=record.adapter,
            label=record.label,
            mode=record.mode,
            pollIntervalMs=record.interval_ms,
            status="running" if record.running else "stopped",
            cursor=parse(setups.cursor(db, record.alias, record.stream) or "0"),
            lastPollAt=actor.polled_at if actor else None,
            lastFireAt=record.fired_at,
            spawned=record.spawned,
            waiting=watchers.count_queued(db, record),
            error=actor.error if actor and record.running else None,
        )

    def _launch(self, record: WatcherRecord) -> None:
        actor = self._actors[record.id] = _Actor(self._services, record)
        self._supervisor.start(record.id, actor.run, KEEP_TRYING)


class _Actor:
    def __init__(self, services: Services, record: WatcherRecord) -> None:
        self.polled_at: float | None = None
        self.error: str | None = None
        self._services, self._record = services, record
        self._stored: set[tuple[str, str]] = set()
        """What the last poll gave. The next gives some of it again, which needs no write."""

    async def run(self) -> None:
        while True:
            started, error = trio.current_time(), None
            for step in (self._poll, self._fire):  # Sessions start even while the server is down.
                try:
                    self._check_account()
                    await step()
                except StoreUnavailable:
                    raise
                except (TransportError, TrilogueError) as fault:
                    error = str(fault)
            if error and error != self.error:
                _log.warning("watcher failing", watcher=self._record.id, reason=error)
            self.error = error
            await trio.sleep_until(started + self._record.interval_ms / 1000)

    def _check_account(self) -> None:
        account = self._services.store.read(setups.get, self._record.alias).account
        if account.paused or not account.can_send:
            raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, "Its account is paused or disconnected.")

    async def _poll(self) -> None:
        from trilogue.transports.agentpush import feed

        record, store, now = self._record, self._services.store, self._services.world.now
        observed = store.read(setups.cursor, record.alias, record.stream)
        latest, server = parse(observed or "0"), self._services.servers.link(record.alias)
        reply = await server("poll_inbound", feed.poll_arguments(record.source, latest))
        events = {
            (event.message.conversation, event.message.id): event
            for event in feed.events_of(reply, record.source, now())
        }
        if fresh := {key: event for key, event in events.items() if key not in self._stored}:
            cursor = max(latest, *(event.timestamp or 0 for event in fresh.values()))
            arrivals, shown = [], {}
            for key, event in fresh.items():
                arrivals.append(
                    attrs.evolve(event.message, passive=not record.allows(event.contact))
                )
                shown[key] = storable(event.contact), inert_json(event.shown)
                await trio.lowlevel.checkpoint()
            page = Page(arrivals, str(cursor), record.stream)
            watch = functools.partial(watching.queue, record, shown)
            await store_page(store, record.alias, page, observed, record.mode, watch)
        self._stored, self.polled_at = set(events), now()

    async def _fire(self) -> None:
        record, services = self._record, self._services
        if not services.store.read(watchers.waiting_contacts, record, 1):
            return
        try:
            check_agent(services, record)
            await services.store.write(watching.fire, record.id)
        except StoreUnavailable:
            raise
        except TrilogueError as error:
            detail = f"Its watcher cannot start a session. {error.message}"
            await services.store.write(watching.flag_waiting, record, Flag.AGENT_FAILED, detail)
            raise


def check_agent(services: Services, record: WatcherRecord) -> None:
    """The settings may have changed since the watcher was started."""
    spawn = record.spawn
    services.roster.spawned(spawn)
    services.roster.check_exposure(spawn, record.allow_from)
