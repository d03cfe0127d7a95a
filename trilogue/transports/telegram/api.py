"""Calls to the Bot API. Each URL holds the token, so none leaves this module."""

import json
from collections.abc import Mapping
from urllib.parse import quote

import attrs

from trilogue.domain.secrets import Secret
from trilogue.transports.http import HttpClient, Response
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Authorize

from .answers import result_of

_UPLOAD_TIME = 120


@attrs.define
class Call:
    method: str
    arguments: Mapping[str, object]
    files: Mapping[str, tuple[str, bytes, str]] | None = None


class BotApi:
    def __init__(self, base_url: str, token: Secret) -> None:
        self._base_url = base_url
        self._bot = f"bot{quote(token.reveal(), ':')}"
        self._http = HttpClient()

    async def ask(self, method: str, **arguments: object) -> Loose:
        """The result of a call that is safe to repeat. Raises `TransportError`."""
        return result_of(await self.post(Call(method, arguments)))

    async def post(
        self, call: Call, *, timeout: float = 30, authorize: Authorize | None = None
    ) -> Response:
        url = f"{self._base_url}/{self._bot}/{call.method}"
        if not call.files:
            return await self._http.request(
                "POST", url, json=call.arguments, timeout=timeout, authorize=authorize
            )
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in call.arguments.items()}
        return await self._http.request(
            "POST", url, form=form, files=call.files, timeout=_UPLOAD_TIME, authorize=authorize
        )

    async def download(self, path: str, limit: int) -> bytes:
        url = f"{self._base_url}/file/{self._bot}/{quote(path, errors='replace')}"
        return (await self._http.download(url, hosts=[self._base_url], limit=limit)).body

    async def aclose(self) -> None:
        await self._http.aclose()
