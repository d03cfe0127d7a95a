"""Reads what `poll_inbound` answers, so that asking again for the same events is harmless."""

import hashlib
import json
from collections import Counter
from typing import Any

import attrs

from trilogue.domain.imports import ToolReply
from trilogue.domain.messages import Incoming, Media
from trilogue.transports.generic.addresses import address
from trilogue.transports.generic.dialect import LONGEST_ID
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import TransportError

from .sending import body_of

_LONGEST_EVENT = 32_000
_EARLIEST = 10**9  # In 2001.


@attrs.frozen
class Event:
    contact: str
    timestamp: float | None
    message: Incoming
    shown: Any
    """The event as the server gave it, unless it is too long for a prompt."""


def poll_arguments(source: str, latest: float) -> dict[str, Any]:
    """Polls overlap, since a later event may bear the latest timestamp again."""
    return {"source": source, "since": latest - 1} if latest > 1 else {"source": source}


def events_of(reply: ToolReply, source: str, now: float) -> list[Event]:
    """Oldest first."""
    listed = body_of(reply)["events"]
    if reply.isError or not isinstance(listed.value, list):
        raise TransportError("poll_inbound gave no list of events")
    events, equals = [], Counter[str]()
    raws = [raw for raw in listed.elements if raw.fields]
    for place, raw in enumerate(sorted(raws, key=lambda raw: raw["timestamp"].number or 0)):
        contact, timestamp = _id(raw, "contact_ref") or "unknown", raw["timestamp"].number
        text = next(filter(None, (raw[key].text for key in ("text", "body", "message"))), "")
        # Equal events share a timestamp, so every poll has all of them and numbers them alike.
        likeness = hashlib.sha256(json.dumps([timestamp, contact, text]).encode()).hexdigest()[:32]
        if not (given_id := _id(raw, "messageId", "message_id", "provider_message_id", "id")):
            equals[likeness] += 1
        where = address(source, contact)
        message = Incoming(
            conversation=where.conversation,
            id=given_id or f"polled-{likeness}-{equals[likeness]}",
            sender_id=where.sender or where.conversation,
            sender_name=raw["sender_name"].text[:LONGEST_ID],
            occurred_at=_seconds(timestamp, now) + place * 1e-6,  # Ties keep the server's order.
            text=text,
            format="text" if text else "unsupported",
            media=None if text else Media(raw["type"].text[:40] or "event"),
        )
        brief = {"timestamp": timestamp, "text": text[:_LONGEST_EVENT], "clipped": True}
        fits = len(json.dumps(raw.value, ensure_ascii=False)) <= _LONGEST_EVENT
        events.append(Event(contact, timestamp, message, raw.value if fits else brief))
    return events


def _id(raw: Loose, *keys: str) -> str:
    return next(filter(None, (raw[key].id for key in keys)), "")[:LONGEST_ID]


def _seconds(timestamp: float | None, now: float) -> float:
    """The unit is not documented. What is neither Unix seconds nor milliseconds counts as now."""
    for per_second in (1, 1000):
        if timestamp and _EARLIEST < timestamp / per_second < 10 * _EARLIEST:
            return timestamp / per_second
    return now
