"""The daemon's own files in the data folder: its lock, the admin token and runtime.json."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import attrs

from trilogue.domain.errors import Code, TrilogueError
from trilogue.storage import folder as data_folder
from trilogue.storage.folder import explained, lasting_secret, write_private

_SHORTEST_TOKEN = 16


@attrs.frozen
class Address:
    url: str
    token: str = attrs.field(repr=False)
    console_url: str
    """Where people reach it, which differs behind a proxy."""
    public_url: str | None = None
    """Where the public listener is, on this machine."""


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


def announce(folder: Path, address: Address) -> None:
    facts = attrs.asdict(address) | {"pid": os.getpid()}
    with explained(folder):
        write_private(folder / "runtime.json", json.dumps(facts))


def announced(folder: Path) -> Address | None:
    """Where this folder's daemon listens, if it is running.

    A killed daemon leaves its runtime.json behind, and by now its port may be someone else's.
    """
    path = folder / "runtime.json"
    try:
        facts = json.loads(path.read_bytes())
        if not _is_ours(facts["pid"]):
            return None
        return Address(facts["url"], facts["token"], facts["console_url"], facts.get("public_url"))
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        problem = f"{path} is damaged, or from an older version. Restart the daemon."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, problem) from None


def _is_ours(pid: int) -> bool:
    """Whether such a process runs, and as a user whose private files we could have read."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, 0)
        return True
    return False
