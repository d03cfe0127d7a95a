"""Calls to a homeserver, and what its answers mean. Its own error text is never passed on."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Refused, Retry, Sent, Unknown
from trilogue.transports.http import HttpClient, Response
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import TransportError, Unauthorized

# A sync cannot be asked for in smaller pieces, so one that is refused would be refused for ever.
_MAX_BODY = 256 * 2**20
_BAD_TOKEN = "The homeserver rejects the access token"
_RATE_LIMITED = "The homeserver's rate limit was reached"
_REFUSALS = {
    400: "The homeserver refused the message as malformed",
    401: _BAD_TOKEN,
    403: "The homeserver refused the message: the account is not in the room, or may not write",
    404: "The homeserver does not know the room",
    413: "The homeserver refused the message as too large",
}


class Denied(TransportError):
    """The homeserver will not do this, or has no such thing. Asking again would not help."""


class Homeserver:
    def __init__(self, base_url: str, token: Secret) -> None:
        self._base_url = base_url
        self._token = token
        self._http = HttpClient()

    async def request(self, method: str, *path: str, **options: Any) -> Response:
        """Make one request. `options` are those of `HttpClient.request`."""
        url = f"{self._base_url}/_matrix/client/v3/{_escaped(path)}"
        headers = {"authorization": f"Bearer {self._token.reveal()}"}
        return await self._http.request(method, url, headers=headers, max_body=_MAX_BODY, **options)

    async def call(self, method: str, *path: str, **options: Any) -> Loose:
        """The body of a successful answer. Raises `TransportError`."""
        response = await self.request(method, *path, **options)
        match response.status:
            case 200:
                return Loose(response.json())
            case 401:
                raise Unauthorized(_BAD_TOKEN)
            case 429:
                raise TransportError(_RATE_LIMITED, retry_after=_delay(response))
        problem = Denied if response.status in _REFUSALS else TransportError
        raise problem(f"The homeserver answered {method} /{path[0]} with HTTP {response.status}")

    async def look_up(self, *path: str) -> Loose:
        """Get something that may not exist, or may not be ours to see."""
        try:
            return await self.call("GET", *path)
        except Denied:
            return Loose()

    async def aclose(self) -> None:
        await self._http.aclose()


def outcome_of(response: Response) -> Outcome:
    """How an attempt to send an event ended."""
    if response.status == 200 and (event_id := response.loose()["event_id"].text):
        return Sent(event_id)
    if response.status == 429:
        return Retry(_RATE_LIMITED, _delay(response))
    if response.status in _REFUSALS:
        return Refused(_REFUSALS[response.status])
    return Unknown(f"The homeserver answered with HTTP {response.status} and no event id")


def _escaped(path: Sequence[str]) -> str:
    return "/".join(quote(part, safe="", errors="replace") for part in path)


def _delay(response: Response) -> float | None:
    milliseconds = response.loose()["retry_after_ms"].number
    return milliseconds / 1000 if milliseconds else response.retry_after
