"""What the Graph API's answers and error codes mean. Its own wording is never passed on."""

from trilogue.domain.sends import Outcome, Refused, Retry, Sent, Unknown
from trilogue.transports.http import Response
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import TransportError, Unauthorized

_BAD_TOKEN = "Meta rejects the access token"
_RATE_LIMITED = "WhatsApp's rate limit was reached"

_TOKEN_CODES = (0, 102, 190)
_PERMISSION_CODES = (3, 10, *range(200, 300), 131005)
_NO_SUCH_OBJECT = 100
_DOUBTFUL_CODES = (1, 2, 131000, 131016, 135000)
# Meta names no delay, so these are the seconds that suit each limit.
_RATE_CODES = {130429: 1, 131056: 6, 4: 60, 80007: 60, 131048: 60}
_CAUSES = {
    **dict.fromkeys(_TOKEN_CODES, _BAD_TOKEN),
    **dict.fromkeys(_PERMISSION_CODES, "The access token lacks a permission for this number"),
    **dict.fromkeys(_RATE_CODES, _RATE_LIMITED),
    **dict.fromkeys((368, 131031), "Meta has restricted this business account"),
    **dict.fromkeys((131049, 131050, 130472), "This person is not shown marketing templates"),
    **dict.fromkeys((132000, 132012), "The template needs exactly one variable, in its body"),
    **dict.fromkeys((132015, 132016), "Meta has paused or disabled the template"),
    131026: "The recipient is not on WhatsApp, or cannot receive this message",
    131030: "The recipient is not on this test number's list of allowed recipients",
    131042: "The business account has a problem with its payment method",
    131047: "The 24-hour window has closed, so only an approved template can be sent",
    131053: "WhatsApp does not take this file",
    132001: "No approved template has this name and language",
    132005: "The text is too long for the template. Send a shorter one",
}


def cause_of(code: int | None) -> str:
    """Why a message was not delivered, whether the send's answer says so or a later status."""
    general = "WhatsApp did not take the message"
    return general if code is None else f"{_CAUSES.get(code, general)} (error {code})"


def result_of(response: Response, missing: TransportError) -> Loose:
    """The object that a GET asked for. Raises `missing` if the token can see no such object."""
    body = response.loose()
    code = body["error"]["code"].integer
    if response.status == 200 and not body["error"]:
        return body
    if code in _RATE_CODES or response.status == 429:
        raise TransportError(_RATE_LIMITED, retry_after=_delay(response, code))
    if code in _TOKEN_CODES or response.status == 401:
        raise Unauthorized(_BAD_TOKEN)
    if code in _PERMISSION_CODES:
        raise Unauthorized(cause_of(code))
    if code == _NO_SUCH_OBJECT:
        raise missing
    raise TransportError(f"Meta answered with HTTP {response.status}")


def outcome_of(response: Response) -> Outcome:
    """How a send ended."""
    message, *_ = response.loose()["messages"].elements or [Loose()]
    if response.status != 200 or not message["id"].text:
        doubt = f"Meta answered with HTTP {response.status} and no message id"
        return _rejection(response) or Unknown(doubt)
    if message["message_status"].text in ("", "accepted"):
        return Sent(message["id"].text)
    return Unknown("WhatsApp is holding the message back, and will report what becomes of it")


def upload_of(response: Response) -> str | Retry | Refused:
    """An upload's media id. Nobody sees an upload, so one in doubt can be made again."""
    if response.status == 200 and (media_id := response.loose()["id"].id):
        return media_id
    return _rejection(response) or Retry(f"The upload failed (HTTP {response.status})")


def _rejection(response: Response) -> Retry | Refused | None:
    """The outcome of a call that provably did nothing."""
    code = response.loose()["error"]["code"].integer
    if response.status >= 500 or code in _DOUBTFUL_CODES:
        return None
    if code in _RATE_CODES or response.status == 429:
        return Retry(_RATE_LIMITED, _delay(response, code))
    if code is not None:
        return Refused(cause_of(code))
    if response.status in (400, 401, 403, 404, 413):
        return Refused(f"Meta refused the message with HTTP {response.status}")
    return None


def _delay(response: Response, code: int | None) -> float | None:
    return response.retry_after or _RATE_CODES.get(code or 0)
