"""Writes styled text in a platform's own marks."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from html import escape as escape_html

from .blocks import parse
from .styled import Span, Styled, with_url

_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_TAGS = {"bold": "strong", "italic": "em", "strike": "del", "code": "code", "quote": "blockquote"}
_BREAK_AT_BLOCK = re.compile(r"<br>(?=<pre>|<blockquote>)|(?:(?<=</pre>)|(?<=</blockquote>))<br>")
_INDENT = re.compile(r"(?<=<br>) +")


def marked(
    styled: Styled,
    marks: Mapping[str, tuple[str, str]],
    escape: Callable[[str], str] = lambda text: text,
) -> str:
    """Put each style's opening and closing mark around its text, which goes through `escape`.

    "{target}" in a mark stands for the span's, as in `{"link": ("<{target}|", ">")}`. A quote's
    mark goes before each of its lines if it has no closing one. Without marks, a link reads
    "text (url)", a quote keeps its "> ", and other styles are dropped.
    """

    def wrap(span: Span, inner: str) -> str:
        if span.style == "link" and "link" not in marks:
            label = styled.text[span.start : span.end]
            return inner + escape(with_url(label, span.target).removeprefix(label))
        unmarked = (escape("> ") if span.style == "quote" else "", "")
        opening, closing = (
            mark.replace("{target}", escape(span.target))
            for mark in marks.get(span.style, unmarked)
        )
        if span.style == "quote" and not closing:
            return "\n".join(opening + line for line in inner.split("\n"))
        if span.style in ("bold", "italic", "strike"):
            # Chat apps ignore a mark that is beside a space, or is closed on another line.
            return _LINE.sub(lambda line: opening + line[0] + closing, inner)
        return opening + inner + closing

    return _render(styled, wrap, escape)


def plain(text: str) -> str:
    """For a platform with no styles. What is struck out stays marked, or it would read as true."""
    return marked(parse(text), {"strike": ("~~", "~~")})


def html(text: str) -> str | None:
    """HTML in which no tag comes from the text, or `None` if the text has no styles."""
    styled = parse(text)
    if not styled.spans:
        return None

    def wrap(span: Span, inner: str) -> str:
        if span.style == "link":
            return f'<a href="{escape_html(span.target)}">{inner}</a>'
        if span.style == "pre":
            language = f' class="language-{span.target}"' if span.target else ""
            code = escape_html(styled.text[span.start : span.end], quote=False)
            return f"<pre><code{language}>{code}</code></pre>"
        return f"<{_TAGS[span.style]}>{inner}</{_TAGS[span.style]}>"

    page = _render(styled, wrap, lambda text: escape_html(text, quote=False).replace("\n", "<br>"))
    return _BREAK_AT_BLOCK.sub("", _INDENT.sub(lambda spaces: "&nbsp;" * len(spaces[0]), page))


def _render(styled: Styled, wrap: Callable[[Span, str], str], escape: Callable[[str], str]) -> str:
    waiting = deque(styled.spans)

    def between(at: int, end: int) -> str:
        pieces = []
        while waiting and waiting[0].start < end:
            span = waiting.popleft()
            pieces.append(escape(styled.text[at : span.start]))
            pieces.append(wrap(span, between(span.start, span.end)))
            at = span.end
        return "".join(pieces) + escape(styled.text[at:end])

    return between(0, len(styled.text))
