"""The actor of one imported server: keeps a connection to it, and knows its tools."""

import importlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import urlsplit

import msgspec
import structlog
import trio

from trilogue.domain.imports import ImportedTool, ServerAccess, ServerStatus, ToolReply
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.supervision import Mailbox, run_blocking
from trilogue.transports.imported import NotCalled, Unanswered
from trilogue.transports.protocol import Authorize, TransportError

if TYPE_CHECKING:
    from trilogue.transports.imported.client import Client

T = TypeVar("T")

_log = structlog.get_logger("trilogue")

FIRST_CONTACT = 10.0
"""Seconds from its first start during which callers wait for it. After that, none ever does."""
MOST_CALLS = 200
_CLIENT = "trilogue.transports.imported.client"
_CHECK_EVERY = 60.0
_CHECK_TIME = 30.0
_CHECK_GAP = 1.0


class Server:
    """Each run is supervised: it raises to be started again."""

    def __init__(
        self, alias: str, access: ServerAccess, declared: bool, secrets: Secrets, world: World
    ) -> None:
        self.alias, self.access, self.declared = alias, access, declared
        self.tools: tuple[ImportedTool, ...] = ()
        """As last listed. It is kept while the server is down, so that prompts stay the same."""
        self._secrets, self._world = secrets, world
        self._client: Client | None = None
        self._state: Literal["starting", "running", "reconnecting"] = "starting"
        self._reason: str | None = None
        self._heard_back = trio.Event()
        self._awaited_until = trio.current_time() + FIRST_CONTACT
        self._doubts: Mailbox[None] = Mailbox(1)
        self._calls = 0

    def status(self) -> ServerStatus:
        url, command = self.access.url, self.access.command
        return ServerStatus(
            alias=self.alias,
            transport="http" if url else "stdio",
            target=urlsplit(url).netloc if url else os.path.basename(command[0]),
            declared=self.declared,
            state=self._state,
            reason=self._reason,
            tools=len(self.tools),
        )

    async def wait_for_contact(self) -> None:
        if not self._heard_back.is_set():
            with trio.move_on_at(self._awaited_until):
                await self._heard_back.wait()

    async def run(self) -> None:
        # The SDK takes over half a second to load, which the event loop cannot spare.
        await run_blocking(self._world.threads, importlib.import_module, _CLIENT)
        from trilogue.transports.imported.client import open_client

        try:
            async with open_client(self.access, self._world.environ, self._doubt) as client:
                try:
                    await self._keep_checking(client)
                finally:
                    self._client = None
        except TransportError as error:
            self._show("reconnecting", str(error))
            raise

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        meta: Mapping[str, Any] | None = None,
        authorize: Authorize | None = None,
    ) -> ToolReply:
        """Raises `NotCalled` or `Unanswered`."""
        await self.wait_for_contact()
        if self._client is None:
            raise NotCalled(
                f"The server {self.alias!r} is down: {self._reason or 'It is starting'}"
            )
        if self._calls >= MOST_CALLS:
            raise NotCalled(f"{MOST_CALLS} calls wait for the server {self.alias!r} already")
        self._calls += 1
        try:
            reply = await self._client.call(tool, arguments, meta, authorize)
        except (NotCalled, Unanswered, trio.Cancelled):
            self._doubt()
            raise
        finally:
            self._calls -= 1
        return self._redacted(reply, ToolReply)

    async def _keep_checking(self, client: "Client") -> None:
        """Listing the tools is also the check of health that every version of MCP has."""
        while True:
            with trio.move_on_after(_CHECK_TIME) as checking:
                listed = await client.tools(self.alias)
            if checking.cancelled_caught:
                raise TransportError("It has stopped answering")
            if (tools := self._redacted(listed, tuple[ImportedTool, ...])) != self.tools:
                self.tools = tools
            self._client = client
            self._show("running", None)
            await trio.sleep(_CHECK_GAP)
            await self._wait_for_doubt()

    async def _wait_for_doubt(self) -> None:
        while True:
            with trio.move_on_after(_CHECK_EVERY):
                return await self._doubts.receive()
            if not self._calls:  # One that does a call at a time may be busy, and not hung.
                return None

    def _doubt(self) -> None:
        self._doubts.offer(None)

    def _redacted(self, value: T, shape: type[T]) -> T:
        text = msgspec.json.encode(value).decode()
        safe = self._secrets.redact(text)
        try:
            return value if safe == text else msgspec.json.decode(safe, type=shape)
        except msgspec.DecodeError:  # The secret was a number, say.
            raise Unanswered("Its answer held a secret") from None

    def _show(self, state: Literal["running", "reconnecting"], reason: str | None) -> None:
        if (state, reason) != (self._state, self._reason):
            log, cause = (_log.warning, {"reason": reason}) if reason else (_log.info, {})
            log(f"imported server {state}", server=self.alias, **cause)
        self._state, self._reason = state, reason
        self._heard_back.set()
