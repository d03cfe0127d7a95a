"""The daemon's own files in the data folder: its lock, the admin token and runtime.json."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from trilogue.domain.errors import Code, TrilogueError
from trilogue.storage import folder as data_folder
from trilogue.storage.folder import explained, lasting_secret, write_private

_SHORTEST_TOKEN = 16


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other daemons off these files, so that any runtime.json there is ours.

    The store has a lock of its own, but takes it only as chats start, too late for the port.
    """
    announcement = folder / "runtime.json"
    with data_folder.claim(folder, "daemon.lock"):
        with explained(folder):
            announcement.unlink(missing_ok=True)
        try:
            yield
        finally:
            announcement.unlink(missing_ok=True)


def admin_token(folder: Path) -> str:
    """The token, which is made on the first start. Deleting its file replaces it."""
    path = folder / "admin.token"
    with explained(folder):
        token = lasting_secret(path)
        path.chmod(0o600)
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        message = f"{path} does not hold a usable token. Delete it to get a new one."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, message)
    return token


def announce(folder: Path, url: str, token: str) -> None:
    facts = {"url": url, "token": token, "pid": os.getpid()}
    with explained(folder):
        write_private(folder / "runtime.json", json.dumps(facts))
