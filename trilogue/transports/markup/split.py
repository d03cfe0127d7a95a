"""Cuts Markdown into parts that each read well alone."""

import bisect
import re
from collections.abc import Callable

from trilogue.domain.splitting import split_text

from .render import plain
from .syntax import BULLET, FENCE, HEADING, LINK, QUOTE

_GAP = re.compile(r"\s*\n| ?(?=\S)|\s*")
_PHRASE = re.compile(rf"`[^`\n]++`|\*\*[^*\n]++\*\*|~~[^~\n]++~~|{LINK.pattern}", re.VERBOSE)
_MOST_SHRINKAGE = 4  # Text that is this many times the limit is not tried in one piece.


def split_rendered(
    text: str, markdown: bool, limit: int, measure: Callable[[str], int]
) -> list[str]:
    """Cut a reply of either kind. `measure` gives a part's size as the platform will count it."""
    return (split_markdown if markdown else split_text)(text, limit, measure)


def split_plainly(text: str, markdown: bool, limit: int) -> list[str]:
    """For a platform that counts characters, and is given Markdown as `plain` text."""
    return split_rendered(text, markdown, limit, lambda p: len(plain(p) if markdown else p))


def split_markdown(text: str, limit: int, measure: Callable[[str], int] = len) -> list[str]:
    """Parts of the source that each `measure` at most `limit`. Only white space at a cut is lost.

    A code block that is cut is closed, and opened again in the next part. `measure` may render
    the part, and need not grow with it.
    """
    text = text.rstrip()
    if text and len(text) <= limit * _MOST_SHRINKAGE and measure(text) <= limit:
        return [text]
    source = _Source(text)
    parts = []
    start, room = source.resume(0), limit
    while start < len(text):
        while True:
            end = source.cut(start, room)
            part = source.part(start, end)
            if (size := measure(part)) <= limit:
                break
            if room == 1:
                part = text[start:end]  # The limit has no room for a fence.
                break
            room = max(1, min(room, end - start) * limit // size)
        if text[start:end].strip():
            parts.append(part)
        # The next part is likely to be as dense, and measuring one that is too long is slow.
        room = min(limit, max(room, (end - start) * limit // (size or 1)))
        start = source.resume(end)
    return parts


class _Source:
    def __init__(self, text: str) -> None:
        self._text = text
        self._fences = list(FENCE.finditer(text))

    def cut(self, start: int, room: int) -> int:
        """Where a part that has `room` characters of the source should end."""
        text = self._text
        if start + room >= len(text):
            return len(text)
        window = text[start : start + room + 1]
        first = next(iter(split_text(window, room)), "")
        if not first or not window.startswith(first):
            return start + max(1, len(window) - len(window.lstrip()))
        end = start + len(first)
        if fence := self._fence_at(end):
            if end <= fence.start("code") and fence.start() > start:
                return fence.start()
            return min(end, max(fence.end("code"), start + 1))
        for phrase in _PHRASE.finditer(text, start, end + room):
            if start < phrase.start() < end < phrase.end():
                end = phrase.start()
        # In "5 - 3", the dash must not come to start a line.
        is_mark = any(mark.match(text, self.resume(end)) for mark in (BULLET, HEADING, QUOTE))
        if is_mark and "\n" not in text[end : self.resume(end)]:
            return max(text.rfind(" ", start, end - 1), start + 1)
        return end

    def part(self, start: int, end: int) -> str:
        part = self._text[start:end].rstrip()
        if (fence := self._fence_at(start)) and start >= fence.start("code"):
            part = f"{fence['indent']}{fence['mark']}{fence['language'] or ''}\n{part}"
        if fence := self._fence_at(end):
            part = f"{part}\n{fence['mark']}"
        return part

    def resume(self, end: int) -> int:
        """Where the next part starts: past blank lines, and a fence that has been closed."""
        gap = _GAP.match(self._text, end)
        start = gap.end() if gap else end
        if (fence := self._fence_at(start)) and start >= fence.end("code"):
            return self.resume(fence.end())
        return start

    def _fence_at(self, at: int) -> re.Match[str] | None:
        before = bisect.bisect_left(self._fences, at, key=re.Match.start)
        fence = self._fences[before - 1] if before else None
        return fence if fence and at < fence.end() else None
