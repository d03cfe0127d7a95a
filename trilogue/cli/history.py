"""`history import` and `history export`: the operations, with files."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.conversations import MAX_IMPORT

from .calling import pages
from .files import STANDARD_STREAM, writing
from .terminal import escaped, print_json, progress, say


async def import_file(client: Client, path: Path, arguments: dict[str, Any], as_json: bool) -> None:
    with progress(f"Importing {path.name}"):
        counts = await client.call_json("history_import", arguments | {"lines": read_lines(path)})
    if as_json:
        print_json(counts)
    else:
        say("Imported {imported:,} of {total:,}. Duplicates: {duplicates:,}.".format(**counts))


async def export_file(client: Client, path: Path, scope: dict[str, Any]) -> None:
    count = 0
    with writing(path) as file, contextlib.ExitStack() as stack:
        # Lines that scroll past on a terminal are their own progress.
        report = None if file.isatty() else stack.enter_context(progress("Exporting"))
        async with contextlib.aclosing(pages(client, "history_export", scope)) as found:
            async for lines in found:
                file.writelines(f"{escaped(line.rstrip())}\n".encode() for line in lines)
                count += len(lines)
                if report:
                    report(f"Exported {count:,}")
    if path != STANDARD_STREAM:
        say(f"Exported {count:,} to {path}.")


def read_lines(path: Path) -> str:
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
