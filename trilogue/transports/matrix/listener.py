"""Follows `/sync`. A room that cannot be read at once falls behind, and catches up on its own."""

import contextlib
import json

import attrs
import structlog
import trio

from trilogue.domain.accounts import Plan
from trilogue.domain.messages import Alert, Incoming, Page
from trilogue.transports.protocol import Inbox, TransportError

from .homeserver import Homeserver
from .invitations import Invitations, is_wanted
from .rooms import Room
from .syncs import NOTHING, Sync, Update, request_sync
from .timelines import Timelines

PATIENCE = 5.0
"""Seconds for which one room may hold up the feed."""
FIRST_DELAY = 1.0
_LONGEST_DELAY = 300
_FAILURES_BEFORE_SALVAGE = 2
_SIDE_SYNCS_AT_ONCE = 4
_MESSAGES_PER_PAGE = 500

_log = structlog.get_logger("trilogue")


@attrs.define
class _Lag:
    since: str | None
    """The sync token up to which the room has been stored."""
    news: trio.Event = attrs.Factory(trio.Event)
    """Set when the feed passes over more of the room."""


class Listener:
    """One run of listening. All that it knows, it learns from the cursor and the homeserver.

    The cursor is the feed's sync token. A second line holds that of each room which is behind.
    """

    def __init__(
        self, homeserver: Homeserver, me: str, plan: Plan, inbox: Inbox, nursery: trio.Nursery
    ) -> None:
        self._homeserver = homeserver
        self._me = me
        self._plan = plan
        self._inbox = inbox
        self._nursery = nursery
        self._invitations = Invitations(homeserver, nursery)
        self._timelines = Timelines(homeserver, me, plan)
        self._since: str | None = None
        self._behind: dict[str, _Lag] = {}
        self._side_syncs = trio.CapacityLimiter(_SIDE_SYNCS_AT_ONCE)
        self._storing = trio.Lock()  # A page is refused if the cursor moves while it is stored.

    async def resume(self) -> None:
        if (cursor := self._inbox.cursor()) is None:
            return
        # A sync from the cursor repeats neither `m.direct` nor open invitations.
        no_events = {"timeline": NOTHING, "state": NOTHING}
        sync = await request_sync(self._homeserver, None, only=no_events)
        self._timelines.direct = sync.direct or set()
        self._accept_invitations(sync)
        self._since, _, behind = cursor.partition("\n")
        for room, since in json.loads(behind or "{}").items():
            self._fall_behind(room, since)

    async def poll(self, wait: int) -> bool:
        sync = await request_sync(self._homeserver, self._since, wait)
        if (direct := sync.direct) is not None:
            self._timelines.direct = direct
        messages: list[Incoming] = []
        alerts: list[Alert] = []
        for update in sync.updates:
            page = await self._read_briefly(update)
            messages += page.messages
            alerts += page.alerts
            if len(messages) > _MESSAGES_PER_PAGE:
                await self._store(Page(messages))
                messages = []
        behind = {room: lag.since for room, lag in self._behind.items()}
        cursor = f"{sync.next}\n{json.dumps(behind)}" if behind else sync.next
        await self._store(Page(messages, cursor, alerts=alerts))
        self._since = sync.next
        # Only now, so that a stored cursor lies before the join, and no restart can miss it.
        self._accept_invitations(sync)
        return sync.next != sync.since

    async def _read_briefly(self, update: Update) -> Page:
        if lag := self._behind.get(update.room):
            lag.news.set()
            return Page()
        # If the fault is the whole account's, the next sync meets it too.
        with trio.move_on_after(PATIENCE), contextlib.suppress(TransportError):
            return await self._timelines.read(update)
        self._fall_behind(update.room, update.since)
        return Page()

    def _fall_behind(self, room: str, since: str | None) -> None:
        self._behind[room] = _Lag(since)
        self._nursery.start_soon(self._catch_up, room, self._behind[room])

    async def _catch_up(self, room: str, lag: _Lag) -> None:
        failures, delay = 0, FIRST_DELAY
        while True:
            lag.news = trio.Event()
            try:
                await self._read_alone(room, lag, salvage=failures >= _FAILURES_BEFORE_SALVAGE)
            except TransportError as fault:
                failures += 1
                _log.info("a Matrix room is behind", room=room, reason=str(fault))
                await trio.sleep(min(fault.retry_after or FIRST_DELAY, _LONGEST_DELAY))
                with trio.move_on_after(delay - FIRST_DELAY):
                    await lag.news.wait()
                delay = min(2 * delay, _LONGEST_DELAY)
                continue
            if not lag.news.is_set():
                del self._behind[room]
                return

    async def _read_alone(self, room: str, lag: _Lag, *, salvage: bool) -> None:
        """With `salvage`, the latest messages no longer wait for those that are missing."""
        async with self._side_syncs:
            sync = await request_sync(self._homeserver, lag.since, only={"rooms": [room]})
        for update in (update for update in sync.updates if update.room == room):
            try:
                page = await self._timelines.read(update)
            except TransportError:
                if salvage:
                    await self._store(self._timelines.salvage(update))
                raise
            await self._store(page)
        lag.since = sync.next

    async def _store(self, page: Page) -> None:
        """Store it in pieces, with the cursor in the last."""
        rest = page.messages
        async with self._storing:
            while len(rest) > _MESSAGES_PER_PAGE:
                await self._inbox.store(Page(rest[:_MESSAGES_PER_PAGE]))
                rest = rest[_MESSAGES_PER_PAGE:]
            await self._inbox.store(attrs.evolve(page, messages=rest))

    def _accept_invitations(self, sync: Sync) -> None:
        for room_id, state in sync.invitations.items():
            room = Room(room_id, self._me)
            room.apply(state)
            if is_wanted(room, self._plan):
                self._invitations.accept(room)
