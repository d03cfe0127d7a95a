"""Plain JSON data as a table, or as a block of fields."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from .terminal import console, escaped, say

Row = Mapping[str, Any]

_PROSE = ("text", "preview", "entry", "reason", "title", "error", "question", "answer", "arguments")
_NARROWEST_PROSE = 20
_TIMES = ("at", "until", "start", "ts", "ackedAt")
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
    if sum(_least_width(*column) + 2 for column in shown.items()) - 2 > output.width:
        for line in lines:
            show_fields(dict(zip(shown, line, strict=True)))
            say()
        return
    table = Table(box=None, pad_edge=False)
    for heading in shown:
        table.add_column(heading.upper(), overflow="fold", no_wrap=heading not in _PROSE)
    for line in lines:
        table.add_row(*map(Text, line))
    output.print(table)


def _least_width(heading: str, cells: list[str]) -> int:
    width = max(map(cell_len, [heading, *cells]))
    return min(width, _NARROWEST_PROSE) if heading in _PROSE else width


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
    if isinstance(value, int | float) and path.rpartition("_")[2] in _TIMES:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(value))
    return f"{value:g}" if isinstance(value, float) else str(value)
