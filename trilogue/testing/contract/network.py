"""The loopback network between the runtime and a fake."""

import contextlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from starlette.types import ASGIApp

from trilogue.transports.http import HttpClient

from .server import serve
from .wire import Link, Wire, wired

T = TypeVar("T")


class Network:
    """Whatever is started through it ends with the check, after the runtime."""

    def __init__(self, stack: contextlib.AsyncExitStack, folder: Path, webhook_url: str) -> None:
        self.folder = folder
        """An empty folder for the fake's own files."""
        self.webhook_url = webhook_url
        """Where the runtime takes the account's pushes."""
        self.wires: list[Wire] = []
        self._stack = stack

    async def serve(self, app: ASGIApp) -> str:
        """Serve HTTP and websockets behind a relay. Returns the URL to give to the account."""
        return await self.relay(await self.enter(serve(app)))

    async def relay(self, url: str) -> str:
        """Put a relay in front of a server that is already running on loopback."""
        self.wires.append(wire := await self.enter(wired(url)))
        return wire.url

    async def enter(self, context: contextlib.AbstractAsyncContextManager[T]) -> T:
        """Stay in an `async with` block until the check ends. Call it only from `start`."""
        return await self._stack.enter_async_context(context)

    async def push(self, payload: Any, sign: Callable[[bytes], Mapping[str, str]]) -> int:
        """Post bytes, or any other value as JSON, to the webhook. Returns the status."""
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        headers = {"content-type": "application/json", **sign(body)}
        async with contextlib.aclosing(HttpClient()) as http:
            response = await http.request("POST", self.webhook_url, content=body, headers=headers)
        return response.status

    def links(self, carrying: bytes = b"") -> set[Link]:
        """The connections made so far whose requests hold these bytes."""
        return {link for wire in self.wires for link in wire.links if carrying in link.requests}

    def cut(self) -> None:
        for wire in self._relays():
            wire.cut()

    def silence(self) -> None:
        for wire in self._relays():
            wire.silence()

    def lose_answer_to(self, data: bytes) -> None:
        for wire in self._relays():
            wire.lose_answer_to = data

    def _relays(self) -> list[Wire]:
        if not self.wires:
            raise NotImplementedError("With no relay, write `drop`, `hang` and `lose_answer`")
        return self.wires
