"""Runs an ASGI app on a port of its own."""

import logging
import os
import socket
from collections.abc import Awaitable, Callable
from typing import Any, cast

import hypercorn
import hypercorn.trio
import structlog
import trio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trilogue.domain.errors import first_cause

from .events import MAX_INPUT
from .origins import origin_of
from .streaming import STOPPING

log = structlog.get_logger(__name__)

_GRACE = 1.0  # For requests under way at shutdown. What they began is the runtime's to drain.
_LINGER = 2.0
_RESTART_DELAY = 0.1
_PING_INTERVAL = 20.0
_DEAD_AFTER_MS = 60_000


def bind(host: str, port: int) -> socket.socket:
    """Take the port. Connections wait in its backlog until `serve` runs."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Hypercorn pings and never waits for the pong. With this an unacknowledged ping, or any
        # other write, ends the connection in a minute and not in a quarter of an hour.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _DEAD_AFTER_MS)
    return listener


def url_of(listener: socket.socket) -> str:
    """Where a client on this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    return origin_of("http", {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)


async def serve(
    app: ASGIApp, listener: socket.socket, *, until: Callable[[], Awaitable[None]]
) -> None:
    config = hypercorn.Config()
    config.errorlog = logging.getLogger("hypercorn.error")
    config.graceful_timeout = _GRACE
    config.include_server_header = False
    config.backlog = socket.SOMAXCONN  # After a restart every subscriber comes back at once.
    config.websocket_ping_interval = _PING_INTERVAL
    config.websocket_max_message_size = MAX_INPUT
    stopping, lingering = trio.Event(), _lingering(app)

    async def stop() -> None:
        await until()
        stopping.set()

    async def served(scope: Scope, receive: Receive, send: Send) -> None:
        await lingering({**scope, STOPPING: stopping}, receive, send)

    while True:
        config.bind = [f"fd://{os.dup(listener.fileno())}"]
        try:
            await hypercorn.trio.serve(cast(Any, served), config, shutdown_trigger=stop)
        except* Exception as errors:
            # Hypercorn lets a fault in one connection end the server. Chats must not end with it.
            log.error("API server restarted", error=type(first_cause(errors)).__name__)
            await trio.sleep(_RESTART_DELAY)
        else:
            return


def _lingering(app: ASGIApp) -> ASGIApp:
    """After an early refusal, discard the rest of the request for a moment before finishing.

    A client that is still writing would otherwise see a broken pipe in place of the answer.
    """

    async def linger(scope: Scope, receive: Receive, send: Send) -> None:
        unread = True

        async def noting_the_end() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def holding_the_end(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with trio.move_on_after(_LINGER):
                    while unread:
                        await noting_the_end()
                message = {"type": "http.response.body"}
            await send(message)

        await app(scope, noting_the_end, holding_the_end)

    return linger
