"""Opens the SQLite file, and brings its schema up to date."""

from importlib import resources
from pathlib import Path

import apsw

from trilogue.domain.errors import Code, TrilogueError

FILE_NAME = "trilogue.sqlite"
_APPLICATION_ID = int.from_bytes(b"Tril")
_BUSY_TIMEOUT_MS = 5000


def open_writer(path: Path, vfs: str | None) -> apsw.Connection:
    connection = apsw.Connection(str(path), vfs=vfs, statementcachesize=200)
    try:
        connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
        _plan_once(connection)
        scripts = _pending_migrations(connection, path)
        connection.pragma("journal_mode", "wal")
        connection.pragma("synchronous", "full")
        connection.pragma("fullfsync", True)  # On macOS a plain fsync stops at the drive's cache.
        connection.pragma("journal_size_limit", 64 * 2**20)
        connection.pragma("temp_store", "memory")
        connection.pragma("cache_size", -32 * 2**10)
        with connection:  # All or none, so that the release before can still open the file.
            for version, script in scripts:
                connection.execute(script).fetchall()
                connection.pragma("application_id", _APPLICATION_ID)
                connection.pragma("user_version", version)
        # From here on the connection runs on the event loop, which must never wait for a lock.
        connection.set_busy_timeout(0)
    except BaseException:
        connection.close()
        raise
    return connection


def open_reader(path: Path, vfs: str | None) -> apsw.Connection:
    connection = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE, vfs=vfs)
    connection.set_busy_timeout(100)  # A WAL reader waits only for a moment, during recovery.
    connection.pragma("query_only", True)
    _plan_once(connection)
    return connection


def check_known(connection: apsw.Connection, path: Path) -> None:
    """Refuse another program's database, and one that a later Trilogue has written."""
    current, latest = connection.pragma("user_version"), _migrations()[-1][0]
    if (
        connection.pragma("schema_version")
        and connection.pragma("application_id") != _APPLICATION_ID
    ):
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, f"{path} is another program's database.")
    if current > latest:
        raise TrilogueError(
            Code.DATA_DIR_UNUSABLE,
            f"{path} has schema version {current}, and this Trilogue knows only up to {latest}: "
            "upgrade Trilogue.",
        )


def touch(connection: apsw.Connection) -> None:
    """Write a page without changing anything."""
    connection.pragma("application_id", _APPLICATION_ID)


def _plan_once(connection: apsw.Connection) -> None:
    """Without this, SQLite compiles a query anew each time a value such as its LIMIT is bound."""
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, True)


def _migrations() -> list[tuple[int, str]]:
    """Each version's script. It may come in several files, one for each subject."""
    scripts: dict[int, str] = {}
    files = (resources.files(__package__) / "migrations").iterdir()
    for file in sorted((file for file in files if file.name.endswith(".sql")), key=str):
        version = int(file.name.partition("_")[0])
        scripts[version] = f"{scripts.get(version, '')}\n{file.read_text('utf-8')}"
    return sorted(scripts.items())


def _pending_migrations(connection: apsw.Connection, path: Path) -> list[tuple[int, str]]:
    check_known(connection, path)
    current = connection.pragma("user_version")
    return [(version, script) for version, script in _migrations() if version > current]
