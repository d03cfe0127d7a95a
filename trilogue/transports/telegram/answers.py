"""What the Bot API's answers mean. Its own descriptions are never passed on."""

from trilogue.domain.sends import Outcome, Refused, Retry, Sent, Unknown
from trilogue.transports.http import Response
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import TransportError, Unauthorized

from .updates import message_id, migration_notice

HAS_WEBHOOK = "Polling conflict: this bot has a webhook. Delete it to poll"

_BAD_TOKEN = "Telegram rejects the bot token"
_RATE_LIMITED = "Telegram's rate limit was reached"
_REFUSALS = {
    400: "Telegram refused the message: the chat or topic may be gone or closed",
    401: _BAD_TOKEN,
    403: "Telegram refused the message: the bot is blocked, or may not write in this chat",
    404: _BAD_TOKEN,
    413: "Telegram refused the message as too large",
}


def result_of(response: Response) -> Loose:
    """The result of a call that is safe to repeat. Raises `TransportError`."""
    body = response.loose()
    match status := _status(response, body):
        case 200 if body["result"]:
            return body["result"]
        case 200 | 404 if body["ok"].value is None:
            raise TransportError("The server at base_url does not answer like the Bot API")
        case 401 | 404:
            raise Unauthorized(_BAD_TOKEN)
        case 409 if "webhook" in body["description"].text.lower():
            raise TransportError(HAS_WEBHOOK)
        case 409:
            raise TransportError("Polling conflict: another program is polling this bot")
        case 429:
            raise TransportError(_RATE_LIMITED, retry_after=_delay(response, body))
    raise TransportError(f"Telegram answered with HTTP {status}")


def outcome_of(response: Response, key: str) -> Outcome:
    """How the `sendMessage` call for the part named `key` ended."""
    body = response.loose()
    status = _status(response, body)
    if status == 200 and body["result"]["message_id"].id:
        return Sent(message_id(body["result"]) or f"deferred-{key}")
    if status == 429:
        return Retry(_RATE_LIMITED, _delay(response, body))
    if successor := body["parameters"]["migrate_to_chat_id"].integer:
        return Refused(migration_notice(successor))
    if status in _REFUSALS:
        return Refused(_REFUSALS[status])
    return Unknown(f"Telegram answered with HTTP {status} and no message id")


def _status(response: Response, body: Loose) -> int:
    if response.status == 200 and body["ok"].value is False:
        return body["error_code"].integer or 400
    return response.status


def _delay(response: Response, body: Loose) -> float | None:
    return body["parameters"]["retry_after"].number or response.retry_after
