"""Looks into the data folder, which may be in use or may not exist yet."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from trilogue.storage import backup, database, folder
from trilogue.storage.transaction import Reader

from .findings import Finding

T = TypeVar("T")


def check_database(data_dir: Path) -> Finding:
    if not (path := data_dir / database.FILE_NAME).exists():
        return Finding("ok", "database", "There is none yet. `trilogue serve` makes it.")
    if problem := backup.damage(path):
        return Finding("problem", "database", f"{path} is damaged ({problem}). Restore a backup.")
    return Finding("ok", "database", "It passes the integrity check.")


def read_stored(data_dir: Path, query: Callable[[Reader], Iterable[T]]) -> list[T]:
    if not (path := data_dir / database.FILE_NAME).exists():
        return []
    with folder.explained(data_dir), contextlib.closing(database.open_reader(path, None)) as db:
        database.check_known(db, path)
        return list(query(Reader(db)))
