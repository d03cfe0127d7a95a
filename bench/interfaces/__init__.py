"""Each feature through each interface that offers it, at a usual size and at ten times that.

The runtime shares its process with the HTTP, websocket and MCP clients, so a figure holds the work
of both ends.
"""

import re
import statistics
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from time import perf_counter
from typing import Any

import trio

from ..report import print_cells, verdict
from ..runner import Failed
from . import console, flows, operations, programs
from .case import Timer
from .gaps import RULES, SCALE, gaps
from .shop import Shop, open_shop
from .ways import Cli, open_ways

CASES = [*flows.CASES, *operations.CASES, *programs.CASES]
_WAYS = ("Python", "HTTP", "websocket", "MCP", "CLI", "CLI --json", "console")
_BUDGET = 0.2
"""Seconds. A figure is taken no more often once this much is spent on it."""
_PATIENCE = 120


async def measure(folder: Path, runs: int, only: str = "") -> dict[str, Any]:
    if not (cases := [case for case in CASES if re.search(only, case.title)]):
        raise Failed(f"No row matches {only!r}.")
    async with AsyncExitStack() as stack:
        sides: list[tuple[Shop, dict[str, Any]]] = []
        for scale in 1, SCALE:
            print(f"Filling a store at {scale} times the usual size", file=sys.stderr)
            shop = await stack.enter_async_context(open_shop(folder / str(scale), scale))
            sides.append((shop, await stack.enter_async_context(open_ways(shop))))
        await sides[0][1]["CLI"].call("account_list", {})  # It writes any bytecode that is missing.
        if not console.chromium():
            print("The console is left out: `chromium` is not on the PATH.", file=sys.stderr)
        elif any("console" in case.timers for case in cases):
            browser = await stack.enter_async_context(console.open_browser([s for s, _ in sides]))
            for _, ways in sides:
                ways["console"] = browser
        times: dict[str, Any] = {}
        for case in cases:
            times[case.title] = {
                way: [await _ms(timer, shop, ways[way], case.usual, runs) for shop, ways in sides]
                for way, timer in case.timers.items()
                if way in sides[0][1]
            }
            cells = (f"{way} {_pair(pair)}" for way, pair in times[case.title].items())
            print(f"{case.title}: {', '.join(cells)}", file=sys.stderr)
    found = list(gaps(times, {case.title: case.grows for case in cases}))
    return {"benchmark": "interfaces", "times": times, "gaps": found, "goal_met": not found}


async def _ms(timer: Timer, shop: Shop, way: Any, usual: int, runs: int) -> float:
    times, deadline = [], perf_counter() + _BUDGET
    # Of three, the median is neither a first call's imports nor a full garbage collection.
    fewest = 1 if isinstance(way, Cli | console.Browser) else 3
    with trio.fail_after(_PATIENCE):
        while len(times) < runs and (len(times) < fewest or perf_counter() < deadline):
            times.append(await timer(shop, way, usual * shop.scale))
            if isinstance(way, console.Browser):
                await way.leave()
    return 1000 * statistics.median(times)


def _pair(times: Sequence[float]) -> str:
    return " / ".join(f"{ms:,.0f}" if ms >= 9.5 else f"{ms:.2g}" for ms in times)


def show(summary: dict[str, Any]) -> None:
    marked = {(name, way) for name, way, _ in summary["gaps"]}

    def cell(name: str, way: str) -> str:
        text = _pair(summary["times"][name].get(way, ()))
        return f"**{text}**" if (name, way) in marked else text

    found = [f"- {name}: {way}, {kind}" for name, way, kind in summary["gaps"]]
    outcome = verdict(f"Gaps: {len(found)}", "none", summary["goal_met"])
    print_cells(
        f"Interfaces: ms at the size named / at {SCALE} times that",
        _WAYS,
        {name: [cell(name, way) for way in _WAYS] for name in summary["times"]},
        "\n".join([RULES, outcome, "", *found]).strip(),
    )
