"""Readable text, with its styles kept beside it."""

from collections.abc import Iterable
from typing import Literal

import attrs

Style = Literal["bold", "italic", "strike", "code", "pre", "link", "quote"]


@attrs.frozen
class Span:
    style: Style
    start: int
    end: int
    """Offsets count code points."""
    target: str = ""
    """A link's URL (http, https or mailto), or the language of "pre"."""


@attrs.frozen
class Styled:
    text: str
    spans: tuple[Span, ...] = ()
    """In order, outer before inner. None is empty, crosses another or is inside its own style."""

    def within(self, style: Style, target: str = "") -> "Styled":
        """The same, with one more style over all of it."""
        if not self.text.strip():
            return self
        inner = (span for span in self.spans if span.style != style)
        return Styled(self.text, (Span(style, 0, len(self.text), target), *inner))


def join(pieces: Iterable[Styled], separator: str = "") -> Styled:
    texts: list[str] = []
    spans: list[Span] = []
    at = 0
    for piece in pieces:
        texts.append(piece.text)
        spans += (Span(s.style, at + s.start, at + s.end, s.target) for s in piece.spans)
        at += len(piece.text) + len(separator)
    return Styled(separator.join(texts), tuple(spans))


def with_url(label: str, url: str) -> str:
    """How a link reads where it cannot be one."""
    return label if url in (label, f"mailto:{label}") else f"{label} ({url})"
