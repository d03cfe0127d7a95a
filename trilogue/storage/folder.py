"""The data folder: private to its user, and used by one runtime at a time."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

import apsw

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import new_token


@contextlib.contextmanager
def claim(folder: Path, lock_name: str = "trilogue.lock") -> Iterator[None]:
    """Create the folder and lock it. The lock dies with the process, so it is never stale."""
    with contextlib.ExitStack() as stack:
        with explained(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
            lock = stack.enter_context((folder / lock_name).open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextlib.contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure to use the folder into one sentence."""
    try:
        yield
    except BlockingIOError:
        problem = f"The data folder {folder} is in use by another Trilogue: stop that one first."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, problem) from None
    except (OSError, UnicodeError, apsw.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        problem = f"Cannot use the data folder {folder}: {cause}."
        raise TrilogueError(Code.DATA_DIR_UNUSABLE, problem) from None


def private_paths(data_dir: Path, declared_in: str) -> dict[str, Path]:
    """What no agent may reach, by its name in an error. A host's settings are in no file."""
    paths, config = {"the data folder": data_dir.resolve()}, Path(declared_in)
    return paths | {"the config file": config.resolve()} if config.is_file() else paths


def harness_home(data_dir: Path, harness: str, session: str) -> Path:
    return data_dir / "harnesses" / harness / "homes" / session


def harness_cwd(data_dir: Path, harness: str, session: str) -> Path:
    """Where a harness works if it is given no folder."""
    return (data_dir / "harnesses" / harness / session).resolve()


def lasting_secret(path: Path) -> str:
    """The random text in this file, which is made on first use."""
    if not path.exists():
        write_private(path, new_token())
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
    sync(path.parent)  # Until then a power cut can undo the rename.


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
