"""Copying and checking a database that another process may be writing.

The live file is opened only through SQLite: closing any other handle on it drops this process's
locks. The copy is a `VACUUM INTO`, since a stepped backup starts over at each write.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import apsw

from trilogue.domain.errors import Code, TrilogueError

from .database import FILE_NAME
from .folder import sync

Report = Callable[[str, float | None], None]
"""Is told what is being done and, if known, the fraction of it that is."""

_BUSY_TIMEOUT_MS = 5000
_STEPS_PER_REPORT = 1000
_FEED_GAP = 2**40


def back_up(data_dir: Path, destination: Path, report: Report) -> None:
    """Write a checked copy, as of one moment, to a new private file. A failure leaves no file."""
    source = data_dir / FILE_NAME
    if not source.exists():
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, f"There is no database at {source}.")
    _check_free(destination)
    with _explained(source, destination):
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=destination.parent) as scratch:
            draft = Path(scratch, FILE_NAME).absolute()
            draft.touch(0o600)
            _copy(source, draft, report)
            _break_feed(draft)
            if problem := damage(draft, lambda: report("Checking the copy", None)):
                raise TrilogueError(Code.DATA_DIR_UNUSABLE, f"The copy is damaged: {problem}.")
            sync(draft)
            destination.touch(0o600, exist_ok=False)  # Someone may have taken the name meanwhile.
            draft.replace(destination)
        sync(destination.parent)


def back_up_whole(
    data_dir: Path, destination: Path, companions: Iterable[Path], report: Report
) -> None:
    """Make a new private data folder: the database's copy, and these files. Or else nothing."""
    _check_free(destination)
    with (
        _explained(data_dir, destination),
        tempfile.TemporaryDirectory(prefix=".backup-", dir=destination.parent) as scratch,
    ):
        (draft := Path(scratch, "data")).mkdir(0o700)
        back_up(data_dir, draft / FILE_NAME, report)
        for path in companions:  # Later than the rows, since a secret is filed before its row.
            (copy := draft / path.name).touch(0o600)
            copy.write_bytes(path.read_bytes())
            sync(copy)
        sync(draft)
        draft.rename(destination)
        sync(destination.parent)


def damage(path: Path, on_step: Callable[[], None] = lambda: None) -> str | None:
    """The first thing that SQLite's integrity check finds wrong, if any."""
    try:
        with _opened(path, on_step) as database:
            verdict: str = database.execute("PRAGMA integrity_check(1)").get
    except apsw.Error as error:
        return str(error)
    return None if verdict == "ok" else verdict


def _check_free(destination: Path) -> None:
    if os.path.lexists(destination):
        raise TrilogueError(Code.INVALID, f"{destination} already exists. Give a new name.")


@contextlib.contextmanager
def _explained(source: Path, destination: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, apsw.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        problem = f"Cannot back up {source} to {destination}: {cause}."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, problem) from None


def _copy(source: Path, draft: Path, report: Report) -> None:
    size = source.stat().st_size or 1
    with _opened(source, lambda: report("Copying", min(draft.stat().st_size / size, 1))) as live:
        live.execute("VACUUM INTO ?", (str(draft),))


def _break_feed(draft: Path) -> None:
    """Move the copy's feed far on, so that no position from after the backup resumes in it."""
    with _opened(draft, lambda: None) as copy, copy:
        position = copy.execute("SELECT coalesce(max(position), 0) FROM events").get
        copy.execute("DELETE FROM events")
        copy.execute("INSERT INTO events VALUES (?, 0, '[]')", (position + _FEED_GAP,))


@contextlib.contextmanager
def _opened(path: Path, on_step: Callable[[], None]) -> Iterator[apsw.Connection]:
    """`on_step` also lets Python see a Ctrl-C in the middle of a long statement."""

    def carry_on() -> bool:
        on_step()
        return False

    flags = apsw.SQLITE_OPEN_READWRITE  # So that, if alone, it tidies its WAL files away.
    with contextlib.closing(apsw.Connection(str(path), flags=flags)) as connection:
        connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
        connection.set_progress_handler(carry_on, _STEPS_PER_REPORT)
        yield connection
