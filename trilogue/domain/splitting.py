"""Cuts long text into parts that fit a platform's limit."""

import bisect
import unicodedata
from collections.abc import Callable

# Best first: paragraphs, lines, sentences (Latin, then CJK), words.
_BREAKS = (("\n\n",), ("\n",), (". ", "! ", "? ", "\u3002", "\uff01", "\uff1f"), (" ",))
_JOINER = "\u200d"


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def split_text(text: str, limit: int, measure: Callable[[str], int] = len) -> list[str]:
    """Parts that each `measure` at most `limit`. Only white space at a cut is lost.

    `measure` must count every character as at least 1.
    """
    parts = []
    start = 0
    while start < len(text):
        window = text[start : start + limit + 1]
        cut = len(window) if measure(window) <= limit else _cut(window, limit, measure)
        if part := window[:cut].rstrip():
            parts.append(part)
        start += cut
    return parts


def _cut(window: str, limit: int, measure: Callable[[str], int]) -> int:
    fits = bisect.bisect(range(1, len(window)), limit, key=lambda end: measure(window[:end]))
    earliest = fits // 2
    for marks in _BREAKS:
        ends = [at + len(mark) for mark in marks if (at := window.rfind(mark, earliest, fits)) > 0]
        if ends:
            return max(ends)
    return next((at for at in range(fits, earliest, -1) if not _joined(window, at)), max(fits, 1))


def _joined(text: str, at: int) -> bool:
    """Whether a cut here would part an accent from its letter, or tear an emoji apart."""
    is_skin_tone = "\U0001f3fb" <= text[at] <= "\U0001f3ff"
    is_mark = unicodedata.category(text[at]).startswith("M")
    return is_mark or is_skin_tone or _JOINER in text[at - 1 : at + 1]
