"""Listens through `dws event consume`, which hands over each event once and cannot rewind."""

import time

import structlog
import trio

from trilogue.domain.accounts import Plan
from trilogue.domain.messages import Incoming, Page
from trilogue.supervision import open_plain_nursery
from trilogue.transports.loose import Loose
from trilogue.transports.polling import stand_watch
from trilogue.transports.processes import Child
from trilogue.transports.protocol import Inbox, TransportError

from .dws import Dws
from .events import KINDS, translate

_log = structlog.get_logger("trilogue")

_READY_TIMEOUT = 30.0
_PARTING_TIMEOUT = 8.0  # More than a child's grace, so that its last lines are read.


class Stream:
    """`unstored` has what was read and is not on disk. It outlives a run whose write failed."""

    def __init__(self, plan: Plan, inbox: Inbox, unstored: list[Incoming]) -> None:
        self._plan, self._inbox, self._unstored = plan, inbox, unstored

    async def run(self, dws: Dws) -> str:
        """Feed the inbox until `dws` ends, and say how it did."""
        async with dws.open("event consume", *KINDS, "--flatten", "--format=ndjson") as child:
            try:
                if not await _becomes_ready(child):
                    return "DINGTALK_STREAM_NOT_READY: dws ended before it had subscribed"
                await self._follow(child)
                return "DINGTALK_STREAM_EXITED: dws stopped listening"
            finally:
                await self._part(child)

    async def _follow(self, child: Child) -> None:
        async with open_plain_nursery() as nursery:
            nursery.start_soon(child.stderr.discard)
            nursery.start_soon(stand_watch, self._inbox, None)
            await self._store()
            async for lines in child.stdout:
                self._take(lines)
                await self._store()
            nursery.cancel_scope.cancel()

    async def _part(self, child: Child) -> None:
        """Stop `dws`, and store all that it had printed: nothing would deliver it again."""
        with trio.move_on_after(_PARTING_TIMEOUT, shield=True):
            async with open_plain_nursery() as nursery:
                nursery.start_soon(child.stop)
                nursery.start_soon(child.stderr.discard)
                async for lines in child.stdout:
                    self._take(lines)
                nursery.cancel_scope.cancel()
        with trio.move_on_after(_PARTING_TIMEOUT, shield=True):
            await self._store()

    def _take(self, lines: list[bytes]) -> None:
        for line in filter(bytes.strip, lines):
            message = translate(Loose.read(line), time.time())
            if message is None:
                _log.warning("skipped a line of dws", reason="DINGTALK_EVENT_INVALID")
            # The account is a person's own, so what nobody asked for stays private.
            elif self._plan.covers(message.kind, message.conversation, message.sender_id):
                self._unstored.append(message)

    async def _store(self) -> None:
        if self._unstored:
            await self._inbox.store(Page(tuple(self._unstored)))
            self._unstored.clear()


async def _becomes_ready(child: Child) -> bool:
    with trio.move_on_after(_READY_TIMEOUT):
        async for lines in child.stderr:
            if any(line.split()[:2] == [b"[event]", b"ready"] for line in lines):
                return True
        return False
    raise TransportError("DINGTALK_STREAM_READY_TIMEOUT: dws did not subscribe in time")
