"""What a run leaves behind: its logs and its rows."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import apsw
import structlog.testing

from trilogue.storage import database


class _Keeper(logging.Handler):
    def __init__(self, lines: list[object]) -> None:
        super().__init__()
        self._lines = lines

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(self.format(record))


@contextlib.contextmanager
def captured_logs() -> Iterator[list[object]]:
    """Every entry of structlog and of the standard library, at any level."""
    root = logging.getLogger()
    level, handlers = root.level, root.handlers
    with structlog.testing.capture_logs() as entries:
        lines: list[object] = entries  # type: ignore[assignment]
        root.handlers = [_Keeper(lines)]
        root.setLevel(logging.DEBUG)
        try:
            yield lines
        finally:
            root.handlers = handlers
            root.setLevel(level)
            # The runtime's own entries, for pytest to show beside a failure.
            print(*(line for line in lines if isinstance(line, dict)), sep="\n")


def stored_rows(data_dir: Path) -> str:
    path = str(data_dir / database.FILE_NAME)
    with contextlib.closing(apsw.Connection(path, apsw.SQLITE_OPEN_READONLY)) as store:
        tables = store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return repr([store.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in tables])
