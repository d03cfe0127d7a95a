"""The tools of one caller, for the length of one request."""

from collections.abc import Mapping
from typing import Any

import attrs
import msgspec

from trilogue.agents.tools import Tool, ToolError
from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, StoreUnavailable, TrilogueError, suggest
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.schemas import Schema
from trilogue.domain.shapes import build

from ..errors import log_crash
from ..served import Served
from . import catalog, results
from .catalog import SEARCH, described


@attrs.frozen
class Toolbox:
    runtime: Served
    caller: Caller
    deferred: bool | None
    """What the mount's URL asks for."""

    async def listed(self) -> list[Schema]:
        shown, _ = await self._shown_and_hidden()
        return shown

    async def call(self, name: str, arguments: Mapping[str, Any]) -> results.Result:
        try:
            return await self._run(name, arguments)
        except StoreUnavailable as error:
            return results.failure(error.code, f"{error.message} The call may have taken effect.")
        except TrilogueError as error:
            return results.failure(error.code, error.message)
        except ToolError as error:
            return results.failure(Code.TOOL_FAILED, str(error))
        except Exception as error:
            log_crash(error)
            problem = "The call failed unexpectedly. The log tells where."
            return results.failure(Code.INTERNAL, problem)

    async def _run(self, name: str, arguments: Mapping[str, Any]) -> results.Result:
        if self._is_admitted(name):
            return results.reply(await self.runtime.call(name, arguments, caller=self.caller))
        if name == SEARCH:
            request = build(catalog.ToolSearch, arguments)
            _, hidden = await self._shown_and_hidden()
            return results.reply(catalog.search(hidden, request))
        if tool := self._lent().get(name) or (await self._granted()).get(name):
            context = self.runtime.gateway.context(self.caller.session or "")
            return results.result(await tool.run(msgspec.json.encode(arguments).decode(), context))
        if name in OPERATIONS:
            OPERATIONS[name].check(self.caller)
        advice = suggest(name, await self._callable())
        raise TrilogueError(Code.OPERATION_NOT_FOUND, f"There is no tool {name[:100]!r}. {advice}")

    async def _shown_and_hidden(self) -> tuple[list[Schema], list[Schema]]:
        tools, session = await self._callable(), self.caller.session
        gateway = self.runtime.gateway
        spawn = gateway.spawn_of(session) if session else None
        always_on = catalog.always_on(spawn, self.deferred, gateway.deferred_tools)
        if always_on is None:
            return list(tools.values()), []
        # A messenger's few tools, like a conversation's own, are all that the caller came for.
        kept = tools if self.caller.role == "messenger" else {*always_on, *self._lent()}
        shown = [tool for name, tool in tools.items() if name in kept]
        hidden = [tool for name, tool in tools.items() if name not in kept]
        return [*shown, described(SEARCH)], hidden

    async def _callable(self) -> dict[str, Schema]:
        tools = {name: described(name) for name in OPERATIONS if self._is_admitted(name)}
        for name, tool in {**await self._granted(), **self._lent()}.items():
            if name not in tools and name != SEARCH:
                tools[name] = catalog.description(name, tool.spec.description, tool.spec.parameters)
        return tools

    def _is_admitted(self, name: str) -> bool:
        return name in OPERATIONS and OPERATIONS[name].admits(self.caller)

    async def _granted(self) -> Mapping[str, Tool]:
        session = self.caller.session
        tools = await self.runtime.gateway.tools(session) if session else ()
        return {tool.spec.name: tool for tool in tools}

    def _lent(self) -> Mapping[str, Tool]:
        lent = self.runtime.gateway.lent.get(self.caller.session or "", {})
        return {name: tool for name, tool in lent.items() if not self._is_admitted(name)}
