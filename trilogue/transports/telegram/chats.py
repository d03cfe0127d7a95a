"""Chats: their ids, kinds and names. A person's id is positive, and a group's negative."""

import re
from typing import Any

from trilogue.domain.messages import Kind
from trilogue.transports.loose import Loose
from trilogue.transports.webhook import Address

_ID = re.compile(r"-?[0-9]{1,19}")


def address(source: str, contact: str) -> Address:
    """Either may be the chat's id, and the other a mere label."""
    if not _ID.fullmatch(source):
        return Address(contact or source)
    if not _ID.fullmatch(contact):
        return Address(source)
    is_member = source.startswith("-") and not contact.startswith("-")
    return Address(source, contact) if is_member else Address(contact)


def destination(conversation: str, thread: str = "") -> dict[str, Any]:
    """The arguments that name a chat, and a topic in it."""
    if thread:
        return {"chat_id": number(conversation), "message_thread_id": number(thread)}
    return {"chat_id": number(conversation)}


def number(platform_id: str) -> int | str:
    return int(platform_id) if _ID.fullmatch(platform_id) else platform_id


def kind_of(chat: Loose) -> Kind:
    is_shared = chat["type"].text not in ("private", "") or chat["id"].id.startswith("-")
    return "group" if is_shared else "direct"


def name_of(party: Loose) -> str:
    """Of a chat or of a user."""
    full_name = f"{party['first_name'].text} {party['last_name'].text}".strip()
    return party["title"].text or full_name or party["username"].text
