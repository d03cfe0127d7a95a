"""What is posted to the operator's URL, and what its answers mean."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from trilogue.domain.files import Album, Attachment, File
from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry, Sent, Unknown
from trilogue.transports.albums import in_albums
from trilogue.transports.http import Response
from trilogue.transports.markup import plain
from trilogue.transports.protocol import TransportError

from .dialect import LONGEST_ID, OUTGOING

MAX_FILES = 20 * 2**20
"""Bytes of files in one request, before base64."""
# A 302 or 303 may follow the work, and a 408 or 409 may come while it is still being done.
_REDIRECTS = (301, 307, 308)
_IN_DOUBT = (408, 409)


def body_of(message: Outgoing, source: str, contact: str, now: float) -> bytes:
    text = plain(message.text) if message.markdown else message.text
    body = {
        "type": OUTGOING,
        "request_id": message.key,
        "timestamp": int(now),
        "source": source,
        "contact_ref": contact,
        "text": text,
        "markdown": message.text if text != message.text else None,
        "reply_to": message.reply_to,
        "attachments": [_inline(file) for file in message.files],
    }
    return json.dumps(body).encode()


def _inline(file: File) -> dict[str, Any]:
    described = {"type": file.type, "name": file.name, "mime": file.mime, "caption": file.caption}
    return described | {"data": base64.b64encode(file.data).decode()}


def albums_of(attachments: Sequence[Attachment]) -> list[Album]:
    for file in attachments:
        if file.size > MAX_FILES:
            raise TransportError(f"{file.name!r} is larger than {MAX_FILES // 2**20} MiB")

    return in_albums(attachments, lambda files: sum(file.size for file in files) <= MAX_FILES)


def outcome_of(response: Response, key: str) -> Outcome:
    """How the request for the part named `key` ended. The answer's own words are not passed on."""
    status, body = response.status, response.loose()
    if status // 100 == 2:
        if body["ok"].value is False or body["error"].value:
            return Refused(f"The receiver answered with HTTP {status} and an error")
        message_id = body["message_id"].id
        return Sent(message_id if 0 < len(message_id) <= LONGEST_ID else key)
    if status == 429:
        return Retry("The receiver's rate limit was reached", response.retry_after)
    if status in (401, 403):
        return Refused(f"The receiver refused the signature (HTTP {status}). Check the secret")
    if status in _REDIRECTS:
        return Refused(f"The receiver has moved (HTTP {status}). Set url to its new address")
    if status // 100 == 4 and status not in _IN_DOUBT:
        return Refused(f"The receiver refused the message (HTTP {status})")
    return Unknown(f"The receiver answered with HTTP {status}")
