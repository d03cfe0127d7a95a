"""Trilogue as a contender."""

from pathlib import Path

import trio

import trilogue
from trilogue.stress.ours import open_trilogue
from trilogue.stress.turns import Figures
from trilogue.stress.workload import Model

from .job import Job


async def measure(job: Job, folder: Path, model: Model) -> Figures:
    async with open_trilogue(folder, model, job.messages, job.conversations) as contender:
        tasks_before = _count_tasks()
        figures = await job.drive(contender, model)
        if job.kind == "memory":
            figures["idle_tasks"] = await _tasks_left_when_idle(tasks_before)
        return figures


async def _tasks_left_when_idle(baseline: int) -> int:
    with trio.move_on_after(3 * trilogue.Limits().idle_after):
        while _count_tasks() > baseline:  # noqa: ASYNC110 - trio has no event for this
            await trio.sleep(1)
    return _count_tasks() - baseline


def _count_tasks() -> int:
    return trio.lowlevel.current_statistics().tasks_living


def run(job: Job, folder: Path) -> Figures:
    return trio.run(measure, job, folder, Model())
