"""Showing a model the images and small text files of its conversation.

The log holds only their placeholders. Their bytes are fetched for each request, and never stored.
"""

import contextlib
import mimetypes
from collections.abc import Mapping, Sequence

import attrs
import trio
from msgspec.structs import replace

from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import TrilogueError
from trilogue.domain.files import image_type
from trilogue.domain.labels import RUNTIME, label, labelled, placeholder
from trilogue.domain.messages import Message
from trilogue.domain.token_estimates import clip

from .model import Image, ModelRequest
from .protocol import TurnPort

FILE_TOKENS = 1600  # About the most that vendors count for an image. A text file is cut to it.
_MOST_FILES = 10  # An album.
_FETCH_TIME = 10.0
_LARGEST_TEXT = 256 * 2**10
# Anthropic's limits are the lowest: 5 MB for an image and 32 MB for a request, both as base64.
_LARGEST_IMAGE = 3_750_000
_ALL_IMAGES = 20_000_000
_TEXT_TYPES = ("text/", "application/json", "application/xml")

Key = tuple[int, int]
"""A `seq` alone will not do: messages may be relayed from several chats."""


@attrs.frozen
class Shared:
    """A chat message with a file, and the place in the log of the input that tells of it."""

    position: int
    message: Message

    @property
    def key(self) -> Key:
        return self.position, self.message.seq


def in_view(turn: TurnPort, room: int, images: bool) -> Sequence[Shared]:
    """The latest files, as many as fit in half the room.

    Old ones leave several at a time, because each departure costs a miss of the prompt cache.
    """
    log, found = turn.log, []
    for position, messages in log.files.items():
        entry = log.context[position]
        if messages is None and isinstance(entry, UserMessage):
            rows = (*turn.missed(entry), *turn.messages(entry))
            messages = log.files[position] = [row for row in rows if _may_be_shown(row, images)]
        found += [Shared(position, message) for message in messages or ()]
    most = min(room // 2 // FILE_TOKENS, _MOST_FILES) or 1
    if (excess := len(found) - most) <= 0:
        return found
    latest = next(n for n, shared in enumerate(found) if shared.position == found[-1].position)
    rounded_up = excess + -excess % max(most // 2, 1)
    return found[min(rounded_up, max(latest, excess)) :]


async def fetch(turn: TurnPort, files: Sequence[Shared], images: bool) -> dict[Key, Image | str]:
    """What can be shown. The rest is not tried again, lest each step wait."""
    fetched: dict[Key, Image | str] = {}

    async def fetch_one(shared: Shared) -> None:
        message = shared.message
        with contextlib.suppress(TrilogueError):
            if shown := _read(message, (await turn.fetch(message)).data, images):
                fetched[shared.key] = shown

    wanted = [shared for shared in files if shared.key not in turn.log.unshown]
    with turn.model_call(max(min(_FETCH_TIME, turn.time_left / 4), 0)):
        async with trio.open_nursery() as nursery:
            for shared in wanted:
                nursery.start_soon(fetch_one, shared)
    size = 0
    for key in sorted(fetched, reverse=True):
        if (
            isinstance(image := fetched[key], Image)
            and (size := size + len(image.data)) > _ALL_IMAGES
        ):
            del fetched[key]
    if not turn.was_paused:  # A pause may have cut the fetching short.
        turn.log.unshown += tuple(each.key for each in wanted if each.key not in fetched)
    return fetched


def showing(
    request: ModelRequest,
    positions: Sequence[int],
    files: Sequence[Shared],
    fetched: Mapping[Key, Image | str],
) -> ModelRequest:
    """The request with each file in its place. `positions` are those of its messages."""
    messages, images = list(request.messages), dict[int, list[Image]]()
    for shared in files:
        index, shown = positions.index(shared.position), fetched.get(shared.key)
        if isinstance(shown, Image):
            images.setdefault(index, []).append(shown)
        else:
            lines = shown or f"{RUNTIME}You cannot see this: {placeholder(shared.message)}"
            messages[index] = replace(messages[index], text=f"{messages[index].text}\n{lines}")
    return attrs.evolve(request, messages=messages, images=images)


def _may_be_shown(message: Message, images: bool) -> bool:
    """By what the platform declares, so that a video is not fetched only to be left out."""
    media = message.media
    if media is None or message.format == "unsupported" or message.sender.kind == "ai":
        return False
    types = (media.mime, mimetypes.guess_type(media.name)[0] or "")
    if message.format == "image" or any(each.startswith("image/") for each in types):
        return images
    return (
        any(each.startswith(_TEXT_TYPES) for each in types) and (media.size or 0) <= _LARGEST_TEXT
    )


def _read(message: Message, data: bytes, images: bool) -> Image | str | None:
    prefix = label(message.sender)
    if mime := image_type(data):
        fits = images and len(data) <= _LARGEST_IMAGE
        return Image(prefix + placeholder(message), mime, data) if fits else None
    if message.format == "image" or len(data) > _LARGEST_TEXT or b"\0" in data:
        return None
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    return clip(labelled(prefix, f"{placeholder(message)} reads:\n{text}"), FILE_TOKENS)
