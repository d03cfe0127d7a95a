"""Calls to a homeserver, and what its answers mean. Its own error text is never passed on."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from trilogue.domain.files import File
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Refused, Retry, Sent, Unknown
from trilogue.transports.http import HttpClient, Response, bearer
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Denied, TransportError, Unauthorized

_BAD_TOKEN = "The homeserver rejects the access token"
_RATE_LIMITED = "The homeserver's rate limit was reached"
_REFUSALS = {
    400: "The homeserver refused the message as malformed",
    401: _BAD_TOKEN,
    403: "The homeserver refused the message: the account is not in the room, or may not write",
    404: "The homeserver does not know the room",
    413: "The homeserver refused the message as too large",
}
_UPLOAD_REFUSALS = {401: _BAD_TOKEN, 413: "The homeserver refused the file as too large"}
_MXC = re.compile(r"mxc://([\w\[][\w.:\]-]*)/([\w-]+)", re.ASCII)


class Homeserver:
    def __init__(self, base_url: str, token: Secret) -> None:
        self._base_url = base_url
        self._token = token
        self._http = HttpClient()

    async def request(self, method: str, *path: str, **options: Any) -> Response:
        """Make one request. `options` are those of `HttpClient.request`."""
        url = f"{self._base_url}/_matrix/client/v3/{_escaped(path)}"
        return await self._http.request(method, url, headers=self._credentials, **options)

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

    async def upload(self, file: File) -> str | Retry | Refused:
        """The file's `mxc://` address. Nobody sees it until an event names that."""
        response = await self._http.request(
            "POST",
            f"{self._base_url}/_matrix/media/v3/upload",
            params={"filename": file.name},
            content=file.data,
            headers=self._credentials | {"content-type": file.mime},
        )
        if response.status == 200 and (address := response.loose()["content_uri"].text):
            return address
        if response.status == 429:
            return Retry(_RATE_LIMITED, _delay(response))
        if response.status in _REFUSALS:
            refusal = f"The homeserver refused the file with HTTP {response.status}"
            return Refused(_UPLOAD_REFUSALS.get(response.status, refusal))
        return Retry(f"The homeserver answered an upload with HTTP {response.status}")

    async def download(self, address: str, limit: int, media_hosts: Sequence[str]) -> bytes:
        """Our own homeserver fetches the file, whichever server the address names."""
        if not (found := _MXC.fullmatch(address)):
            raise TransportError("The message names no file that a homeserver holds")
        url = f"{self._base_url}/_matrix/client/v1/media/download/{_escaped(found.groups())}"
        response = await self._http.download(
            url, hosts=[self._base_url, *media_hosts], limit=limit, headers=self._credentials
        )
        return response.body

    async def aclose(self) -> None:
        await self._http.aclose()

    @property
    def _credentials(self) -> dict[str, str]:
        return bearer(self._token)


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
