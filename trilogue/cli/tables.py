"""Plain JSON data as a table, or as a block of fields."""

import itertools
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from .terminal import console, escaped, say

if TYPE_CHECKING:
    from rich.console import Console

Row = Mapping[str, Any]

_PROSE = ("text", "preview", "entry", "reason", "title", "error", "question", "answer", "arguments")
_NARROWEST_PROSE = 20
_GAP = "  "
_TIME = re.compile(r"((^|[._])(at|until|since|start|ts)|At)$")
_NAMED_BY = {"attachments": "name", "options": "optionId"}


def show_table(items: Sequence[Row], columns: str = "") -> None:
    """Empty columns are left out. A table too wide for the terminal becomes a block per item.

    Each column is a path into the item, after its heading if that differs: "time=occurred_at".
    By default there is one for every path.
    """
    if not items:
        say("None.", stderr=True)
        return
    rows, shown = [dict(flattened(item)) for item in items], {}
    for column in columns.split() or dict.fromkeys(path for row in rows for path in row):
        heading, path = column.partition("=")[0], column.rpartition("=")[2]
        if any(cells := [escaped(cell(path, row.get(path))) for row in rows]):
            shown[heading] = cells
    lines, output = list(zip(*shown.values(), strict=True)), console()
    if not (widths := _widths(shown, output.width)):
        for line in lines:
            show_fields(dict(zip(shown, line, strict=True)))
            say()
        return
    # rich's own tables take a third of a millisecond for each row.
    say((_padded([heading.upper() for heading in shown], widths), "bold"))
    for line in lines:
        folded = (_folded(text, width, output) for text, width in zip(line, widths, strict=True))
        for parts in itertools.zip_longest(*folded, fillvalue=""):
            print(_padded(parts, widths))
    sys.stdout.flush()  # What follows may go to stderr.


def _widths(columns: Mapping[str, list[str]], room: int) -> list[int] | None:
    """Prose is narrowed until the table fits, if it can."""
    natural = {name: max(map(cell_len, [name, *cells])) for name, cells in columns.items()}
    widest = max(min(max(natural.values(), default=0), room), _NARROWEST_PROSE)
    for most in range(widest, _NARROWEST_PROSE - 1, -1):
        widths = [min(width, most) if name in _PROSE else width for name, width in natural.items()]
        if sum(widths) + len(_GAP) * (len(widths) - 1) <= room:
            return widths
    return None


def _folded(text: str, width: int, output: "Console") -> list[str]:
    if cell_len(text) <= width:
        return [text]
    from rich.text import Text

    return [line.plain for line in Text(text).wrap(output, width, overflow="fold")]


def _padded(cells: Sequence[str], widths: Sequence[int]) -> str:
    pairs = zip(cells, widths, strict=True)
    return _GAP.join(text + " " * (width - cell_len(text)) for text, width in pairs).rstrip()


def show_fields(fields: Mapping[str, str]) -> None:
    width = max(map(len, fields), default=0)
    for name, text in fields.items():
        if text:
            say((f"{name:{width}}  ", "dim"), text)


def flattened(record: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def cell(path: str, value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, list | tuple):
        return ", ".join(
            item[_NAMED_BY[path]] if path in _NAMED_BY else str(item) for item in value
        )
    if isinstance(value, int) and path.endswith("Ts"):  # In milliseconds.
        return cell("at", value / 1000)
    if isinstance(value, int | float) and _TIME.search(path):
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(value))
    return f"{value:g}" if isinstance(value, float) else str(value)
