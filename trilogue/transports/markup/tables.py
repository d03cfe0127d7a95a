"""Tables, as columns of plain text for a fixed-width font."""

import itertools
import re
import unicodedata
from collections.abc import Callable

from .styled import Styled, with_url

_RULER = re.compile(r"[ \t]*+\|?+(?: *+:?-++:? *+(?:\||\r?$))++\s*+")
_BORDER = re.compile(r"(?<!\\)\|")
_WIDEST = 40  # A longer cell sticks out, and so does not pad every other row.


def starts(lines: list[str], at: int) -> bool:
    ruler = lines[at + 1] if at + 1 < len(lines) else ""
    if "|" not in lines[at] or "|" not in ruler or not _RULER.fullmatch(ruler):
        return False
    return len(_cells(lines[at])) == len(_cells(ruler))


def end(lines: list[str], start: int) -> int:
    return next((at for at in range(start + 2, len(lines)) if "|" not in lines[at]), len(lines))


def align(lines: list[str], read: Callable[[str], Styled]) -> Styled:
    """`lines` are the head and the rows, without the ruler between them."""
    rows = [[_flat(read(cell)) for cell in _cells(line)] for line in lines]
    widths: dict[int, int] = {}
    for column, cell in itertools.chain.from_iterable(map(enumerate, rows)):
        widths[column] = min(max(widths.get(column, 1), _width(cell)), _WIDEST)
    rows.insert(1, ["-" * widths[column] for column in range(len(rows[0]))])
    padded = (
        " | ".join(cell + " " * (widths[column] - _width(cell)) for column, cell in enumerate(row))
        for row in rows
    )
    return Styled("\n".join(line.rstrip() for line in padded)).within("pre")


def _cells(line: str) -> list[str]:
    cells = _BORDER.split(line.strip().removeprefix("|"))
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _flat(cell: Styled) -> str:
    pieces: list[str] = []
    at = 0
    for link in (span for span in cell.spans if span.style == "link"):
        label = cell.text[link.start : link.end]
        pieces += cell.text[at : link.start], with_url(label, link.target)
        at = link.end
    return "".join(pieces) + cell.text[at:]


def _width(text: str) -> int:
    shown = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)
