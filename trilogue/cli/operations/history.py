"""`history import` and `history export`: the operations, with files."""

import contextlib
from pathlib import Path
from typing import Any

from trilogue.api.client import Client

from ..files import STANDARD_STREAM, read_lines, writing
from ..remote import pages
from ..terminal import escaped, print_json, progress, say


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
