"""Translates room events into messages."""

import math
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import attrs

from trilogue.domain.messages import Format, Incoming, Media, Origin, Quote
from trilogue.transports.loose import Loose

from .rooms import Room, arrival

_CARRIERS = ("m.room.message", "m.sticker", "m.room.encrypted")
_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("m.text", "m.notice", "m.emote"), "text"),
    **dict.fromkeys(("m.image", "m.sticker"), "image"),
    **dict.fromkeys(("m.file", "m.audio", "m.video"), "file"),
}


def translate(
    events: Sequence[Loose], room: Room, now: float, *, passive: bool = False
) -> list[Incoming]:
    """The messages among a room's events, which are given oldest first."""
    first_for_us = arrival(events, room.me).index
    heading = {"conversation": room.id, "kind": room.kind, "title": room.title, "size": room.size}
    messages: list[Incoming] = []
    for index, event in enumerate(events):
        if not _is_message(event):
            continue
        message = _message(event, room, now, heading)
        # The inbox orders a page by time, but servers' clocks differ and milliseconds tie.
        earliest = math.nextafter(messages[-1].occurred_at, math.inf) if messages else -math.inf
        messages.append(
            attrs.evolve(
                message,
                occurred_at=max(message.occurred_at, earliest),
                passive=message.passive or passive or index < first_for_us,
            )
        )
    return messages


def _is_message(event: Loose) -> bool:
    relation = event["content"]["m.relates_to"]["rel_type"].text
    is_new = relation not in ("m.replace", "m.annotation")
    return event["type"].text in _CARRIERS and is_new and bool(event["event_id"].text)


def _message(event: Loose, room: Room, now: float, heading: dict[str, Any]) -> Incoming:
    content = event["content"]
    relation = content["m.relates_to"]
    thread = relation["event_id"].text if relation["rel_type"].text == "m.thread" else ""
    quoted = relation["m.in_reply_to"]["event_id"].text
    # A reply that "falls back" is only there for clients that know no threads. That of a thread's
    # first message is kept, since it tells what the thread is about.
    if relation["is_falling_back"] and quoted != thread:
        quoted = ""
    text, shape, media = _content(event)
    milliseconds = event["origin_server_ts"].number
    return Incoming(
        **heading,
        thread=thread,
        id=event["event_id"].text,
        sender_id=event["sender"].text,
        sender_name=room.name_of(event["sender"].text),
        origin=_origin(event, room.me),
        occurred_at=milliseconds / 1000 if milliseconds else now,
        text=_without_quoted_lines(text) if relation["m.in_reply_to"] else text,
        format=shape,
        media=media,
        quote=Quote(quoted) if quoted else None,
        mentioned=_mentions(content, room.me),
        echo_key=event["unsigned"]["transaction_id"].text,
        # With no content it was deleted before we saw it.
        passive=room.encrypted or event["type"].text == "m.room.encrypted" or not content.fields,
    )


def _origin(event: Loose, me: str) -> Origin:
    # A device gets each of its own events back with the transaction id.
    if event["sender"].text == me and not event["unsigned"]["transaction_id"].text:
        return "native"
    return "bot" if event["content"]["msgtype"].text == "m.notice" else "person"


def _content(event: Loose) -> tuple[str, Format, Media | None]:
    content = event["content"]
    kind = content["msgtype"].text or event["type"].text
    body = content["body"].text
    match shape := _FORMATS.get(kind, "unsupported"):
        case "text":
            return body, shape, None
        case "unsupported":
            return body, shape, Media(kind[:64])
    name = content["filename"].text or body
    reference = url if (url := content["url"].text).startswith("mxc://") else ""
    info = content["info"]
    media = Media(kind, name, reference, info["mimetype"].text, info["size"].integer)
    return "" if body == name else body, shape, media


def _without_quoted_lines(body: str) -> str:
    """Older clients begin a reply with the original, as in "> <@ann:example.org> Hello"."""
    if not body.startswith(("> <@", "> * <@")):
        return body
    return body.partition("\n\n")[2] or body


def _mentions(content: Loose, me: str) -> bool:
    if content["m.mentions"]:
        return any(user.text == me for user in content["m.mentions"]["user_ids"].elements)
    # Older clients link to the user. A link inside the quoted original is not this sender's.
    markup = unquote(content["formatted_body"].text.rpartition("</mx-reply>")[2])
    return any(f"https://matrix.to/#/{me}{end}" in markup for end in "\"'?")
