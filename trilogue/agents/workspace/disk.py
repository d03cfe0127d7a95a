"""Reads a workspace's folder from disk. Everything here blocks."""

import hashlib
import io
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

MAX_ENTRIES = 2000
MAX_FILE_BYTES = 2**20
MAX_TOTAL_BYTES = 16 * 2**20

_UNSPEAKABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


@attrs.frozen
class File:
    text: str = attrs.field(default="", eq=False, repr=False)
    digest: str = ""
    problem: str = ""
    """Why there is no text, to follow "it"."""
    sendable: bool = False
    """It is a regular file with something in it, text or not."""
    stamp: tuple[int, ...] | None = attrs.field(default=None, eq=False)
    """While the file on disk bears this, it need not be read again."""


class FolderTooLarge(Exception):
    pass


def scan(folder: Path, known: Mapping[str, File]) -> dict[str, File]:
    """The folder's files by relative path. Raises `OSError` only for the folder itself."""
    files = {}
    total = 0
    for name, path in _walk(os.path.realpath(folder)):
        if isinstance(path, File):
            files[name] = path
            continue
        try:
            status = os.lstat(path)
            files[name] = _read(path, status, known.get(name))
        except OSError as error:
            files[name] = _unreadable(error)
        if not files[name].problem and (total := total + status.st_size) > MAX_TOTAL_BYTES:
            raise FolderTooLarge(f"it holds more than {MAX_TOTAL_BYTES >> 20} MB of text")
    return files


def read_bytes(folder: Path, name: str, limit: int) -> bytes | None:
    """Up to `limit` bytes of a file that a scan found, unless it is now something else."""
    root = os.path.realpath(folder)
    path = os.path.realpath(os.path.join(root, name))
    if not _visible(path, root):
        return None
    try:
        with _open(path) as file:
            status = os.fstat(file.fileno())
            return file.read(min(status.st_size, limit)) if stat.S_ISREG(status.st_mode) else None
    except OSError:
        return None


def _walk(root: str) -> Iterator[tuple[str, str | File]]:
    """Each relative path with its real one, or with the reason that it has none."""
    pending: list[tuple[str, tuple[str, ...]]] = [("", (root,))]
    count = 0
    while pending:
        prefix, trail = pending.pop()
        try:
            listing = os.scandir(trail[-1])
        except OSError as error:
            if not prefix:
                raise
            yield prefix, _unreadable(error)
            continue
        with listing:
            for entry in listing:
                if entry.name.startswith(".") or _UNSPEAKABLE.search(entry.name):
                    continue
                if (count := count + 1) > MAX_ENTRIES:
                    raise FolderTooLarge(f"it holds more than {MAX_ENTRIES} files and folders")
                name, path = prefix + entry.name, entry.path
                if entry.is_symlink() and not _visible(path := os.path.realpath(path), root):
                    yield name, File(problem="links to a hidden file or out of the folder")
                elif not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):
                    yield name, path
                elif path not in trail:
                    pending.append((f"{name}/", (*trail, path)))


def _visible(target: str, root: str) -> bool:
    # Kubernetes mounts a ConfigMap as links into a folder whose name starts with two dots.
    parts = os.path.relpath(target, root).split(os.sep)
    return not any(part == ".." or re.match(r"\.[^.]", part) for part in parts)


def _read(path: str, status: os.stat_result, known: File | None) -> File:
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if known is not None and known.stamp == stamp:
        return known
    if not stat.S_ISREG(status.st_mode):
        return File(problem="is not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        return File(problem=f"is larger than {MAX_FILE_BYTES >> 20} MB", sendable=True)
    trusted = stamp if _settled(status) else None
    with _open(path) as file:
        data = file.read(MAX_FILE_BYTES)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="surrogateescape").read()
    if re.search("[\x00\udc80-\udcff]", text):
        return File(problem="is not text saved as UTF-8", sendable=True, stamp=trusted)
    digest = hashlib.sha256(text.encode()).hexdigest()
    return File(text, digest, sendable=bool(text.strip()), stamp=trusted)


def _open(path: str) -> io.BufferedReader:
    return open(path, "rb", opener=lambda at, how: os.open(at, how | os.O_NOFOLLOW | os.O_NONBLOCK))


def _settled(status: os.stat_result) -> bool:
    """File times move in ticks, so a second edit within the same tick would leave no trace."""
    tick = 0.02 if status.st_ctime_ns % 10**9 else 2
    return abs(time.time() - status.st_ctime) > tick


def _unreadable(error: OSError) -> File:
    return File(problem=f"cannot be read ({error.strerror})")
