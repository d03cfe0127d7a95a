"""Holds results against their goals, and shows them as a table or as JSON."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from trilogue.cli.plot import figure as number

from .runner import Series


@dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    columns: Mapping[str, str]
    """The heading of each figure. Contenders are compared by the first."""
    best: Callable[..., Series]
    """`max` or `min`."""
    goal: str
    is_met: Callable[[float], bool]
    """Takes the ratio of Trilogue's figure to the best peer's."""


TURNS = Benchmark(
    "turns",
    "Turns: {conversations:,} conversations of {messages:,} messages",
    {
        "turns_per_s": "turns/s",
        "median_ms": "median ms",
        "p99_ms": "p99 ms",
        "commits_per_turn": "commits/turn",
    },
    best=max,
    goal="at least 15",
    is_met=lambda ratio: ratio >= 15,
)
LATENCY = Benchmark(
    "latency",
    "Time to the reply: one conversation of {messages:,} messages",
    {"median_ms": "median ms", "p99_ms": "p99 ms", "commits_per_turn": "commits/turn"},
    best=min,
    goal="below 1, aiming for 0.5",
    is_met=lambda ratio: ratio < 1,
)
MEMORY = Benchmark(
    "memory",
    "Memory: {conversations:,} conversations in mid-turn",
    {"kb_per_conversation": "KB/conversation", "baseline_mb": "baseline MB"},
    best=min,
    goal="at most 0.5",
    is_met=lambda ratio: ratio <= 0.5,
)


def summarize(benchmark: Benchmark, results: Sequence[Series], sync_ms: float) -> dict[str, Any]:
    """Trilogue's medians stand at the top level, and the peers', if any, under `peers`."""
    ours, *peers = results
    key = _compared(benchmark)
    summary = {"benchmark": benchmark.name, **_describe(ours, key), "sync_ms": sync_ms}
    if peers:
        best = benchmark.best(peers, key=lambda series: series.medians()[key])
        ratio = ours.medians()[key] / best.medians()[key]
        summary |= {
            "peers": {series.entrant.name: _describe(series, key) for series in peers},
            "best_peer": best.entrant.name,
            "ratio": ratio,
            "goal": benchmark.goal,
            "goal_met": benchmark.is_met(ratio),
        }
    return summary


def _describe(series: Series, key: str) -> dict[str, Any]:
    return {
        "conversations": series.job.conversations,
        "messages": series.job.messages,
        **series.medians(),
        "runs": [run[key] for run in series.runs],
        **({"note": series.note} if series.note else {}),
    }


def _compared(benchmark: Benchmark) -> str:
    return next(iter(benchmark.columns))


def show(benchmark: Benchmark, summary: Mapping[str, Any]) -> None:
    contenders = {"Trilogue": summary, **summary.get("peers", {})}
    rows = {
        name: [
            *(number(figures[key]) for key in benchmark.columns),
            f"{number(min(figures['runs']))} to {number(max(figures['runs']))}",
        ]
        for name, figures in contenders.items()
    }
    notes = [
        f"Runs: {len(summary['runs'])}, of which the medians are shown.",
        f"A sync of this disk takes {number(summary['sync_ms'])} ms.",
        *(figures["note"] for figures in contenders.values() if "note" in figures),
    ]
    if "ratio" in summary:
        ratio = f"Ratio to {summary['best_peer']}, the best peer: {number(summary['ratio'])}"
        notes.append(verdict(ratio, benchmark.goal, summary["goal_met"]))
    if "idle_tasks" in summary:
        left = summary["idle_tasks"]
        notes.append(verdict(f"Tasks left once all are idle: {left:,g}", "none", left <= 0))
    headings = [*benchmark.columns.values(), "range of runs"]
    print_cells(benchmark.title.format_map(summary), headings, rows, "\n".join(notes))


def print_table(
    title: str, headings: Sequence[str], rows: Mapping[str, Mapping[str, float]], footer: str
) -> None:
    cells = {name: [*map(number, figures.values())] for name, figures in rows.items()}
    print_cells(title, headings, cells, footer)


def print_cells(
    title: str, headings: Sequence[str], rows: Mapping[str, Sequence[str]], footer: str
) -> None:
    """For a terminal, or else as Markdown."""
    if not sys.stdout.isatty():
        lines = [["", *headings], ["---", *["--:"] * len(headings)]]
        lines += [[name, *cells] for name, cells in rows.items()]
        markdown = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        print(f"**{title}**", markdown, footer, sep="\n\n", end="\n\n", flush=True)
        return
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right")
    for name, cells in rows.items():
        table.add_row(name, *cells)
    console = Console(highlight=False, markup=False)
    console.print(title, style="bold")
    console.print(table, footer, "", sep="\n")


def verdict(finding: str, goal: str, met: bool) -> str:
    return f"{finding}. Goal: {goal}. {'Met' if met else 'MISSED'}."
