"""Markdown as text and entities. No markup is sent, so there is none for Telegram to misread."""

import re
from typing import Any

from trilogue.domain.splitting import utf16_length
from trilogue.transports.markup import Span, parse

MAX_LENGTH = 4096
_MAX_ENTITIES = 100  # Telegram drops the rest, and with them their links.

_TYPES = {
    "bold": "bold",
    "italic": "italic",
    "strike": "strikethrough",
    "code": "code",
    "pre": "pre",
    "link": "text_link",
    "quote": "blockquote",
}
_TARGETS = {"link": "url", "pre": "language"}
# Telegram refuses a whole message over one link that it finds odd, such as one to localhost.
_USUAL_URL = re.compile(r"https?://([a-z0-9-]{1,63}\.){1,8}[a-z]{2,63}([/?#][!-~]*)?", re.I | re.A)


def render(markdown: str) -> tuple[str, list[dict[str, Any]]]:
    styled = parse(markdown)
    if not styled.text.strip():
        return markdown, []
    text, spans = styled.text, [span for span in styled.spans if not _is_odd_link(span)]
    asides = sorted((span.end, _aside(text, span)) for span in styled.spans if _is_odd_link(span))

    def offset(at: int) -> int:
        return utf16_length(text[:at] + "".join(aside for end, aside in asides if end <= at))

    entities = [_entity(span, offset(span.start), offset(span.end)) for span in spans]
    for end, aside in reversed(asides):
        text = text[:end] + aside + text[end:]
    return text, entities


def measure(markdown: str) -> int:
    """How much of a message it fills, on a scale on which `MAX_LENGTH` is all of it."""
    text, entities = render(markdown)
    hidden = sum(len(entity.get("url", "")) for entity in entities)
    return max(utf16_length(text) + hidden, len(entities) * MAX_LENGTH // _MAX_ENTITIES)


def _is_odd_link(span: Span) -> bool:
    return span.style == "link" and not _USUAL_URL.fullmatch(span.target)


def _aside(text: str, link: Span) -> str:
    """The link's address, to be written out after its text."""
    address = link.target.removeprefix("mailto:")
    return "" if text[link.start : link.end] in (address, link.target) else f" ({address})"


def _entity(span: Span, start: int, end: int) -> dict[str, Any]:
    entity = {"type": _TYPES[span.style], "offset": start, "length": end - start}
    return entity | {_TARGETS[span.style]: span.target} if span.target else entity
