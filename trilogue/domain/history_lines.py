"""A conversation's history as JSON Lines, a message each. docs/history.md describes the format."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import attrs
import msgspec

from .errors import Code, TrilogueError
from .messages import Format, Media, Message, Quote, Sender, SenderKind
from .shapes import storable, storable_id, storable_name

MAX_LINE = 2**20
_CHUNK = 2**15  # About 200 short lines, which take a few milliseconds to read or to store.

_EPOCH = datetime.fromtimestamp(0, UTC)
_FIRST = datetime(1, 1, 1, tzinfo=UTC).timestamp()
_LAST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
_ID_FIELDS = {"human-native": "provider_actor_id", "unknown": "observed_sender_id"}


class _Object(msgspec.Struct, rename="camel", omit_defaults=True):
    """Keys that it does not know are passed over: other programs add their own."""


class _Sender(_Object):
    kind: SenderKind | Literal["human-dsh"]
    sender_id: str | int = ""
    provider_actor_id: str | int = ""
    observed_sender_id: str | int = ""
    sender_display_name: str | None = None


class _Quote(_Object):
    external_message_id: str | int = ""
    sender_display_name: str | None = None
    text: str = ""


class _Content(_Object):
    text: str
    format: Format
    message_type: str | None = None
    details: Any = None
    quote: _Quote | None = None


class _Line(_Object):
    external_message_id: Annotated[str, msgspec.Meta(min_length=1)] | int
    sender: _Sender
    content: _Content
    occurred_at: str
    mentioned_configured_account: bool = False


@attrs.frozen
class Chunk:
    """Some whole lines of a file."""

    first_line: int
    text: str


def chunks(text: str) -> Iterator[Chunk]:
    start, line = 0, 1
    while start < len(text):
        end = text.find("\n", start + _CHUNK) + 1 or len(text)
        yield Chunk(line, text[start:end])
        start, line = end, line + text.count("\n", start, end)


def parse(chunk: Chunk) -> list[Message]:
    """The chunk's messages, with `seq` and `received_at` still 0, or an error that names a line."""
    messages = []
    # Not `splitlines`, which also cuts at characters that a JSON string may hold.
    for number, line in enumerate(chunk.text.split("\n"), chunk.first_line):
        try:
            if line := line.removeprefix("\ufeff").rstrip():
                messages.append(_message(_decode(line)))
        except (ValueError, msgspec.ValidationError) as error:
            reason = storable(str(error).replace("`", "")[:200])
            problem = f"Line {number}: {reason}. Nothing was imported."
            raise TrilogueError(Code.JSONL_INVALID, problem) from None
    return messages


def line_of(message: Message) -> str:
    sender, media, quote = message.sender, message.media, message.quote
    author = _Sender("human-dsh" if sender.kind == "human-console" else sender.kind)
    author.sender_display_name = sender.name or None
    setattr(author, _ID_FIELDS.get(sender.kind, "sender_id"), sender.id)
    content = _Content(message.text, message.format)
    if media:
        content.message_type = media.type
        content.details = {"name": media.name, "reference": media.reference}
    if quote:
        content.quote = _Quote(quote.id, quote.sender or None, quote.text)
    line = _Line(message.id, author, content, _iso(message.occurred_at), message.mentioned)
    return msgspec.json.encode(line).decode()


def _decode(line: str) -> _Line:
    if len(line) > MAX_LINE:
        raise ValueError(f"It is longer than {MAX_LINE:,} characters")
    if line == "[" or line.startswith("[{"):
        raise ValueError("It starts a JSON list. Write one object on each line, with no commas")
    try:
        # Unlike msgspec, `json` reads half an emoji, which JavaScript leaves when it clips text.
        data = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"It is not JSON, from column {error.colno} on") from None
    except RecursionError:
        raise ValueError("It is nested too deeply") from None
    return msgspec.convert(data, _Line)


def _message(line: _Line) -> Message:
    author, content, quote = line.sender, line.content, line.content.quote
    sender = Sender(
        "human-console" if author.kind == "human-dsh" else author.kind,
        storable_id(str(author.provider_actor_id or author.observed_sender_id or author.sender_id)),
        storable_name(author.sender_display_name or ""),
    )
    return Message(
        seq=0,
        id=storable_id(str(line.external_message_id)),
        sender=sender,
        text=_text(content.text),
        occurred_at=_seconds(line.occurred_at),
        received_at=0.0,
        stage="imported",
        mentioned=line.mentioned_configured_account,
        format=content.format,
        media=_media(content),
        quote=_quote(quote) if quote else None,
    )


def _media(content: _Content) -> Media | None:
    if content.message_type is None:
        return None
    details = content.details if isinstance(content.details, dict) else {}
    return Media(content.message_type, _text(details.get("name")), _text(details.get("reference")))


def _quote(quote: _Quote) -> Quote:
    return Quote(_text(quote.external_message_id), _text(quote.sender_display_name), quote.text)


def _text(value: object) -> str:
    return "" if value is None else storable(str(value))


def _seconds(time: str) -> float:
    try:
        moment = datetime.fromisoformat(time.strip().upper())
    except ValueError:
        raise ValueError("occurredAt is not an ISO 8601 time like 2026-01-02T03:04:05Z") from None
    if moment.tzinfo is None:
        raise ValueError("occurredAt has no time zone: end it with Z, or an offset such as +08:00")
    return moment.timestamp()


def _iso(seconds: float) -> str:
    moment = _EPOCH + timedelta(seconds=min(max(seconds, _FIRST), _LAST))
    precision = "microseconds" if moment.microsecond % 1000 else "milliseconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
