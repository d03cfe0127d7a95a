"""The daemon's own files in the data folder: its lock, the admin token and runtime.json."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path

from trilogue.domain.errors import Code, TrilogueError
from trilogue.storage.folder import lasting_secret, unusable, write_private

_SHORTEST_TOKEN = 16


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other daemons off these files, so that any runtime.json there is ours.

    The store has a lock of its own, but takes it only as chats start, too late for the port.
    """
    with contextlib.ExitStack() as held:
        with _explained(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            lock = os.open(folder / "daemon.lock", os.O_RDWR | os.O_CREAT, 0o600)
            held.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (folder / "runtime.json").unlink(missing_ok=True)
        held.callback((folder / "runtime.json").unlink, missing_ok=True)
        yield


def admin_token(folder: Path) -> str:
    """The token, which is made on the first start. Deleting its file replaces it."""
    path = folder / "admin.token"
    with _explained(folder):
        token = lasting_secret(path)
        path.chmod(0o600)
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        message = f"{path} does not hold a usable token. Delete it to get a new one."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, message)
    return token


def announce(folder: Path, url: str, token: str) -> None:
    facts = {"url": url, "token": token, "pid": os.getpid()}
    with _explained(folder):
        write_private(folder / "runtime.json", json.dumps(facts))


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError:
        message = f"The data folder {folder} is in use by another Trilogue: stop that one first."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, message) from None
    except (OSError, UnicodeError) as error:
        raise unusable(folder, error) from None
