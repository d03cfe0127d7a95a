"""Files on this machine: those that commands read, and those that they write."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.files import Upload

from .terminal import print_json, progress, say

STANDARD_STREAM = Path("-")
_MOST_BYTES = 24_000_000  # What fits in a request. The runtime's own limit may be lower.


def uploads(paths: Sequence[Path]) -> list[Upload]:
    found, room = [], _MOST_BYTES
    for path in paths:
        with path.open("rb") as file:
            found.append(Upload(name=path.name, data=file.read(room + 1)))
        if (room := room - len(found[-1].data)) < 0:
            raise TrilogueError(Code.TOO_LARGE, f"The files are over {_MOST_BYTES:,} bytes.")
    return found


def read_lines(path: Path) -> str:
    from trilogue.domain.requests.conversations import MAX_IMPORT

    source = sys.stdin.fileno() if path == STANDARD_STREAM else path
    try:
        with open(source, encoding="utf-8-sig") as file:
            if len(text := file.read(MAX_IMPORT + 1)) <= MAX_IMPORT:
                return text
        problem = f"is larger than {MAX_IMPORT // 2**20} MiB. Split it, and import each part"
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    except UnicodeDecodeError:
        problem = "is not UTF-8. Save it in that encoding"
    raise TrilogueError(Code.INVALID, f"{path} {problem}.")


async def save_media(
    client: Client, path: Path | None, arguments: dict[str, Any], as_json: bool
) -> None:
    if path == STANDARD_STREAM and sys.stdout.isatty():
        raise TrilogueError(Code.INVALID, "A file's bytes could steer the terminal. Name a file.")
    with progress("Fetching"):
        content = await client.media_get(**arguments)
    # A stranger chose the name. After a number it is no path, hidden file or known config file.
    path = path or Path(re.sub(r"[^\w.-]+", "_", f"{arguments['seq']}-{content.name[-60:]}"))
    with writing(path) as file:
        file.write(content.data)
    if path == STANDARD_STREAM:
        return
    if as_json:
        print_json({"path": str(path), "name": content.name, "mime": content.mime})
    else:
        say(f"Wrote {len(content.data):,} bytes to {path}.")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A new private file, which is removed again unless it is finished."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    with open(path, "xb", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
        try:
            yield file
            file.flush()
        except BaseException:
            path.unlink()
            raise
