"""Giving a new data folder the setup of another, and none of its conversations or sessions."""

import contextlib
import shutil
from pathlib import Path

import apsw

from . import credentials, database, user_presets
from .folder import explained

_TABLES = ("accounts", "routes", "workspaces", "endpoints", "imported_servers")


def copy_setup(source: Path, destination: Path) -> None:
    """The source may be in use or absent, and is left as it was."""
    if not (original := source.absolute() / database.FILE_NAME).exists():
        return
    # With no WAL file nobody has it open, and an ordinary reader would leave one behind.
    is_open = original.with_name(f"{original.name}-wal").exists()
    uri = f"{original.as_uri()}?{'mode=ro' if is_open else 'immutable=1'}"
    with (
        explained(source),
        contextlib.closing(
            apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        ) as old,
        contextlib.closing(database.open_writer(destination / database.FILE_NAME, None)) as new,
    ):
        old.set_busy_timeout(5000)
        with old, new:
            for table in _TABLES:
                for row in old.execute(f"SELECT * FROM {table}").fetchall():
                    new.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        names = [user_presets.FILE_NAME]
        if new.execute("SELECT 1 FROM imported_servers").fetchall():
            names.append(credentials.FILE_NAME)  # It says how to reach them.
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(source / name, destination)
