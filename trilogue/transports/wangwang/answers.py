"""What the gateway's answers mean. Each reason starts with a code, and repeats none of its text."""

import re

from trilogue.domain.sends import Outcome, Refused, Retry, Sent, Unknown
from trilogue.transports.http import Response
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import TransportError, Unauthorized

_INVALID = "WANGWANG_RESPONSE_INVALID: The answer is not that of a Wangwang gateway"
_LAPSED = ("TOKEN_EXPIRED", "CREDENTIAL_EXPIRED", "TOKEN_REVOKED", "CREDENTIAL_REVOKED")
_ACCEPTED = ("", "sent", "success", "ok", "accepted", "queued", "delivered")
_FAILED = ("failed", "rejected")
_IN_DOUBT = (302, 303, 408, 429)  # Those two redirects may follow the work.


def data_of(response: Response) -> Loose:
    """The result of a call that is safe to repeat. Raises `TransportError`."""
    body = response.loose()
    if response.status in (401, 403):
        advice = "Check the access key, its secret and this machine's clock"
        raise Unauthorized(f"{_http_error(response)}. {advice}", "failed")
    if response.status // 100 != 2:
        raise TransportError(_http_error(response), retry_after=response.retry_after)
    if _is_ok(body):
        return body["data"]
    if body["code"].text in _LAPSED:
        raise Unauthorized(_rejection(body))
    raise TransportError(_rejection(body) if _is_envelope(body) else _INVALID)


def outcome_of(response: Response) -> Outcome:
    """How a send ended."""
    body = response.loose()
    # A bare 429 may have been relayed from behind the gateway, with the message under way.
    if response.status == 429 and response.retry_after is not None:
        return Retry(_http_error(response), response.retry_after)
    if response.status in _IN_DOUBT or response.status >= 500:
        return Unknown(_http_error(response))
    if response.status // 100 != 2:
        return Refused(_http_error(response))
    if not _is_ok(body):
        return Refused(_rejection(body)) if _is_envelope(body) else Unknown(_INVALID)
    message_id, status = body["data"]["messageId"].id, body["data"]["status"].text.lower()
    if status in _FAILED:
        return Refused(_rejection(body["data"]))
    if message_id and status in _ACCEPTED:
        return Sent(message_id)
    return Unknown("WANGWANG_RESPONSE_INVALID: The gateway did not confirm the send", message_id)


def verdict_of(status: Loose) -> Sent | Refused | None:
    """What the status call says of a send in doubt."""
    match status["state"].text:
        case "sent" if status["messageId"].id:
            return Sent(status["messageId"].id)
        case "failed" if status["code"].id:
            return Refused(_rejection(status))
    return None


def _is_ok(body: Loose) -> bool:
    marks = (
        body["code"].id == "0",
        body["success"].value is True,
        body["status"].text == "success",
    )
    return any(marks)


def _is_envelope(body: Loose) -> bool:
    return any(body[key].value is not None for key in ("code", "success", "status"))


def _http_error(response: Response) -> str:
    return f"WANGWANG_HTTP_{response.status}: The gateway answered with an HTTP error"


def _rejection(body: Loose) -> str:
    code = body["code"].id
    if code in _LAPSED:
        return f"WANGWANG_PROVIDER_{code}: The access key has expired or been revoked"
    is_a_code = re.fullmatch(r"[A-Z][A-Z0-9_]{0,39}|-?[0-9]{1,10}", code)
    return f"WANGWANG_PROVIDER_{code if is_a_code else 'REJECTED'}: The gateway refused the request"
