"""The daemon's own files in the data folder: its lock, the admin token and runtime.json."""

import contextlib
import fcntl
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

from trilogue.domain.errors import Code, TrilogueError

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
        if not path.exists():
            _write_private(path, secrets.token_urlsafe(32))
        path.chmod(0o600)
        token = path.read_text("ascii", errors="replace").strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        message = f"{path} does not hold a usable token. Delete it to get a new one."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, message)
    return token


def announce(folder: Path, url: str, token: str) -> None:
    facts = {"url": url, "token": token, "pid": os.getpid()}
    with _explained(folder):
        _write_private(folder / "runtime.json", json.dumps(facts))


def _write_private(path: Path, text: str) -> None:
    """The file is mode 0600 from its first byte, and appears whole or not at all."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    with open(descriptor, "w") as file:
        print(text, file=file, flush=True)
        os.fsync(descriptor)
    os.replace(draft, path)


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError:
        problem = "is in use by another Trilogue. Stop that one, or choose another data_dir."
    except FileExistsError:
        problem = "cannot be made, because a file has that name."
    except OSError as error:
        problem = f"cannot be used ({error.strerror})."
    else:
        return
    raise TrilogueError(Code.DATA_DIR_UNUSABLE, f"The data folder {folder} {problem}")
