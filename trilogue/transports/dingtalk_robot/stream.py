"""Stream mode: DingTalk pushes each message once, over a websocket."""

import contextlib
import json
import time
from typing import NoReturn
from urllib.parse import urlencode

import trio

from trilogue.domain.messages import Page
from trilogue.supervision import open_plain_nursery
from trilogue.transports.loose import Loose
from trilogue.transports.polling import stand_watch
from trilogue.transports.protocol import Inbox, TransportError
from trilogue.transports.sockets import Socket, open_socket

from .api import Api
from .callbacks import translate

_MESSAGES = "/v1.0/im/bot/messages/get"
_LINGER = 15  # DingTalk closes a socket about 10 s after giving notice.
SHORTEST_LIFE = 1
"""Seconds between sockets, so that one notice after another cannot make us spin."""


async def follow_stream(api: Api, inbox: Inbox) -> NoReturn:
    """Raise when a socket breaks. One that is given notice is replaced without a gap."""
    async with open_plain_nursery() as nursery:
        while True:
            opened_at = trio.current_time()
            await nursery.start(_serve_socket, api, inbox)
            await trio.sleep_until(opened_at + SHORTEST_LIFE)


async def _serve_socket(api: Api, inbox: Inbox, task_status: trio.TaskStatus[None]) -> None:
    """Counts as started once it is given notice, and then takes what is still on its way."""
    grant = await api.open_stream(_MESSAGES)
    url = f"{grant['endpoint'].text}?{urlencode({'ticket': grant['ticket'].text})}"
    async with open_socket(url, hosts=api.hosts) as socket:
        async with open_plain_nursery() as nursery:
            nursery.start_soon(stand_watch, inbox, None)  # The socket itself notices silence.
            await _serve_until_notice(socket, inbox)
            nursery.cancel_scope.cancel()
        task_status.started()
        with trio.move_on_after(_LINGER), contextlib.suppress(TransportError):
            await _serve_until_notice(socket, inbox)


async def _serve_until_notice(socket: Socket, inbox: Inbox) -> None:
    while True:
        frame = await socket.receive()
        match frame["headers"]["topic"].text:
            case "disconnect":
                return
            case "ping":
                await socket.send(_ack(frame, 200, {"opaque": _data(frame)["opaque"].id}))
            case topic if topic == _MESSAGES:
                await inbox.store(Page(translate(_data(frame), time.time())))
                await socket.send(_ack(frame, 200, {"response": None}))
            case _:
                await socket.send(_ack(frame, 404, {}))


def _data(frame: Loose) -> Loose:
    return Loose.read(frame["data"].text)


def _ack(frame: Loose, code: int, data: object) -> object:
    headers = {"messageId": frame["headers"]["messageId"].id, "contentType": "application/json"}
    message = "OK" if code == 200 else "Unknown topic"
    return {"code": code, "headers": headers, "message": message, "data": json.dumps(data)}
