"""What Agentpush's tools are given, and what their answers mean."""

import base64
import contextlib
from typing import Any

from trilogue.domain.files import File
from trilogue.domain.imports import ToolReply
from trilogue.domain.labels import plain
from trilogue.domain.sends import Outcome, Refused, Sent, Unknown
from trilogue.transports.generic.dialect import LONGEST_ID
from trilogue.transports.loose import Loose, parse

_ACCEPTED = ("sent", "queued")
_ARRIVED = ("sent", "delivered", "read")


def body_of(reply: ToolReply) -> Loose:
    """The structured content, or else the JSON in the first text block."""
    body = Loose(reply.structuredContent)
    if body.fields and not body["result"].text:  # An SDK wraps a tool's plain text like that.
        return body
    with contextlib.suppress(ValueError):
        return Loose(parse(next((b["text"] for b in reply.content if b["type"] == "text"), "")))
    return Loose()


def upload_of(file: File, channel: str) -> dict[str, Any]:
    return {"channel": channel, **_described(file), "data": base64.b64encode(file.data).decode()}


def media_of(file: File, uploaded: ToolReply) -> dict[str, Any] | None:
    """The entry for `send_message`, if the upload worked."""
    media_id = _first(body_of(uploaded), "media_id", "id")
    if uploaded.isError or not media_id:
        return None
    caption = {"caption": file.caption} if file.caption else {}
    return {**_described(file), "providerMediaId": media_id, **caption}


def outcome_of(reply: ToolReply, key: str) -> Outcome:
    body = body_of(reply)
    status, message_id = _first(body, "status"), _first(body, "messageId", "message_id", "id")
    if status in _ACCEPTED and not reply.isError:
        return Sent(message_id or key)
    return _refusal(body) or Unknown("Agentpush's answer had no known status", message_id)


def delivery_of(reply: ToolReply, message_id: str) -> Sent | Refused | None:
    """An error here is the lookup's own, and says nothing of the message."""
    if reply.isError:
        return None
    body = body_of(reply)
    return Sent(message_id) if _first(body, "status") in _ARRIVED else _refusal(body)


def _refusal(body: Loose) -> Refused | None:
    match _first(body, "status"):
        case "blocked":
            return Refused(
                "Agentpush blocked the message",
                blocked_reason=plain(_first(body, "blocked_reason")) or None,
                suggestion=plain(_first(body, "suggestion"), LONGEST_ID) or None,
            )
        case "failed":
            return Refused("Agentpush could not send the message")
    return None


def _described(file: File) -> dict[str, str]:
    kind = "image" if file.type == "photo" else file.type
    return {"type": kind, "filename": file.name, "mimeType": file.mime}


def _first(body: Loose, *keys: str) -> str:
    found = (place[key].id for place in (body, body["result"]) for key in keys)
    return next(filter(None, found), "")[:LONGEST_ID]
