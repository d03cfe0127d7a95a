"""Fetches from history what was said while we were away: Slack keeps an event for minutes only.

The cursor is the last time at which we were listening, with nothing left to fetch.
"""

import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import NoReturn

import attrs
import structlog
import trio

from trilogue.domain.accounts import Plan
from trilogue.domain.messages import Alert, Incoming, Kind, Page
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Denied, Inbox, TransportError, Unauthorized

from .api import Api, Throttled, next_cursor
from .directory import ALL_TYPES, kind_of
from .events import seconds

_log = structlog.get_logger("trilogue")

_STREAM = "history"  # Its own, so that moving it cannot conflict with storing an event.
_TICK = 60
_OVERLAP = 120  # Covers the time that it takes to notice a dead socket, and a clock that is off.
_LONGEST_ABSENCE = 7 * 86400
_THREAD_AGE = 7 * 86400  # History lists a thread under its root's time, however new its replies.
_TOO_OLD = "Some missed messages are over 7 days old, and were not fetched. Read them in Slack."

Read = Callable[[Loose, str], Awaitable[Sequence[Incoming]]]


@attrs.define
class Recovery:
    api: Api
    read: Read
    plan: Plan
    inbox: Inbox
    _fetched: set[str] = attrs.field(init=False, factory=set)
    """The conversations that are up to date, while others are not yet."""

    async def run(self) -> NoReturn:
        """Call it once events are flowing, so that nothing falls between the two."""
        is_current = False
        while True:
            now, heard = time.time(), seconds(self.inbox.cursor(_STREAM) or "")
            since = max(heard - _OVERLAP, now - _LONGEST_ABSENCE)
            if is_current := is_current or not heard or await self._catch_up(heard, since):
                await self.inbox.store(Page(cursor=f"{now:.0f}", stream=_STREAM))
            dozed_at = time.time()
            await trio.sleep(_TICK)
            if time.time() - dozed_at > 2 * _TICK:  # The machine was asleep.
                is_current = False
                self._fetched.clear()

    async def _catch_up(self, heard: float, since: float) -> bool:
        """Tells whether nothing is left to fetch."""
        with _putting_off():
            query = {"types": ALL_TYPES, "exclude_archived": "true"}
            channels = await self._list("users.conversations", "channels", query)
            # Direct chats first: the rate limit can make the whole round take minutes.
            channels.sort(key=lambda each: kind_of(each) != "direct")
            kinds = {each["id"].text: kind_of(each) for each in channels}
            wanted = [channel for channel in kinds if self.plan.covers(kinds[channel], channel)]
            for channel in wanted:
                if channel not in self._fetched:
                    with _putting_off():
                        if heard < since:
                            await self._flag_gap(channel, kinds[channel], heard, since)
                        await self._fetch(channel, since)
            return self._fetched.issuperset(wanted)
        return False

    async def _flag_gap(self, channel: str, kind: Kind, start: float, end: float) -> None:
        span = {"channel": channel, "oldest": f"{start:.6f}", "latest": f"{end:.6f}"}
        if await self._list("conversations.history", "messages", span, pages=1):
            alert = Alert(conversation=channel, kind=kind, flag="history-gap", detail=_TOO_OLD)
            await self.inbox.store(Page(alerts=[alert]))

    async def _fetch(self, channel: str, since: float) -> None:
        missed = [m for m in await self._missed(channel, since) if not self._is_edit(m, channel)]
        rows = [row for message in missed for row in await self.read(message, channel)]
        await self.inbox.store(Page(rows))
        self._fetched.add(channel)

    def _is_edit(self, message: Loose, channel: str) -> bool:
        """Of a message that was heard. With a mention more or less, it would not be a repeat."""
        ts = message["ts"].text
        threads = ("", ts, message["thread_ts"].text) if message["edited"] else ()
        return any(self.inbox.holds(channel, thread, ts) for thread in threads)

    async def _missed(self, channel: str, since: float) -> list[Loose]:
        async def after(oldest: float, method: str, **thread: str) -> list[Loose]:
            query = {"channel": channel, "oldest": f"{oldest:.6f}", "include_all_metadata": "true"}
            return await self._list(method, "messages", query | thread)

        found = await after(since - _THREAD_AGE, "conversations.history")
        for root in [each for each in found if seconds(each["latest_reply"].text) > since]:
            found += await after(since, "conversations.replies", ts=root["ts"].text)
        by_id = {message["ts"].text: message for message in found}
        return [message for ts, message in by_id.items() if seconds(ts) > since]

    async def _list(
        self, method: str, field: str, query: Mapping[str, str], pages: float = math.inf
    ) -> list[Loose]:
        """Its pages, at the pace that Slack sets. What it will not show us is left out."""
        items: list[Loose] = []
        cursor = ""
        with contextlib.suppress(Denied):
            while pages > 0:
                try:
                    page = await self.api.read(method, **query, limit="200", cursor=cursor)
                except Throttled as limit:
                    await trio.sleep(limit.retry_after or _TICK)
                    continue
                items += page[field].elements
                pages -= 1
                if not (cursor := next_cursor(page)):
                    break
        return items


@contextlib.contextmanager
def _putting_off() -> Iterator[None]:
    """A fault must stop neither the other conversations, nor the messages that are arriving now."""
    try:
        yield
    except Unauthorized:
        raise
    except TransportError as fault:
        _log.warning("missed Slack messages are yet to be fetched", reason=str(fault))
