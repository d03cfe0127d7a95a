"""MCP tool calls, against an empty tool on the same SDK and server, and the size of the lists."""

import functools
from pathlib import Path
from typing import Any

import trio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp

import trilogue
from trilogue.api import server
from trilogue.stress.turns import Figures
from trilogue.stress.workload import check
from trilogue.supervision import open_plain_nursery
from trilogue.testing import MemoryTransport

from . import duel
from .outside.caller import CONNECTIONS, CONTACT, TOKEN
from .report import print_table, verdict

_MOST_DEFERRED = 0.2


async def measure(folder: Path, calls: int, runs: int) -> dict[str, Any]:
    summary: dict[str, Any] = {"benchmark": "tools", "calls": calls, "connections": CONNECTIONS}
    for kind, writes in ("read", False), ("write", True):
        sides = functools.partial(_ours, calls, writes), functools.partial(_empty, calls, writes)
        summary[kind] = await duel.compare(folder / kind, *sides, runs)
    _, (full, deferred) = await _against_trilogue(1, False, folder / "lists")
    share = deferred / full
    lists = {"full_bytes": full, "deferred_bytes": deferred, "share": share}
    return summary | {"lists": lists | {"goal_met": share <= _MOST_DEFERRED}}


async def _ours(calls: int, writes: bool, folder: Path) -> Figures:
    figures, _ = await _against_trilogue(calls, writes, folder)
    return figures


async def _against_trilogue(calls: int, writes: bool, folder: Path) -> tuple[Figures, list[int]]:
    accounts, transports = {"shop": trilogue.Account("memory")}, [MemoryTransport()]
    async with trilogue.open_runtime(folder, accounts=accounts, transports=transports) as runtime:
        await runtime.handling_set(paused=True, **CONTACT)  # It gives the read a row to find.
        measured = await _load(trilogue.asgi_app(runtime, token=TOKEN), calls, writes)
        if writes:
            paused = sum(runtime.is_blocked("shop", f"c{number}") for number in range(calls))
            check("The number of paused conversations", paused, calls)
    return measured


async def _empty(calls: int, writes: bool, folder: Path) -> Figures:
    """The SDK at its fastest: stateless, plain JSON, and no list or span behind a call."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[])

    async def call_tool(context: object, params: object) -> types.CallToolResult:
        return types.CallToolResult(content=[])

    sdk = Server(
        "empty",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: None,
    )
    sdk.middleware.clear()
    any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    app = sdk.streamable_http_app(
        json_response=True, stateless_http=True, transport_security=any_host
    )
    figures, _ = await _load(app, calls, writes)
    return figures


async def _load(app: ASGIApp, calls: int, writes: bool) -> tuple[Figures, list[int]]:
    done = trio.Event()
    with server.bind("127.0.0.1", 0) as listener:
        async with (
            open_plain_nursery() as nursery,
            duel.outside("caller", listener.getsockname()[1], calls, int(writes)) as caller,
        ):
            nursery.start_soon(functools.partial(server.serve, app, listener, until=done.wait))
            list_sizes = await caller.hear()
            figures = await caller.time(calls)
            done.set()
    return figures, list_sizes


def show(summary: dict[str, Any]) -> None:
    for kind in "read", "write":
        title = f"MCP tools: {{calls:,}} {kind}s over {{connections}} connections"
        duel.show(title, "an empty tool", summary | summary[kind])
    lists = summary["lists"]
    finding = f"The deferred list is {lists['share']:.0%} of the full one"
    print_table(
        "MCP tools: an admin's list",
        ["bytes"],
        {name: {"bytes": lists[f"{name}_bytes"]} for name in ("full", "deferred")},
        verdict(finding, f"at most {_MOST_DEFERRED:.0%}", lists["goal_met"]),
    )
