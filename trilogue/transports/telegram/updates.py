"""Translates Bot API updates into messages."""

from collections.abc import Sequence

import attrs

from trilogue.domain.messages import Alert, Format, Incoming, Kind, Media, Origin, Quote
from trilogue.transports.loose import Loose

# Edits and reactions are not asked for: neither is something to answer.
WANTED = ("message", "channel_post")

# In order of precedence, since an animation also has `document`, and a venue `location`.
_CONTENT: dict[str, Format] = {
    **dict.fromkeys(("photo", "sticker"), "image"),
    **dict.fromkeys(("animation", "document", "audio", "voice", "video", "video_note"), "file"),
    **dict.fromkeys(("venue", "location", "contact", "poll", "checklist", "dice"), "unsupported"),
    **dict.fromkeys(("game", "story", "paid_media", "invoice", "rich_message"), "unsupported"),
}
_ENVELOPE = frozenset(
    {"message_id", "message_thread_id", "is_topic_message", "date", "chat", "from"}
    | {"sender_chat", "reply_to_message", "has_protected_content"}
)


@attrs.frozen
class Bot:
    id: str
    username: str


def translate(update: Loose, bot: Bot, now: float) -> Incoming | None:
    """The update's message, if it has one that belongs to an ordinary chat."""
    message = update["message"] or update["channel_post"]
    chat = message["chat"]
    # These two mark a separate chat that may reuse an ordinary chat's id.
    if not chat["id"].id or message["business_connection_id"] or message["guest_query_id"]:
        return None
    sender = _sender(message)
    text = _text(message)
    shape, media = _content(message)
    is_service = media is not None and media.type not in _CONTENT and not text
    replied_to = _replied_to(message)
    return Incoming(
        conversation=chat["id"].id,
        thread=message["message_thread_id"].id if message["is_topic_message"] else "",
        kind=_kind(chat),
        title=_name(chat),
        id=message_id(message) or f"update-{update['update_id'].id}",
        sender_id=sender["id"].id,
        sender_name=_name(sender),
        origin=_origin(message),
        occurred_at=message["date"].number or now,
        text=text,
        format=shape,
        media=media,
        quote=_quote(message, replied_to),
        mentioned=replied_to["from"]["id"].id == bot.id or _mentions(message, bot),
        # An answer in a channel would be a broadcast to every subscriber.
        passive=is_service or chat["type"].text == "channel",
    )


def migrations(updates: Sequence[Loose]) -> list[Alert]:
    """An alert for each group that became a supergroup, and so changed its id."""
    return [
        Alert(
            conversation=update["message"]["chat"]["id"].id,
            kind="group",
            flag="migrated",
            detail=migration_notice(successor),
        )
        for update in updates
        if (successor := update["message"]["migrate_to_chat_id"].integer)
    ]


def migration_notice(successor: int) -> str:
    return f"The group became a supergroup, whose id is {successor}"


def message_id(message: Loose) -> str | None:
    """None for ephemeral and deferred messages, which all have the id 0."""
    found = message["message_id"].id
    return None if found in ("", "0") else found


def _kind(chat: Loose) -> Kind:
    is_shared = chat["type"].text not in ("private", "") or chat["id"].id.startswith("-")
    return "group" if is_shared else "direct"


def _sender(message: Loose) -> Loose:
    # Beside `sender_chat`, `from` is a dummy that all anonymous senders share.
    candidates = (message["sender_chat"], message["from"])
    return next((party for party in candidates if party["id"].id), message["chat"])


def _origin(message: Loose) -> Origin:
    is_bot = message["from"]["is_bot"] and not message["sender_chat"]
    return "bot" if is_bot or message["is_automatic_forward"] else "person"


def _name(party: Loose) -> str:
    full_name = f"{party['first_name'].text} {party['last_name'].text}".strip()
    return party["title"].text or full_name or party["username"].text


def _text(message: Loose) -> str:
    return message["text"].text or message["caption"].text


def _content(message: Loose) -> tuple[Format, Media | None]:
    if message["text"].text:
        return "text", None
    for key, shape in _CONTENT.items():
        if part := message[key]:
            part = (part.elements or [part])[-1]  # A photo is a list of sizes, the largest last.
            name = part["file_name"].text or part["title"].text or part["emoji"].text
            return shape, Media(key, name, part["file_id"].text)
    unknown = (key for key in message.fields if key not in _ENVELOPE)
    return "unsupported", Media(next(unknown, "unknown")[:64])


def _replied_to(message: Loose) -> Loose:
    # In a topic, a message that replies to nothing points at the topic's creation.
    original = message["reply_to_message"]
    return Loose() if original["forum_topic_created"] else original


def _quote(message: Loose, replied_to: Loose) -> Quote | None:
    excerpt = message["quote"]["text"].text
    if original := message_id(replied_to):
        return Quote(original, _name(_sender(replied_to)), excerpt or _text(replied_to))
    # From another chat, where its id means something else.
    return Quote("", text=excerpt) if excerpt else None


def _mentions(message: Loose, bot: Bot) -> bool:
    units = _text(message).encode("utf-16-le", "surrogatepass")  # Offsets count UTF-16 units.
    handle = f"@{bot.username}".lower()
    for entity in message["entities"].elements + message["caption_entities"].elements:
        start, length = entity["offset"].integer or 0, entity["length"].integer or 0
        span = units[2 * start : 2 * (start + length)].decode("utf-16-le", "replace")
        match entity["type"].text:
            case "mention" | "bot_command" if span.lower().endswith(handle):
                return True
            case "text_mention" if entity["user"]["id"].id == bot.id:
                return True
    return False
