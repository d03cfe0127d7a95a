"""What the Bot API's answers mean. Its own descriptions are never passed on."""

import re

from trilogue.domain.sends import Outcome, Refused, Retry, Sent, Unknown
from trilogue.transports.http import Response
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Denied, TooLarge, TransportError, Unauthorized

from .updates import message_id

HAS_WEBHOOK = "Polling conflict: this bot has a webhook. To poll, call the Bot API's deleteWebhook"

_BAD_TOKEN = "Telegram rejects the bot token"
_RATE_LIMITED = "Telegram's rate limit was reached"
_REFUSALS = {
    400: "Telegram refused the message: the chat or topic may be gone or closed",
    401: _BAD_TOKEN,
    403: "Telegram refused the message: the bot is blocked, or may not write in this chat",
    404: _BAD_TOKEN,
    413: "Telegram refused the message as too large",
}
_BAD_PHOTO = re.compile("PHOTO_INVALID|IMAGE_PROCESS_FAILED")
_ONE_OF_AN_ALBUM = re.compile(r"message #\d")


class HasWebhook(TransportError):
    """Telegram does not answer polls while it has a webhook to push to."""


def result_of(response: Response) -> Loose:
    """The result of a call that is safe to repeat. Raises `TransportError`."""
    body = response.loose()
    match status := _status(response, body):
        case 200 if body["result"]:
            return body["result"]
        case 200 | 404 if body["ok"].value is None:
            raise TransportError("The server at base_url does not answer like the Bot API")
        case 400 if "file is too big" in body["description"].text:
            raise TooLarge("Telegram gives a bot no file that is larger than 20 MB")
        case 400 | 403:
            raise Denied(f"Telegram declined the request (HTTP {status})")
        case 401 | 404:
            raise Unauthorized(_BAD_TOKEN)
        case 409 if "webhook" in body["description"].text.lower():
            raise HasWebhook(HAS_WEBHOOK)
        case 409:
            raise TransportError("Polling conflict: another program is polling this bot")
        case 429:
            raise TransportError(_RATE_LIMITED, retry_after=_delay(response, body))
    raise TransportError(f"Telegram answered with HTTP {status}")


def outcome_of(response: Response, key: str) -> Outcome:
    """How the send of the part named `key` ended. An album goes by its first message."""
    body = response.loose()
    status, result = _status(response, body), body["result"]
    message = (result.elements or [result])[0]
    if status == 200 and message["message_id"].id:
        return Sent(message_id(message) or f"deferred-{key}")
    if _ONE_OF_AN_ALBUM.search(body["description"].text):
        return Unknown("Telegram refused one file of the album, and may have sent the others")
    if status == 429:
        return Retry(_RATE_LIMITED, _delay(response, body))
    if successor := body["parameters"]["migrate_to_chat_id"].integer:
        return Refused(f"The group became a supergroup, whose id is {successor}")
    if status == 400 and _BAD_PHOTO.search(body["description"].text):
        return Refused("Telegram does not take this image as a photo. Send it as a document")
    if status in _REFUSALS:
        return Refused(_REFUSALS[status])
    return Unknown(f"Telegram answered with HTTP {status} and no message id")


def _status(response: Response, body: Loose) -> int:
    if response.status == 200 and body["ok"].value is False:
        return body["error_code"].integer or 400
    return response.status


def _delay(response: Response, body: Loose) -> float | None:
    return body["parameters"]["retry_after"].number or response.retry_after
