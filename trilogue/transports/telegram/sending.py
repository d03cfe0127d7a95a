"""The call that sends one part of a reply, and which files can share a call."""

from collections.abc import Sequence
from typing import Any

from trilogue.domain.files import Album, Attachment, AttachmentType, File
from trilogue.domain.sends import Outgoing
from trilogue.domain.splitting import utf16_length
from trilogue.transports.albums import in_albums
from trilogue.transports.protocol import TooLarge, TransportError

from .api import Call
from .chats import destination, number
from .entities import render

_MAX_CAPTION = 1024
_MAX_ALBUM = 10
_MAX_PHOTO = 10 * 10**6
_MAX_UPLOAD = 50 * 10**6


def call_for(message: Outgoing) -> Call:
    arguments = destination(message.conversation, message.thread)
    if message.reply_to and message.reply_to.isdecimal():
        arguments["reply_parameters"] = {
            "message_id": number(message.reply_to),
            "allow_sending_without_reply": True,
        }
    if message.files:
        return _upload(message.files, arguments)
    # With no `parse_mode`, the text is literal.
    arguments["text"], entities = render(message.text) if message.markdown else (message.text, [])
    if entities:
        arguments["entities"] = entities
    return Call("sendMessage", arguments)


def albums(attachments: Sequence[Attachment]) -> list[Album]:
    for attachment in attachments:
        _check(attachment)
    return in_albums(attachments, _is_album)


def _check(file: Attachment) -> None:
    if not file.size:
        raise TransportError(f"Telegram takes no empty file, such as {file.name!r}")
    if file.size > _MAX_UPLOAD:
        raise TooLarge(f"Telegram takes no file over 50 MB, such as {file.name!r}")
    if utf16_length(file.caption) > _MAX_CAPTION:
        raise TransportError(f"Telegram takes no caption over {_MAX_CAPTION} characters")


def _is_album(files: Album) -> bool:
    types = {_type(file) for file in files}
    can_mix = len(types) == 1 or types == {"photo", "video"}
    return can_mix and len(files) <= _MAX_ALBUM and sum(f.size for f in files) <= _MAX_UPLOAD


def _type(file: Attachment) -> AttachmentType:
    return "document" if file.type == "photo" and file.size > _MAX_PHOTO else file.type


def _upload(files: Sequence[File], arguments: dict[str, Any]) -> Call:
    parts = [(file.name, file.data, file.mime) for file in files]
    if len(files) == 1:
        kind = _type(files[0])
        return Call(f"send{kind.title()}", arguments | _caption(files[0]), {kind: parts[0]})
    media = [
        {"type": _type(file), "media": f"attach://file{n}", **_caption(file)}
        for n, file in enumerate(files)
    ]
    named = {f"file{n}": part for n, part in enumerate(parts)}
    return Call("sendMediaGroup", arguments | {"media": media}, named)


def _caption(file: File) -> dict[str, str]:
    return {"caption": file.caption} if file.caption else {}
