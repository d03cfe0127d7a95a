"""Translates a robot callback into messages."""

import attrs

from trilogue.domain.messages import Format, Incoming, Media, Quote
from trilogue.transports.loose import Loose

NOT_STAFF = "opaque:"
"""Starts the id of a sender whose staff id DingTalk withholds. No direct send can reach them."""

_FORMATS: dict[str, Format] = {"picture": "image", "video": "file", "audio": "file", "file": "file"}


def translate(callback: Loose, now: float) -> list[Incoming]:
    """One message, and one more for each further picture of a rich text."""
    conversation, message_id = callback["conversationId"].id, callback["msgId"].id
    if not (conversation and message_id):
        return []
    is_direct = callback["conversationType"].id == "1"
    kind = callback["msgtype"].text
    content = callback["text"] if kind == "text" else callback["content"]
    first = Incoming(
        conversation=conversation,
        kind="direct" if is_direct else "group",
        title=callback["senderNick" if is_direct else "conversationTitle"].text,
        id=message_id,
        sender_id=callback["senderStaffId"].id or NOT_STAFF + callback["senderId"].id,
        sender_name=callback["senderNick"].text,
        occurred_at=(callback["createAt"].number or 0) / 1000 or now,
        text=_text(content),
        quote=_quote(callback),
        mentioned=_mentions_us(callback),
    )
    if not (files := _media(kind, content)):
        return [first]
    (shape, media), *further = files
    bare = attrs.evolve(first, text="", quote=None)
    return [attrs.evolve(first, format=shape, media=media)] + [
        attrs.evolve(bare, id=f"{first.id}#{number}", format=shape, media=media)
        for number, (shape, media) in enumerate(further, 2)
    ]


def _text(content: Loose) -> str:
    """Trimmed, since a space is left where the robot's name was. A voice note has a transcript."""
    pieces = [piece["text"].text.strip("\n") for piece in content["richText"].elements]
    text = content["content"].text or content["text"].text or content["recognition"].text
    return (text or "\n".join(filter(None, pieces))).strip()


def _media(kind: str, content: Loose) -> list[tuple[Format, Media]]:
    if kind == "text":
        return []
    if kind == "richText":
        codes = (piece["downloadCode"].text for piece in content["richText"].elements)
        return [("image", Media("picture", reference=code)) for code in codes if code]
    if kind in _FORMATS:
        return [
            (_FORMATS[kind], Media(kind, content["fileName"].text, content["downloadCode"].text))
        ]
    return [("unsupported", Media(kind[:64]))]


def _quote(callback: Loose) -> Quote | None:
    replied = callback["text"]["repliedMsg"]
    # The robot's own messages are stored under the key that their send returned.
    quoted = callback["originalProcessQueryKey"].text or replied["msgId"].id
    text = replied["content"].text or _text(replied["content"])
    return Quote(quoted, replied["senderNick"].text, text) if quoted or text else None


def _mentions_us(callback: Loose) -> bool:
    me = callback["chatbotUserId"].text
    named = (user["dingtalkId"].text for user in callback["atUsers"].elements)
    return callback["isInAtList"].value is True or (bool(me) and me in named)
