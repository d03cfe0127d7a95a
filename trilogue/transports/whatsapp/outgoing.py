"""What is posted to send a reply: free-form inside the 24-hour window, a template after it."""

import re
from typing import Any

from trilogue.domain.files import Attachment
from trilogue.domain.sends import Outgoing, Refused
from trilogue.domain.splitting import utf16_length
from trilogue.transports import markup
from trilogue.transports.protocol import TransportError

from .options import WhatsAppOptions

MAX_TEXT = 4096
MAX_CAPTION = 1024
MAX_TEMPLATE = 1024
WINDOW = 24 * 3600.0
_MARGIN = 60  # A reply that lands just after the window is accepted, and then fails.

_USER_ID = re.compile(r"[A-Z]{2}\.(ENT\.)?[A-Za-z0-9]+")
_MARKS = {
    "bold": ("*", "*"),
    "italic": ("_", "_"),
    "strike": ("~", "~"),
    "code": ("`", "`"),
    "pre": ("```", "```"),
}
_MEGABYTES = {"photo": 5, "audio": 16, "video": 16, "document": 100}
_MIME_TYPES = {
    "photo": ("image/jpeg", "image/png"),
    "audio": ("audio/aac", "audio/amr", "audio/mp4", "audio/mpeg", "audio/ogg"),
    "video": ("video/mp4", "video/3gpp"),
}
_CLOSED = "Not sent: this person has not written within WhatsApp's 24-hour window"

Content = dict[str, Any]


def render(text: str, markdown: bool) -> str:
    return markup.marked(markup.parse(text), _MARKS) if markdown else text


def is_window_open(message: Outgoing, now: float) -> bool:
    return message.heard_at is not None and now < message.heard_at + WINDOW - _MARGIN


def text_content(message: Outgoing) -> Content:
    return _content("text", body=render(message.text, message.markdown), preview_url=False)


def file_content(file: Attachment, media_id: str) -> Content:
    details = {"caption": file.caption, "filename": file.name if file.type == "document" else ""}
    given = {key: value for key, value in details.items() if value}
    return _content("image" if file.type == "photo" else file.type, id=media_id, **given)


def template_content(message: Outgoing, options: WhatsAppOptions) -> Content | Refused:
    """The whole text in the template's variable, or else why it cannot go."""
    if message.files:
        return Refused(f"{_CLOSED}. Send the file once they write")
    if not options.template:
        advice = "Wait until they do, or name an approved template in the account's `template`"
        return Refused(f"{_CLOSED}. {advice}")
    # A variable may hold no line break, tab or run of spaces.
    text = " ".join(render(message.text, message.markdown).split())
    if utf16_length(text) > MAX_TEMPLATE:
        advice = f"a template holds {MAX_TEMPLATE} characters at most. Send a shorter text"
        return Refused(f"{_CLOSED}, and {advice}")
    named = {"parameter_name": options.template_variable} if options.template_variable else {}
    return _content(
        "template",
        name=options.template,
        language={"code": options.template_language},
        components=[{"type": "body", "parameters": [{"type": "text", "text": text, **named}]}],
    )


def envelope(message: Outgoing) -> dict[str, Any]:
    """Everything in a send but its content."""
    fields: dict[str, Any] = {
        "messaging_product": "whatsapp",
        "recipient_type": "group" if message.kind == "group" else "individual",
        "recipient" if _USER_ID.fullmatch(message.conversation) else "to": message.conversation,
        "biz_opaque_callback_data": message.key,
    }
    # Quoting an id that is not WhatsApp's would fail the whole send.
    if message.reply_to and message.reply_to.startswith("wamid."):
        fields["context"] = {"message_id": message.reply_to}
    return fields


def check_file(file: Attachment) -> None:
    if (types := _MIME_TYPES.get(file.type)) and file.mime not in types:
        raise TransportError(f"On WhatsApp, the type {file.type} takes only {', '.join(types)}")
    if file.size > (limit := _MEGABYTES[file.type]) * 2**20:
        raise TransportError(f"On WhatsApp, the type {file.type} takes {limit} MB at most")
    if file.caption and file.type == "audio":
        raise TransportError("On WhatsApp, audio takes no caption. Send that as text")
    if utf16_length(file.caption) > MAX_CAPTION:
        raise TransportError(f"On WhatsApp, a caption has {MAX_CAPTION} characters at most")


def _content(kind: str, **fields: Any) -> Content:
    return {"type": kind, kind: fields}
