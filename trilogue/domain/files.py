"""Files on their way to a chat, or from one."""

import mimetypes
from typing import Literal

import attrs

AttachmentType = Literal["photo", "document", "video", "audio"]

_IMAGES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
}


@attrs.frozen(kw_only=True)
class Attachment:
    """A file of a reply. The store keeps its bytes under `digest`."""

    type: AttachmentType
    name: str
    mime: str
    size: int
    digest: str
    caption: str = ""
    """Literal text."""


@attrs.frozen(kw_only=True)
class File(Attachment):
    data: bytes = attrs.field(repr=False)


Album = tuple[Attachment, ...]
"""Files that leave in one call to the platform."""


def image_type(data: bytes) -> str | None:
    """The type of an image that browsers and models take, told from its bytes and not its name."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((mime for magic, mime in _IMAGES.items() if data.startswith(magic)), None)


def mime_of(name: str, data: bytes) -> str:
    return image_type(data) or mimetypes.guess_type(name)[0] or "application/octet-stream"


def type_of(mime: str) -> AttachmentType:
    """How a file is best sent, if nobody says."""
    if mime in ("image/png", "image/jpeg"):
        return "photo"
    family = mime.partition("/")[0]
    return "video" if family == "video" else "audio" if family == "audio" else "document"
