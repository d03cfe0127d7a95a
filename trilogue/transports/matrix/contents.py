"""The content of the events that the account sends."""

import json
from collections.abc import Sequence
from typing import Any

from trilogue.domain.files import Album, Attachment
from trilogue.domain.sends import Outgoing
from trilogue.transports import markup
from trilogue.transports.protocol import TransportError

MAX_BYTES = 60_000
"""An event may have 65,536 bytes. The rest is left for ids, hashes and signatures."""

_MSGTYPES = {"photo": "m.image", "document": "m.file", "video": "m.video", "audio": "m.audio"}

Content = dict[str, Any]


def split(text: str, markdown: bool) -> Sequence[str]:
    return markup.split_rendered(
        text, markdown, MAX_BYTES, lambda part: _size(of_text(part, markdown))
    )


def group(attachments: Sequence[Attachment]) -> Sequence[Album]:
    if any(_size(of_file(file, "")) > MAX_BYTES for file in attachments):
        raise TransportError(f"A caption on Matrix must be shorter than {MAX_BYTES:,} bytes")
    return [(file,) for file in attachments]


def of_text(text: str, markdown: bool) -> Content:
    """With no `format`, the body is literal."""
    content = {"msgtype": "m.text", "body": markup.plain(text) if markdown else text}
    if markdown and (html := markup.html(text)):
        content |= {"format": "org.matrix.custom.html", "formatted_body": html}
    return content


def of_file(file: Attachment, address: str) -> Content:
    return {
        "msgtype": _MSGTYPES[file.type],
        "body": file.caption or file.name,
        "filename": file.name,
        "url": address,
        "info": {"mimetype": file.mime, "size": file.size},
    }


def addressed(content: Content, message: Outgoing) -> Content:
    relation: Content = {}
    if target := message.reply_to or message.thread:
        relation["m.in_reply_to"] = {"event_id": target}
    if message.thread:
        relation["rel_type"] = "m.thread"
        relation["event_id"] = message.thread
        relation["is_falling_back"] = not message.reply_to
    # With empty `m.mentions`, neither "@room" nor a name nor a link to a user notifies anyone.
    return content | {"m.mentions": {}} | ({"m.relates_to": relation} if relation else {})


def _size(content: Content) -> int:
    return len(json.dumps(content, ensure_ascii=False).encode())
