"""What a message holds, where that is not text."""

from trilogue.domain.messages import Format, Media
from trilogue.transports.loose import Loose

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
# The fields that say what a thing without a file is: a venue's title and address, say.
_DETAILS = ("title", "address", "question", "emoji", "first_name", "last_name", "phone_number")
_IMPLIED_MIMES = {"photo": "image/jpeg", "video_note": "video/mp4"}
_VIEWABLE = ("image/png", "image/jpeg", "image/webp")


def content_of(message: Loose) -> tuple[Format, Media | None]:
    if message["text"].text:
        return "text", None
    for key, shape in _CONTENT.items():
        if part := message[key]:
            media = _media(key, (part.elements or [part])[-1])  # A photo's largest size is last.
            return "image" if media.mime in _VIEWABLE else shape, media
    unknown = (key for key in message.fields if key not in _ENVELOPE)
    return "unsupported", Media(next(unknown, "unknown")[:64])


def is_service(media: Media) -> bool:
    """Whether it is Telegram's notice of an event, and nothing that a person sent."""
    return media.type not in _CONTENT


def _media(kind: str, part: Loose) -> Media:
    is_moving_sticker = part["is_animated"] or part["is_video"]
    file = part["thumbnail"] if is_moving_sticker else part
    return Media(
        kind,
        name=part["file_name"].text or _details(part),
        reference=file["file_id"].text,
        mime=part["mime_type"].text or _IMPLIED_MIMES.get(kind, ""),
        size=file["file_size"].integer,
    )


def _details(part: Loose) -> str:
    place = [part[axis].number for axis in ("latitude", "longitude")]
    if None not in place:
        return ", ".join(map(str, place))
    return " ".join(text for field in _DETAILS if (text := part[field].text))
