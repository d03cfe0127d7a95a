"""Reads Markdown line by line, so that all that is not Markdown stays exactly as written.

A CommonMark parser would renumber lists, join lines and drop indentation and blank lines.
"""

import functools
import itertools
import re
from collections.abc import Iterator

from . import tables
from .styled import Styled, join
from .syntax import BULLET, FENCE, HEADING, QUOTE

_MAYBE_INLINE = re.compile(r"[*`]|~~|\]\(|_(?<![^\W_]_)")
_LINE_MARKS = re.compile(r"\n[ \t]*+[-#>|:]")


@functools.lru_cache(maxsize=4)  # A part is read to be measured, and again for each rendering.
def parse(text: str) -> Styled:
    """The readable text and its styles. Text with no Markdown comes back as it is."""
    if not (_MAYBE_INLINE.search(text) or _LINE_MARKS.search(f"\n{text}")):
        return Styled(text)
    styled = join(_blocks(text, is_quoted=False))
    return styled if styled.text.strip() else Styled(text)


def _blocks(text: str, is_quoted: bool) -> Iterator[Styled]:
    at = 0
    for fence in FENCE.finditer(text):
        if fence["code"].strip():
            yield _prose(text[at : fence.start()], is_quoted)
            lines = (line.removeprefix(fence["indent"]) for line in fence["code"].split("\n"))
            yield Styled("\n".join(lines)).within("pre", fence["language"] or "")
            at = fence.end()
    yield _prose(text[at:], is_quoted)


def _prose(text: str, is_quoted: bool) -> Styled:
    pieces = []
    for quotes, run in itertools.groupby(text.split("\n"), lambda line: bool(QUOTE.match(line))):
        lines = list(run)
        # Only one level of quoting is read, as no platform shows more.
        if quotes and not is_quoted and any(line[1:].strip() for line in lines):
            inner = "\n".join(line[1:].removeprefix(" ") for line in lines)
            pieces.append(join(_blocks(inner, is_quoted=True)).within("quote"))
        else:
            pieces += _paragraphs(lines)
    return join(pieces, "\n")


def _paragraphs(lines: list[str]) -> Iterator[Styled]:
    at = 0
    while at < len(lines):
        line, end = lines[at], at + 1
        if tables.starts(lines, at):
            end = tables.end(lines, at)
            yield tables.align([line, *lines[at + 2 : end]], _inline)
        elif heading := HEADING.match(line):
            yield _inline(line[heading.end() :]).within("bold")
        else:
            while line.strip() and end < len(lines) and _continues(lines, end):
                end += 1
            if bullet := BULLET.match(line):
                line = f"{bullet['indent']}• {line[bullet.end() :]}"
            yield _inline("\n".join([line, *lines[at + 1 : end]]))
        at = end


def _continues(lines: list[str], at: int) -> bool:
    line = lines[at]
    is_new = HEADING.match(line) or BULLET.match(line) or tables.starts(lines, at)
    return bool(line.strip()) and not is_new


def _inline(text: str) -> Styled:
    if not _MAYBE_INLINE.search(text):
        return Styled(text)
    from .inline import read_inline  # It loads markdown-it, which most replies never need.

    return read_inline(text)
