"""Socket Mode: events over a websocket that we open, so that no public address is needed."""

from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

from trilogue.supervision import open_plain_nursery
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Denied, TransportError, Unauthorized
from trilogue.transports.sockets import open_socket

from .api import Api
from .events import Bot, ends_access

_HELLO_TIME = 15
_SHORTEST_STAY = 1.0  # A server that sends us away at once must not make us spin.


async def listen(
    app: Api,
    bot: Bot,
    store: Callable[[Loose], Awaitable[None]],
    meanwhile: Callable[[], Awaitable[object]],
) -> NoReturn:
    """Acknowledge each envelope once `store` returns. `meanwhile` runs beside each connection."""
    while True:
        opened = trio.current_time()
        async with open_socket(await _address(app), hosts=app.hosts) as socket:
            frame = Loose()
            with trio.move_on_after(_HELLO_TIME):
                frame = await socket.receive()
            if not frame:
                raise TransportError("Slack's socket did not say hello")
            async with open_plain_nursery() as nursery:
                while frame["type"].text != "disconnect":
                    if frame["type"].text == "hello":
                        nursery.start_soon(meanwhile)
                    if frame["type"].text == "events_api":
                        await store(frame["payload"])
                    if envelope_id := frame["envelope_id"].text:
                        await socket.send({"envelope_id": envelope_id})
                    if ends_access(frame["payload"], bot):
                        raise Unauthorized("The Slack app was uninstalled, or its token revoked")
                    frame = await socket.receive()
                nursery.cancel_scope.cancel()
        if frame["reason"].text == "link_disabled":
            raise TransportError("Socket Mode is turned off in the Slack app's settings")
        await trio.sleep_until(opened + _SHORTEST_STAY)


async def _address(app: Api) -> str:
    """Each is good for one connection."""
    try:
        return (await app.read("apps.connections.open"))["url"].text
    except (Unauthorized, Denied):
        problem = "Slack rejects the app token, which needs the scope connections:write"
        raise Unauthorized(problem) from None
