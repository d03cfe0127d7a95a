"""How long a disk takes to make a write durable."""

import contextlib
import statistics
import tempfile
from pathlib import Path
from time import perf_counter

from trilogue.storage import database

_COMMITS = 50


def sync_ms(folder: Path) -> float:
    """The median time to commit one page there, with the store's own settings."""
    times = []
    with (
        tempfile.TemporaryDirectory(prefix="sync-", dir=folder) as own,
        contextlib.closing(database.open_writer(Path(own, database.FILE_NAME), None)) as db,
    ):
        for _ in range(_COMMITS):
            started = perf_counter()
            database.touch(db)
            times.append(perf_counter() - started)
    return 1000 * statistics.median(times)
