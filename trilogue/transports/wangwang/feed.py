"""Reads the merchant's feed, which spans all of its conversations."""

from collections.abc import Sequence

import attrs

from trilogue.domain.messages import Format, Incoming, Media, Origin
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import TransportError

_ORIGINS: dict[str, Origin] = {"1": "person", "2": "native", "3": "echo"}
_FORMATS: dict[str, Format] = {"1": "text", "2": "markdown"}


class WrongMerchant(TransportError):
    def __init__(self) -> None:
        super().__init__("WANGWANG_MERCHANT_MISMATCH: The gateway gives another merchant's events")


@attrs.frozen
class FeedPage:
    messages: Sequence[Incoming]
    skipped: int
    """Events of another merchant, or that name no conversation."""
    next_since: int
    has_more: bool
    shows_merchant: bool


def read_page(data: Loose, merchant: str, since: int, now: float) -> FeedPage:
    """Raises `TransportError` where following the page's cursor could lose messages."""
    next_since = data["nextSinceId"].integer
    if next_since is None or not isinstance(data["events"].value, list):
        raise TransportError("WANGWANG_PAGE_INVALID: The gateway's page lacks events or a cursor")
    if next_since < since:
        raise TransportError("WANGWANG_CURSOR_REGRESSION: The gateway's cursor went backwards")
    events = data["events"].elements
    named = {event["merchantId"].id for event in events} - {""}
    # Among our own, a stray event is skipped. With none of ours, the cursor may be theirs too.
    if named and merchant not in named:
        raise WrongMerchant
    messages = [
        _translate(event, merchant, f"{next_since}.{position}", now)
        for position, event in enumerate(events)
        if event["merchantId"].id in (merchant, "") and event["conversationId"].id
    ]
    has_more = bool(data["hasMore"]) and next_since > since
    return FeedPage(messages, len(events) - len(messages), next_since, has_more, bool(named))


def _translate(event: Loose, merchant: str, position: str, now: float) -> Incoming:
    buyer, nick = event["customerId"].id, event["customerNick"].text
    origin = _ORIGINS.get(event["senderType"].id, "unknown")
    if origin == "person" and not buyer:
        origin = "unknown"  # There is nobody to answer.
    milliseconds = event["msgTime"].number
    text, shape, media = _content(event)
    return Incoming(
        conversation=event["conversationId"].id,
        title=nick,
        id=event["messageId"].id or f"event-{event['eventId'].id or position}",
        # Every event names the buyer, whoever wrote it.
        sender_id={"person": buyer, "unknown": ""}.get(origin, merchant),
        sender_name=nick if origin == "person" else "",
        origin=origin,
        occurred_at=milliseconds / 1000 if milliseconds else now,
        text=text,
        format=shape,
        media=media,
    )


def _content(event: Loose) -> tuple[str, Format, Media | None]:
    kind, text = event["msgType"].id, event["textContent"].text
    if kind in _FORMATS and (text := text or event["content"].text):
        return text, _FORMATS[kind], None
    # For an unknown type, `content` may be anything, a signed URL included.
    return text, "unsupported", Media(f"msgType {kind[:32] or 'missing'}")
