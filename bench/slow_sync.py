"""Turns on a disk whose sync takes 4 ms, against the same disk as it is. Linux only.

The delay sits below SQLite, in the C library's calls, where a slow disk's would. A VFS written in
Python would also make each page's write wait for the GIL, which no disk does.
"""

import dataclasses
import subprocess
from pathlib import Path
from typing import Any

import trio

from trilogue.stress.disk import sync_ms
from trilogue.stress.turns import Figures

from . import ours
from .job import Job
from .report import print_table, verdict
from .runner import TRILOGUE, Failed, Runner

DELAY_MS = 4
_GOAL = 0.7
_PATIENCE = 300
_SHOWN = {
    "sync_ms": "ms a sync",
    "turns_per_s": "turns/s",
    "p99_ms": "p99 ms",
    "commits_per_turn": "commits/turn",
}


async def measure(folder: Path, conversations: int, messages: int, runs: int) -> dict[str, Any]:
    usual = dataclasses.replace(TRILOGUE, name="usual", module=__name__)
    slow = dataclasses.replace(usual, name="slow", environ={"LD_PRELOAD": _build(folder)})
    runner, job = Runner([usual, slow], folder, _PATIENCE), Job("turns", conversations, messages)
    results = await trio.to_thread.run_sync(runner.compare, job, runs)
    sides = {series.entrant.name: series.medians() for series in results}
    if sides["slow"]["sync_ms"] < DELAY_MS:
        raise Failed("The delay did not reach SQLite's syncs.")
    ratio = sides["slow"]["turns_per_s"] / sides["usual"]["turns_per_s"]
    sizes = {"conversations": conversations, "messages": messages}
    return {"benchmark": "slow-sync", **sizes, **sides, "ratio": ratio, "goal_met": ratio >= _GOAL}


def _build(folder: Path) -> str:
    source, library = Path(__file__).with_suffix(".c"), str(folder.resolve() / "slow_sync.so")
    command = ["cc", "-shared", "-fPIC", f"-DDELAY_US={1000 * DELAY_MS}", "-o", library, source]
    if subprocess.run(command).returncode:
        raise Failed(f"{source.name} could not be compiled.")
    return library


def run(job: Job, folder: Path) -> Figures:
    """In the fresh process, which times its own sync."""
    return ours.run(job, folder) | {"sync_ms": sync_ms(folder)}


def show(summary: dict[str, Any]) -> None:
    names = {"usual": "the disk as it is", "slow": f"each sync {DELAY_MS} ms longer"}
    finding = f"It keeps {summary['ratio']:.0%} of its rate"
    print_table(
        "A slow disk: {conversations:,} conversations of {messages} messages".format_map(summary),
        list(_SHOWN.values()),
        {name: {key: summary[side][key] for key in _SHOWN} for side, name in names.items()},
        verdict(finding, f"at least {_GOAL:.0%}", summary["goal_met"]),
    )
