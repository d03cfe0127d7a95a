"""Trilogue against a baseline that does less, each driven from another process."""

import contextlib
import gc
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import trio

from trilogue.stress.turns import Figures

from .report import print_table, verdict
from .runner import ROOT, Failed

Side = Callable[[Path], Awaitable[Figures]]

_GOAL = 0.7
_PATIENCE = 300
_OPEN_FILES = 8192


class Outside:
    """The parent's end of `outside.wire.report`."""

    def __init__(self, process: trio.Process) -> None:
        self._process = process

    async def hear(self) -> Any:
        line = b""
        while not line.endswith(b"\n"):
            if not (more := await self._process.stdout.receive_some()):
                raise Failed("The other process has failed.")
            line += more
        return json.loads(line)

    async def time(self, count: int) -> Figures:
        """Have it do its work, which is `count` requests or turns."""
        gc.collect()
        cpu = time.process_time()
        await self._process.stdin.send_all(b"\n")
        if "wrong" in (theirs := await self.hear()):
            raise Failed(theirs["wrong"])
        return {
            "per_s": count / theirs["seconds"],
            "cpu_ms": 1000 * (time.process_time() - cpu) / count,
            "outside_cpu_ms": 1000 * theirs["cpu"] / count,
        }


@contextlib.asynccontextmanager
async def outside(module: str, *arguments: int) -> AsyncIterator[Outside]:
    command = [sys.executable, "-m", f"bench.outside.{module}", *map(str, arguments)]
    pipe = subprocess.PIPE
    process = await trio.lowlevel.open_process(command, stdin=pipe, stdout=pipe, cwd=ROOT)
    async with process.stdin, process.stdout:
        try:
            with trio.fail_after(_PATIENCE):
                yield Outside(process)
        finally:
            process.kill()
            with trio.CancelScope(shield=True):
                await process.wait()


async def compare(folder: Path, ours: Side, baseline: Side, runs: int) -> dict[str, Any]:
    """Runs alternate, each on a new data folder. The first of each side only warms up."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(_OPEN_FILES, most)), most))
    rounds = [[await side(folder / str(n)) for side in (ours, baseline)] for n in range(runs + 1)]
    mine, theirs = (
        {key: statistics.median(run[key] for run in side) for key in side[0]}
        for side in zip(*rounds[1:], strict=True)
    )
    ratio = mine["per_s"] / theirs["per_s"]
    return {
        "trilogue": mine,
        "baseline": theirs,
        "ratio": ratio,
        "cpu_ratio": theirs["cpu_ms"] / mine["cpu_ms"],
        "goal_met": ratio >= _GOAL,
    }


def show(title: str, baseline: str, summary: dict[str, Any]) -> None:
    finding = "Trilogue reaches {ratio:.0%} of that rate ({cpu_ratio:.0%} by CPU time)"
    print_table(
        title.format_map(summary),
        ["per second", "CPU ms each", "CPU ms each, outside"],
        {"Trilogue": summary["trilogue"], baseline: summary["baseline"]},
        verdict(finding.format_map(summary), f"at least {_GOAL:.0%}", summary["goal_met"]),
    )
