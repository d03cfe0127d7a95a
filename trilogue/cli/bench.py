"""`trilogue bench`: whole turns on this machine and one of its disks, under a rising load."""

import functools
import signal
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import trio

from trilogue.domain.errors import Code, TrilogueError, first_cause
from trilogue.stress.disk import sync_ms
from trilogue.stress.ours import Trilogue, open_trilogue
from trilogue.stress.turns import WARM_UP_CONVERSATIONS, WARM_UP_MESSAGES, Run, run_turns
from trilogue.stress.workload import Model, WrongResult
from trilogue.supervision import open_plain_nursery

from .plot import figure, show_histogram
from .tables import show_table
from .terminal import print_json, progress, say

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
_TICK = 0.1
_LONGEST_SILENCE = 120


async def run(folder: Path, loads: Sequence[int], messages: int, runs: int, as_json: bool) -> int:
    """Returns the exit status."""
    if not await trio.Path(folder).is_dir():
        raise TrilogueError(Code.INVALID, f"{folder} is not a folder.")
    status = 0
    # From before the data exists until it is gone, a signal only asks for an orderly end.
    with (
        trio.open_signal_receiver(*_STOP_SIGNALS) as signals,
        tempfile.TemporaryDirectory(prefix="trilogue-bench-", dir=folder) as scratch,
    ):
        async with open_plain_nursery() as nursery:

            async def stress() -> None:
                disk_ms = sync_ms(Path(scratch))
                results = await _measure(Path(scratch), sorted(set(loads)), messages, runs)
                summary = _summary(folder, disk_ms, messages, results)
                if as_json:
                    print_json(summary)
                else:
                    _show(summary, results)
                nursery.cancel_scope.cancel()

            nursery.start_soon(stress)
            status = 128 + await anext(signals)
            nursery.cancel_scope.cancel()
    return status


async def _measure(
    scratch: Path, loads: Sequence[int], messages: int, runs: int
) -> dict[int, list[Run]]:
    results: dict[int, list[Run]] = {load: [] for load in loads}
    with progress("Starting") as report:
        for load in loads:
            for number in range(1, runs + 1):
                tell = functools.partial(report, f"{load:,} at once, run {number} of {runs}")
                with tempfile.TemporaryDirectory(dir=scratch) as own:
                    results[load].append(await _run_once(Path(own), load, messages, tell))
    return results


async def _run_once(folder: Path, load: int, messages: int, tell: Callable[[float], None]) -> Run:
    try:
        async with (
            open_trilogue(folder, Model(), messages, load) as ours,
            open_plain_nursery() as nursery,
        ):
            nursery.start_soon(_watch, ours, load * messages, tell)
            result = await run_turns(ours, load, messages)
            nursery.cancel_scope.cancel()
    except* WrongResult as wrong:
        raise TrilogueError(Code.INTERNAL, f"No figures: {first_cause(wrong)}.") from None
    return result


async def _watch(ours: Trilogue, turns: int, tell: Callable[[float], None]) -> None:
    """Report the progress, and give up if there is none, as when the disk is full."""
    total, silence, sent = turns + WARM_UP_CONVERSATIONS * WARM_UP_MESSAGES, 0.0, 0
    while sent < total:
        await trio.sleep(_TICK)
        silence = silence + _TICK if sent == (sent := len(ours.chat.sent)) else 0
        tell(sent / total)
        if silence > _LONGEST_SILENCE:
            causes = " ".join(await ours.runtime.problems())
            problem = f"No reply came for {_LONGEST_SILENCE} s. {causes}"
            raise TrilogueError(Code.RUNTIME_FAILED, problem.strip())


def _summary(
    folder: Path, disk_ms: float, messages: int, results: dict[int, list[Run]]
) -> dict[str, Any]:
    loads = []
    for load, runs in results.items():
        figures = [each.figures for each in runs]
        medians = {key: statistics.median(each[key] for each in figures) for key in figures[0]}
        loads.append(
            {"conversations": load, **medians, "runs": [each["turns_per_s"] for each in figures]}
        )
    return {
        "folder": str(folder.resolve()),
        "sync_ms": disk_ms,
        "messages": messages,
        "replies_checked": sum(len(each.waits) for runs in results.values() for each in runs),
        "loads": loads,
    }


def _show(summary: dict[str, Any], results: dict[int, list[Run]]) -> None:
    rows = [
        {
            "conversations": f"{load['conversations']:,}",
            "turns/s": figure(load["turns_per_s"]),
            "range": f"{figure(min(load['runs']))} to {figure(max(load['runs']))}",
            "median ms": figure(load["median_ms"]),
            "p99 ms": figure(load["p99_ms"]),
            "commits/turn": figure(load["commits_per_turn"]),
        }
        for load in summary["loads"]
    ]
    show_table(rows)
    for load, runs in results.items():
        say()
        say((f"Time to the reply, {load:,} at once", "bold"))
        show_histogram([1000 * wait for each in runs for wait in each.waits], "ms")
    say()
    say(f"A sync of the disk at {summary['folder']} takes {figure(summary['sync_ms'])} ms.")
    say(f"All {summary['replies_checked']:,} replies were right, and stored. The data is deleted.")
    say(("The model and the platform answer at once, so this is Trilogue's own cost.", "dim"))
