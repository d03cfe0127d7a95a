"""Files on their way to a chat, or from one."""

import hashlib
import mimetypes
from typing import Annotated, Literal

import attrs
import msgspec

from .shapes import storable

AttachmentType = Literal["photo", "document", "video", "audio"]

MOST_ATTACHMENTS = 10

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


@attrs.frozen(kw_only=True)
class Upload:
    """A file to send, as its sender gives it."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=255)]
    data: bytes = attrs.field(repr=False)
    """In JSON, as base64."""
    type: AttachmentType | None = None
    """By default it is told from the bytes and the name."""
    caption: Annotated[str, msgspec.Meta(max_length=4096)] = ""

    def attachment(self) -> Attachment:
        base_name = self.name.replace("\\", "/").rpartition("/")[2]
        name = "".join(filter(str.isprintable, base_name)) or "file"
        mime = mime_of(name, self.data)
        return Attachment(
            type=self.type or _type_of(mime),
            name=name,
            mime=mime,
            size=len(self.data),
            digest=hashlib.sha256(self.data).hexdigest(),
            caption=storable(self.caption),
        )


Album = tuple[Attachment, ...]
"""Files that leave in one call to the platform."""


def image_type(data: bytes) -> str | None:
    """The type of an image that browsers and models take, told from its bytes and not its name."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((mime for magic, mime in _IMAGES.items() if data.startswith(magic)), None)


def mime_of(name: str, data: bytes, declared: str = "") -> str:
    """Only bytes that are an image get an image's type."""
    if image := image_type(data):
        return image
    guess = declared or mimetypes.guess_type(name)[0]
    return guess if guess and not guess.startswith("image/") else "application/octet-stream"


def _type_of(mime: str) -> AttachmentType:
    """How a file is best sent, if nobody says."""
    if mime in ("image/png", "image/jpeg"):
        return "photo"
    family = mime.partition("/")[0]
    return "video" if family == "video" else "audio" if family == "audio" else "document"
