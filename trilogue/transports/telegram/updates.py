"""Translates Bot API updates into messages."""

from collections.abc import Sequence

from trilogue.domain.accounts import Identity
from trilogue.domain.messages import Incoming, Move, Origin, Page, Quote
from trilogue.transports.loose import Loose

from .chats import kind_of, name_of
from .content import content_of, is_service

# Edits and reactions are not asked for: neither is something to answer.
WANTED = ("message", "channel_post")
_LONGEST_HANDLE = 64


def page_of(updates: Sequence[Loose], bot: Identity, now: float) -> Page:
    messages = [found for update in updates if (found := translate(update, bot, now))]
    # Only a message without text can announce a move.
    notices = (u["message"] for u in updates if not u["message"]["text"])
    moves = dict.fromkeys(move for notice in notices if (move := _move(notice)))
    return Page(messages, moves=list(moves))


def translate(update: Loose, bot: Identity, now: float) -> Incoming | None:
    """The update's message, if it has one that belongs to an ordinary chat."""
    message = update["message"] or update["channel_post"]
    chat = message["chat"]
    # These two mark a separate chat that may reuse an ordinary chat's id.
    if not chat["id"].id or message["business_connection_id"] or message["guest_query_id"]:
        return None
    sender = _sender(message)
    text = _text(message)
    shape, media = content_of(message)
    is_notice = media is not None and is_service(media) and not text
    replied_to = _replied_to(message)
    return Incoming(
        conversation=chat["id"].id,
        thread=message["message_thread_id"].id if message["is_topic_message"] else "",
        kind=kind_of(chat),
        title=name_of(chat),
        id=message_id(message) or f"update-{update['update_id'].id or now}",
        sender_id=sender["id"].id,
        sender_name=name_of(sender),
        origin=_origin(message),
        occurred_at=message["date"].number or now,
        text=text,
        format=shape,
        media=media,
        quote=_quote(message, replied_to),
        mentioned=_is_us(replied_to["from"], bot) or _mentions(message, bot),
        # An answer in a channel would be a broadcast to every subscriber.
        passive=is_notice or chat["type"].text == "channel",
        in_album=bool(message["media_group_id"]),
    )


def message_id(message: Loose) -> str | None:
    """None for ephemeral and deferred messages, which all have the id 0."""
    found = message["message_id"].id
    return None if found in ("", "0") else found


def _move(message: Loose) -> Move | None:
    """A group that becomes a supergroup says so under its old id, and again under its new one."""
    here = message["chat"]["id"].id
    old = message["migrate_from_chat_id"].id or here
    new = message["migrate_to_chat_id"].id or here
    return Move(old, new) if here and old != new else None


def _sender(message: Loose) -> Loose:
    # Beside `sender_chat`, `from` is a dummy that all anonymous senders share.
    candidates = (message["sender_chat"], message["from"])
    return next((party for party in candidates if party["id"].id), message["chat"])


def _origin(message: Loose) -> Origin:
    is_bot = message["from"]["is_bot"] and not message["sender_chat"]
    return "bot" if is_bot or message["is_automatic_forward"] else "person"


def _text(message: Loose) -> str:
    return message["text"].text or message["caption"].text


def _replied_to(message: Loose) -> Loose:
    # In a topic, a message that replies to nothing points at the topic's creation.
    original = message["reply_to_message"]
    return Loose() if original["forum_topic_created"] else original


def _quote(message: Loose, replied_to: Loose) -> Quote | None:
    excerpt = message["quote"]["text"].text
    if original := message_id(replied_to):
        return Quote(original, name_of(_sender(replied_to)), excerpt or _text(replied_to))
    # From another chat, where its id means something else.
    return Quote("", text=excerpt) if excerpt else None


def _mentions(message: Loose, bot: Identity) -> bool:
    entities = message["entities"].elements + message["caption_entities"].elements
    if not entities:
        return False
    units = _text(message).encode("utf-16-le", "surrogatepass")  # Offsets count UTF-16 units.
    handles = tuple(f"@{handle}".lower() for handle in bot.handles)
    for entity in entities:
        start, length = entity["offset"].integer or 0, entity["length"].integer or 0
        end = start + length
        span = units[2 * max(start, end - _LONGEST_HANDLE) : 2 * end].decode("utf-16-le", "replace")
        match entity["type"].text:
            case "mention" | "bot_command" if span.lower().endswith(handles):
                return True
            case "text_mention" if _is_us(entity["user"], bot):
                return True
    return False


def _is_us(user: Loose, bot: Identity) -> bool:
    """An account that only receives has no id, and so is nobody."""
    return bool(bot.id) and user["id"].id == bot.id
