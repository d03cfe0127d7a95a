"""`/sessions/<id>/stream`: one session's log, as server-sent events."""

import contextlib
import functools
from collections import Counter
from typing import Literal

import attrs
import msgspec
import trio
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from trilogue.domain.access import HOST, Caller
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.events import SubscriberDropped, Subscription
from trilogue.domain.free_sessions import SESSIONS, SessionOutput
from trilogue.supervision import Mailbox

from .gate import Gate
from .served import Frames, Served
from .streaming import abandonable, counted, first, on_expiry, on_stop, until_disconnected

MAX_STREAMS = 2000
"""Open at once, for each caller."""

_PAGE = 50
_BEYOND_THE_LOG = 2**53
_KEEPALIVE = 15.0  # Proxies close a connection that stays silent.
_END_PATIENCE = 10.0
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store, no-transform"),
    (b"x-accel-buffering", b"no"),
]


@attrs.frozen
class StreamEnd:
    reason: Literal["killed", "unauthorized", "stopping", "failed"]


_KILLED = StreamEnd("killed")
_UNAUTHORIZED = StreamEnd("unauthorized")
_STOPPING = StreamEnd("stopping")
_FAILED = StreamEnd("failed")


class SessionStreams:
    def __init__(self, runtime: Served, gate: Gate) -> None:
        self._runtime, self._gate = runtime, gate
        self._open: Counter[Caller] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        caller, session = request.user, request.path_params["session"]
        stream = _Stream(self._runtime, self._gate, request, send, session, _start(request))
        await stream.standing()
        # The feed only rings. It drops a token's subscribers by name when that is revoked, and a
        # session's token ends with the session, so that one is watched too.
        listener, feeds = Caller(caller.name, "read-only"), []
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(counted(self._open, caller, MAX_STREAMS))
            for watched in {session, caller.session or session}:
                wanted = Subscription(account=SESSIONS, conversation=watched)
                feed = self._runtime.subscribe(wanted, caller=listener)
                feeds.append(await stack.enter_async_context(feed))
            await stream.serve(feeds)


@attrs.define
class _Stream:
    """The log is read from the store, so a slow reader holds no queue and misses nothing."""

    _runtime: Served
    _gate: Gate
    _request: Request
    _send: Send
    _session: str
    _next: int
    _bell: Mailbox[None] = attrs.field(factory=lambda: Mailbox(1))

    async def standing(self) -> SessionOutput:
        """How the session stands, if the caller may still read it."""
        caller = self._gate.recheck(self._request.auth)
        arguments = {"sessionId": self._session, "after": _BEYOND_THE_LOG}
        output: SessionOutput = await self._runtime.call("agent_output", arguments, caller=caller)
        return output

    async def serve(self, feeds: list[Frames]) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        if self._request.method == "HEAD":
            await self._write(b"", is_last=True)
            return
        end: StreamEnd | None = await first(
            lambda: abandonable(self._follow),
            lambda: until_disconnected(self._request.receive),
            lambda: on_expiry(self._request, _UNAUTHORIZED),
            lambda: on_stop(self._request, _STOPPING),
            *(functools.partial(self._ring, frames) for frames in feeds),
            crashed=_FAILED,
        )
        if end is not None:
            with trio.move_on_after(_END_PATIENCE):
                await abandonable(lambda: self._write(_event(b"end", end), is_last=True))

    async def _ring(self, frames: Frames) -> StreamEnd:
        with contextlib.suppress(SubscriberDropped):
            async for _ in frames:
                self._bell.offer(None)
        return _UNAUTHORIZED if (await frames.dropped()).revoked else _FAILED

    async def _follow(self) -> StreamEnd:
        await self._write(b": open\n\n")
        try:
            while True:
                standing = await self.standing()
                if self._next < standing.position:
                    await self._write_entries(min(standing.position, self._next + _PAGE))
                elif standing.status == "killed":
                    return _KILLED
                else:
                    await self._wait()
        except TrilogueError as error:
            return _UNAUTHORIZED if error.code is Code.UNAUTHORIZED else _FAILED

    async def _write_entries(self, until: int) -> None:
        arguments = {"session": self._session, "cursor": str(until), "limit": until - self._next}
        entries = (await self._runtime.call("session_log", arguments, caller=HOST)).items
        self._next = until
        await self._write(b"".join(b"id: %d\n" % e.position + _event(b"entry", e) for e in entries))

    async def _wait(self) -> None:
        with trio.move_on_after(_KEEPALIVE) as silence:
            await self._bell.receive()
        if silence.cancelled_caught:
            await self._write(b": waiting\n\n")

    async def _write(self, body: bytes, *, is_last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": body, "more_body": not is_last})


def _start(request: Request) -> int:
    if not (seen := request.headers.get("last-event-id")):
        return 0
    if not (seen.isascii() and seen.isdecimal() and len(seen) <= len(str(_BEYOND_THE_LOG))):
        raise TrilogueError(Code.INVALID, "Last-Event-ID must be the id of an entry.")
    return int(seen) + 1


def _event(name: bytes, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name, msgspec.json.encode(data))
