"""The change feed as a websocket."""

import contextlib
from collections import Counter
from typing import Any

import attrs
import msgspec
import structlog
import trio
from starlette.datastructures import QueryParams
from starlette.websockets import WebSocket

from trilogue.domain.access import Caller
from trilogue.domain.events import SubscriberDropped, Subscription
from trilogue.domain.shapes import build

from .served import Frames, Served
from .streaming import abandonable, counted, first, on_expiry, on_stop

log = structlog.get_logger(__name__)

MAX_STREAMS = 2000
"""Open at once, for each caller."""
MAX_INPUT = 4096

_BURST = 64
_CLOSE_PATIENCE = 10.0  # For a peer that is behind to read as far as the reason.
_MAX_REASON = 123  # The protocol's limit, in bytes.


@attrs.frozen
class _Close:
    code: int
    reason: str


_GONE = _Close(1000, "")
_STOPPING = _Close(1001, "The server is stopping.")
_TOO_BIG = _Close(1009, f"This stream ignores input, and allows {MAX_INPUT} bytes of it at once.")
_CRASHED = _Close(1011, "The stream failed unexpectedly. The log tells where.")
_EXPIRED = _Close(4401, "The sign-in has expired.")


class EventStreams:
    def __init__(self, runtime: Served) -> None:
        self._runtime = runtime
        self._open: Counter[Caller] = Counter()

    async def serve(self, socket: WebSocket) -> None:
        caller, subscription = socket.user, _subscription(socket.query_params)
        with counted(self._open, caller, MAX_STREAMS):
            async with self._runtime.subscribe(subscription, caller=caller) as frames:
                await socket.accept()
                close = await _relay(frames, socket)
            if close is not _GONE:
                await _close(socket, close)


def _subscription(query: QueryParams) -> Subscription:
    keys: dict[str, Any] = {key: value for key, value in query.items() if key != "ticket"}
    if "types" in keys:
        keys["types"] = keys["types"].split(",")
    if "after" in keys:
        with contextlib.suppress(msgspec.ValidationError):  # `build` words the refusal.
            keys["after"] = msgspec.convert(keys["after"], int, strict=False)
    return build(Subscription, keys)


async def _relay(frames: Frames, socket: WebSocket) -> _Close:
    """Send frames until there is a reason to stop."""

    async def dropped() -> _Close:
        drop = await frames.dropped()
        log.info("subscriber dropped", caller=socket.user.name, reason=drop.message)
        return _Close(4401 if drop.revoked else 4000, drop.message)

    async def send_frames() -> _Close:
        with contextlib.suppress(SubscriberDropped):
            while True:
                for _ in range(_BURST):
                    await socket.send_text(msgspec.json.encode(await frames.take()).decode())
                await trio.lowlevel.checkpoint()  # A write is one too, until the peer has gone.
        return await trio.sleep_forever()

    return await first(
        lambda: abandonable(send_frames),
        lambda: _ignore_input(socket),
        dropped,
        lambda: on_expiry(socket, _EXPIRED),
        lambda: on_stop(socket, _STOPPING),
        crashed=_CRASHED,
    )


async def _ignore_input(socket: WebSocket) -> _Close:
    while (message := await socket.receive())["type"] == "websocket.receive":
        if len(message.get("text") or message.get("bytes") or "") > MAX_INPUT:
            return _TOO_BIG
    return _GONE


async def _close(socket: WebSocket, close: _Close) -> None:
    async def say_why() -> _Close:
        reason = close.reason.encode()[:_MAX_REASON].decode(errors="ignore")
        await socket.close(close.code, reason)
        return await trio.sleep_forever()

    async def hear_goodbye() -> _Close:
        # Hanging up on unread input would reset the connection, and lose the reason.
        while await _ignore_input(socket) is not _GONE:
            pass
        return _GONE

    with trio.move_on_after(_CLOSE_PATIENCE):
        await first(lambda: abandonable(say_why), hear_goodbye, crashed=_CRASHED)
