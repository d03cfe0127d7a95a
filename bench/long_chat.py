"""What a turn costs late in a long conversation, against early in one, with the same window.

Each has a store of its own. The short one is just long enough to have filled its window, so the
model is given as much in both.
"""

import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import trio

from trilogue.stress.ours import Trilogue, open_trilogue
from trilogue.stress.turns import Figures, converse
from trilogue.stress.workload import Model, answer, check, message, transcript

from .report import number, print_table, verdict

_GOAL = 1.25
_CHAT = "ann"
_TOKENS_A_TURN = 100  # A little under the truth, so that the window is sure to fill.
_REST = 0.003
_IDLE_AFTER = {"live": None, "woken": _REST / 2}


@dataclass
class _Chat:
    ours: Trilogue
    turns: int
    timings: list[tuple[float, float]] = field(default_factory=list)

    async def time_turn(self, is_woken: bool) -> None:
        """The clock stops at the reply. CPU time runs on, until the actor rests or has retired."""
        text, live = message(_CHAT, self.turns), self.ours.runtime.statistics().live_scopes
        check("The number of live actors", live, int(not is_woken))
        started, cpu = perf_counter(), process_time()
        reply = await self.ours.ask(_CHAT, text)
        waited = perf_counter() - started
        await self.rest(is_woken)
        self.timings.append((waited, process_time() - cpu))
        check("A reply", reply, answer(text))
        self.turns += 1

    async def rest(self, until_retired: bool) -> None:
        await trio.sleep(_REST)
        while until_retired and self.ours.runtime.statistics().live_scopes:  # noqa: ASYNC110
            await trio.sleep(_REST)

    def figures(self) -> Figures:
        waits, cpu = zip(*self.timings, strict=True)
        return {"ms": 1000 * statistics.median(waits), "cpu_ms": 1000 * statistics.mean(cpu)}


async def measure(folder: Path, messages: int, window: int, runs: int) -> dict[str, Any]:
    lengths = {"short": window // _TOKENS_A_TURN, "long": messages // 2}
    actors = {state: await _compare(folder / state, lengths, window, runs) for state in _IDLE_AFTER}
    worst = max(figures[key] for figures in actors.values() for key in ("ratio", "cpu_ratio"))
    return {
        "benchmark": "long-chat",
        "messages": 2 * lengths["long"],
        "short_messages": 2 * lengths["short"],
        "window": window,
        "turns": runs,
        "actors": actors,
        "ratio": worst,
        "goal_met": worst <= _GOAL,
    }


async def _compare(folder: Path, lengths: dict[str, int], window: int, turns: int) -> Figures:
    """The two conversations take turns, so that a change in the machine's load falls on both."""
    print(f"Holding two conversations for the {folder.name} actor", file=sys.stderr)
    is_woken, most = folder.name == "woken", max(lengths.values()) + turns
    settings = {"context_window": window, "idle_after": _IDLE_AFTER[folder.name]}
    async with (
        open_trilogue(folder / "short", Model(), most, **settings) as few,
        open_trilogue(folder / "long", Model(), most, **settings) as many,
    ):
        chats = [_Chat(few, lengths["short"]), _Chat(many, lengths["long"])]
        for chat in reversed(chats):
            await converse(chat.ours, [_CHAT], chat.turns)
            await chat.rest(is_woken)
        for chat in chats * turns:
            await chat.time_turn(is_woken)
        for chat in chats:
            await chat.ours.settled_at([_CHAT])
            await chat.ours.check_stored(_CHAT, transcript(_CHAT, chat.turns))
    short, long = (chat.figures() for chat in chats)
    return {
        "short_ms": short["ms"],
        "long_ms": long["ms"],
        "ratio": long["ms"] / short["ms"],
        "short_cpu_ms": short["cpu_ms"],
        "long_cpu_ms": long["cpu_ms"],
        "cpu_ratio": long["cpu_ms"] / short["cpu_ms"],
    }


def show(summary: dict[str, Any]) -> None:
    title = (
        "A turn after {short_messages:,} messages (short) and after {messages:,} (long), "
        "with a window of {window:,} tokens"
    )
    finding = f"Highest ratio: {number(summary['ratio'])}"
    print_table(
        title.format_map(summary),
        ["short, ms", "long, ms", "ratio", "short, CPU ms", "long, CPU ms", "ratio"],
        {f"a {state} actor": figures for state, figures in summary["actors"].items()},
        verdict(finding, f"at most {_GOAL}", summary["goal_met"]),
    )
