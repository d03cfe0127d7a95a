"""A session's own headless browser: an MCP server, with a profile in a temporary folder."""

import functools
import importlib
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import attrs
import trio

from trilogue.domain.entries import TurnEnd
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.imports import ImportedTool, ServerAccess
from trilogue.transports.imported import NotCalled, Unanswered
from trilogue.transports.processes import SCRATCH, open_scratch
from trilogue.transports.protocol import TransportError

from .model import ToolSpec
from .protocol import Agent, OutOfTime, TurnPort
from .slots import Loss, Slot, Slots
from .tools import Tool, ToolContext, ToolError, parse_object

if TYPE_CHECKING:
    from trilogue.transports.imported.client import Client

BROWSER = "browser"
INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "TMPDIR", "SHELL", "USER")
"""All that a session's program gets of our environment."""

_FLAGS = (
    "--headless",
    "--viewport=1440x900",
    "--no-usage-statistics",
    "--no-performance-crux",
    "--chromeArg=--disable-component-update",
)
_VARIABLES = {
    "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1",
    "CHROME_DEVTOOLS_MCP_NO_CONFIG_DISCOVERY": "1",
}
_CLIENT = "trilogue.transports.imported.client"
_LONGEST_CALL = 3600  # The preset's own limit applies.


def browser_server(program: Sequence[str], scratch: str) -> tuple[list[str], dict[str, str]]:
    """Its command and its variables."""
    return [*program, *_FLAGS, f"--userDataDir={scratch}/profile"], {SCRATCH: scratch, **_VARIABLES}


@attrs.frozen
class Surfer:
    """Stands in for the built-in agent, whose tools then differ from session to session."""

    equip: Callable[[Sequence[Tool]], Agent]


@attrs.define
class BrowserSession:
    """The built-in agent of one session. It owns the browser, which lives across turns."""

    _surfer: Surfer
    _program: Sequence[str]
    _slots: Slots
    _limit: int
    _nursery: trio.Nursery
    remembers: bool = True
    is_calling: bool = False
    _agent: Agent | None = None
    _life: trio.CancelScope = attrs.Factory(trio.CancelScope)

    @property
    def is_busy(self) -> bool:
        return self._agent is not None

    async def run_turn(self, turn: TurnPort) -> TurnEnd:
        self.is_calling = True
        try:
            with turn.until_deadline():
                if self._agent is None:
                    await self._nursery.start(self._keep)
            if self._agent is None:
                raise OutOfTime
            return await self._agent.run_turn(turn)
        finally:
            self.is_calling = False
            self._slots.review()

    async def _keep(self, task_status: trio.TaskStatus[None]) -> None:
        module = await trio.to_thread.run_sync(importlib.import_module, _CLIENT)  # That is slow.
        life, has_started = trio.CancelScope(), False
        self._life = life
        try:
            with life:
                async with (
                    self._slots.holding(Slot(self._limit, self._loss, self._end)),
                    open_scratch() as scratch,
                    module.open_client(self._access(scratch), os.environ, lambda: None) as client,
                ):
                    tools = [self._tool(client, each) for each in await client.tools(BROWSER)]
                    self._agent, has_started = self._surfer.equip(tools), True
                    task_status.started()
                    try:
                        await trio.sleep_forever()
                    finally:  # Closing takes a while, and no turn may use it meanwhile.
                        if self._life is life:  # Or the next one has begun.
                            self._agent = None
        except TransportError as error:
            if not has_started:
                problem = f"The browser cannot run: {error}. See sessions.browser_command."
                raise TrilogueError(Code.CONFIG_INVALID, problem) from None

    def _access(self, scratch: str) -> ServerAccess:
        command, variables = browser_server(self._program, scratch)
        return ServerAccess(
            command=tuple(command),
            cwd=scratch,
            env=variables | {"HOME": scratch},
            inherit_env=INHERITED,
            timeout=_LONGEST_CALL,
        )

    def _loss(self) -> Loss:
        return Loss.WORK if self.is_calling or self._agent is None else Loss.STATE

    def _end(self) -> None:
        self._agent = None
        self._life.cancel()

    def _tool(self, client: "Client", tool: ImportedTool) -> Tool:
        spec = ToolSpec(tool.model_name, tool.description, {"properties": {}} | tool.inputSchema)
        return Tool(spec, functools.partial(self._call, client, tool.name))

    async def _call(self, client: "Client", name: str, arguments: str, _: ToolContext) -> str:
        try:
            reply = await client.call(name, parse_object(arguments), None, None)
        except (NotCalled, Unanswered) as error:
            self._end()
            problem = f"The browser failed: {error}. Your next turn gets a new one."
            raise ToolError(problem) from None
        if reply.isError:
            raise ToolError(reply.text)
        return reply.text
