"""Translates the lines of `dws event consume`."""

from trilogue.domain.messages import Incoming, Kind, Media, Quote
from trilogue.transports.loose import Loose

_MENTION = "user_im_message_receive_at"

KINDS: dict[str, Kind] = {
    _MENTION: "group",
    "user_im_message_receive_o2o_all": "direct",
    "user_im_message_receive_group_all": "group",
}
"""A mention comes on two of these streams under one id, so the runtime makes one row of it."""


def translate(event: Loose, now: float) -> Incoming | None:
    kind, conversation = KINDS.get(event["type"].text), event["conversation_id"].id
    message_id = event["message_id"].id or event["event_id"].id
    if not (kind and conversation and message_id):
        return None
    sender_id, name = event["sender_open_dingtalk_id"].id, event["sender"].text
    milliseconds = event["event_time"].number or event["timestamp"].number
    text = _text(event)
    return Incoming(
        conversation=conversation,
        kind=kind,
        title=name if kind == "direct" else "",
        id=message_id,
        sender_id=sender_id,
        sender_name=name,
        origin="person" if sender_id else "unknown",
        occurred_at=milliseconds / 1000 if milliseconds else now,
        text=text,
        format="text" if text else "unsupported",
        media=None if text else Media("unknown"),
        quote=_quote(event["quoted_message"]),
        mentioned=event["type"].text == _MENTION,
    )


def _text(event: Loose) -> str:
    forwarded = [
        f"> {each['sender'].text}: {each['content'].text}"
        for each in event["forward_messages"].elements
        if each["content"].text
    ]
    return "\n".join(filter(None, [event["content"].text, *forwarded]))


def _quote(quoted: Loose) -> Quote | None:
    quote = Quote(quoted["message_id"].id, quoted["sender"].text, quoted["content"].text)
    return quote if quote.id or quote.text else None
