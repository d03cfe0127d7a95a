"""The tasks that a harness leaves running, and the prompt that tells of their end."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

import attrs

from trilogue.domain.labels import RUNTIME, labelled, plain

from .wire import Update

_TAIL_LINES, _TAIL_BYTES = 20, 2000
_MOST_TASKS = 100


@attrs.define
class Task:
    id: str
    status: str = "running"
    description: str = ""
    summary: str = ""
    output_file: str = ""


class Tasks:
    def __init__(self) -> None:
        self.running: dict[str, Task] = {}
        self.settled: dict[str, Task] = {}
        """Those that ended while the agent was idle, and that it has not noticed."""

    def note(self, update: Update, is_idle: bool) -> None:
        key = update.async_task_id or ""
        if update.session_update == "async_task_spawned" and len(self.running) < _MOST_TASKS:
            self.running[key] = Task(key)
        if task := self.running.get(key) or self.settled.get(key):
            task.status = update.state or task.status
            task.description = update.description or task.description
            task.summary = update.summary or task.summary
            task.output_file = update.output_file_path or task.output_file
            if task.status not in ("running", "paused"):
                self.running.pop(key, None)
                if is_idle and len(self.settled) < _MOST_TASKS:
                    self.settled[key] = task


def wake_prompt(tasks: Iterable[Task], folder: Path, is_confined: bool) -> str:
    """This reads files."""
    blocks = []
    for task in tasks:
        lines = (
            f"[background task {plain(task.id)} {plain(task.status)}]",
            task.description[:1000],
            task.output_file and f"Output: {task.output_file[:1000]}",
            task.summary[:2000],
            task.output_file and _tail(task.output_file, folder, is_confined),
        )
        blocks.append(labelled(RUNTIME, "\n".join(lines)))
    return "\n\n".join(blocks)


def _tail(name: str, folder: Path, is_confined: bool) -> str:
    """A sandboxed harness must not get us to read for it what it cannot read itself."""
    with contextlib.suppress(OSError, ValueError):
        path = Path(os.path.realpath(folder / name))
        is_temporary = path.is_relative_to(Path(tempfile.gettempdir()).resolve())
        if path.is_relative_to(folder) or (is_temporary and not is_confined):
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                if stat.S_ISREG((found := os.fstat(file.fileno())).st_mode):
                    file.seek(max(found.st_size - _TAIL_BYTES, 0))
                    lines = file.read(_TAIL_BYTES).decode(errors="replace").splitlines()
                    return "\n".join(lines[-_TAIL_LINES:])
    return ""
