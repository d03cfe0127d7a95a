"""The data folder: private to its user, and used by one runtime at a time."""

import contextlib
import fcntl
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from trilogue.domain.errors import Code, TrilogueError


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Create the folder and lock it. The lock dies with the process, so it is never stale."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
            lock = stack.enter_context((folder / "trilogue.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TrilogueError(
                Code.DATA_DIR_UNUSABLE,
                f"The data folder {folder} is in use by another Trilogue: stop that one first.",
            ) from None
        except OSError as error:
            raise unusable(folder, error) from None
        yield


def unusable(folder: Path, error: Exception) -> TrilogueError:
    cause = error.strerror if isinstance(error, OSError) else error
    return TrilogueError(Code.DATA_DIR_UNUSABLE, f"Cannot use the data folder {folder}: {cause}.")


def lasting_secret(path: Path) -> str:
    """The random text in this file, which is made on first use."""
    if not path.exists():
        write_private(path, secrets.token_urlsafe(32))
    return path.read_text("utf-8-sig").strip()


def write_private(path: Path, text: str) -> None:
    """Replace a file, whole or not at all, with one that only its owner can ever have read."""
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    with open(draft, "x", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
