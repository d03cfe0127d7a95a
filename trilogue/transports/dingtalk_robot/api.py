"""Calls to DingTalk's open API, and the access token that they need."""

import re
from collections.abc import Mapping
from typing import Any

import trio

from trilogue.domain.files import File
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Refused, Retry
from trilogue.transports.http import HttpClient, Response
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Authorize, TransportError, Unauthorized

from . import answers

_DOMAINS = ("dingtalk.com", "dingtalk.io")
# Anyone can rent a bucket under aliyuncs.com, so only those of DingTalk's chats are trusted.
_CHAT_FILES = re.compile(r"https?://(wukong-file-im[a-z-]*\.oss-[a-z0-9-]+\.aliyuncs\.com)(/.*)")
_RENEW_EARLY = 300


class Api:
    def __init__(self, base_url: str, client_id: str, client_secret: Secret) -> None:
        self.hosts = (base_url, *_DOMAINS)
        self._base_url = base_url
        self._client_id = client_id
        self._client_secret = client_secret
        self._http = HttpClient()
        self._token: Secret | None = None
        self._renew_at = 0.0
        self._renewing = trio.Lock()

    async def token(self, *, renew: bool = False) -> Secret:
        """The access token. Callers that need a new one at the same time share one request."""
        async with self._renewing:
            if renew or self._token is None or trio.current_time() >= self._renew_at:
                asked_at = trio.current_time()
                form = {"appKey": self._client_id, "appSecret": self._client_secret.reveal()}
                grant = await self._with_credentials("oauth2/accessToken", form, "accessToken")
                life = grant["expireIn"].number or 0
                self._token = Secret(grant["accessToken"].text)
                self._renew_at = asked_at + max(life - _RENEW_EARLY, life / 2)
            return self._token

    async def open_stream(self, topic: str) -> Loose:
        """An `endpoint`, and a `ticket` that lets one socket in."""
        form = {
            "clientId": self._client_id,
            "clientSecret": self._client_secret.reveal(),
            "subscriptions": [{"type": "CALLBACK", "topic": topic}],
        }
        return await self._with_credentials("gateway/connections/open", form, "ticket")

    async def post(
        self, path: str, body: Mapping[str, Any], authorize: Authorize | None = None
    ) -> Response:
        token = await self.token()
        headers = {"x-acs-dingtalk-access-token": token.reveal()}
        response = await self._http.request(
            "POST", f"{self._base_url}/v1.0/{path}", json=body, headers=headers, authorize=authorize
        )
        self._forget_if_rejected(token, response)
        return response

    async def upload(self, file: File) -> str | Retry | Refused:
        """Uploads belong to the older API, whose host has an "o" in front."""
        token = await self.token()
        response = await self._http.request(
            "POST",
            f"{self._base_url.replace('://api.dingtalk.', '://oapi.dingtalk.')}/media/upload",
            params={"access_token": token.reveal()},
            form={"type": "image" if file.type == "photo" else "file"},
            files={"media": (file.name, file.data, file.mime)},
        )
        self._forget_if_rejected(token, response)
        return answers.upload_outcome(response)

    async def download(self, robot_code: str, download_code: str, limit: int) -> bytes:
        ask = (
            "robot/messageFiles/download",
            {"robotCode": robot_code, "downloadCode": download_code},
        )
        response = await self.post(*ask)
        if answers.rejects_token(response):  # Unlike a send, nobody would make a second attempt.
            response = await self.post(*ask)
        if not (link := response.loose()["downloadUrl"].text):
            raise TransportError(f"DingTalk did not give the file (HTTP {response.status})")
        url, buckets = secured(link)
        return (await self._http.download(url, hosts=(*self.hosts, *buckets), limit=limit)).body

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _with_credentials(self, path: str, form: Mapping[str, Any], wanted: str) -> Loose:
        response = await self._http.request("POST", f"{self._base_url}/v1.0/{path}", json=form)
        if answers.rejects_credentials(response):
            raise Unauthorized(answers.BAD_CREDENTIALS)
        if not (body := response.loose())[wanted].text:
            problem = answers.describe_failure(response)
            raise TransportError(problem, retry_after=response.retry_after)
        return body

    def _forget_if_rejected(self, token: Secret, response: Response) -> None:
        # A late rejection of an old token must not discard its successor.
        if token is self._token and answers.rejects_token(response):
            self._token = None


def secured(link: str) -> tuple[str, tuple[str, ...]]:
    """A file's URL, and its bucket if that is trusted. DingTalk hands these out as plain HTTP."""
    found = _CHAT_FILES.fullmatch(link)
    return (f"https://{found[1]}{found[2]}", (found[1],)) if found else (link, ())
