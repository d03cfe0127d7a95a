"""The operations, over HTTP."""

import secrets
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Self

import attrs
import httpx
import msgspec
import trio

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.subjects import operation_named
from trilogue.transports.http import Body

from ..records import Ticket
from ._wire import decode, refusal, unreachable

if TYPE_CHECKING:
    from trilogue.domain.events import Frame, Subscription
    from trilogue.domain.operations import Operations
else:  # Every command is a client, and must start quickly.
    from trilogue.domain.subjects import OperationsOnDemand as Operations

_REPEAT_DELAYS = (0.1, 0.5, 2.0)
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class AnswerLost(TrilogueError):
    """A change may or may not have been made. Add `repeat_with` to its arguments and call again."""

    def __init__(self, cause: TrilogueError, repeat_with: Mapping[str, str]) -> None:
        [(key, value)] = repeat_with.items()
        advice = f"The change may have been made. It is safe to repeat with {key} {value!r}."
        super().__init__(cause.code, f"{cause.message} {advice}")
        self.repeat_with = repeat_with


class _Unanswered(TrilogueError):
    """The request may have arrived."""


class Client(Operations):
    """Each operation is a method, as on the runtime: `await client.account_list()`.

    `url` and `token` may be functions. They are asked before each request and each reconnection.
    """

    def __init__(
        self, url: str | Callable[[], str], token: str | Callable[[], str], *, timeout: float = 60
    ) -> None:
        self._url, self._token = url, token
        self._timeout = timeout
        self._pools: dict[bool, httpx.AsyncClient] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for pool in self._pools.values():
            await pool.aclose()

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Any:
        body = await self._call(name, arguments)
        return decode(body, operation_named(name).reply)

    async def call_json(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """The answer as plain dicts and lists, with any keys that a newer server adds."""
        return decode(await self._call(name, arguments), object)

    def subscribe(
        self, subscription: "Subscription | None" = None
    ) -> AbstractAsyncContextManager[AsyncIterator["Frame"]]:
        """Follow the events, with no gap or repeat across drops and restarts.

        Entering raises if the first connection fails. Each later one starts with a `Resumed` or a
        new `Snapshot`. Iteration raises only once trying again is of no use, as after a 401 or 403.
        """
        from ._stream import follow  # Most commands never need the websocket library.

        return follow(subscription, self._ticket)

    async def _ticket(self) -> tuple[str, str]:
        answer = decode(await self._post("ticket", b""), Ticket)
        return self._base_url(), answer.ticket

    async def _call(self, name: str, arguments: Mapping[str, Any]) -> bytes:
        identity = _identity(name, arguments)
        body = _encode({**arguments, **identity})
        try:
            return await self._post(name, body)
        except TrilogueError as error:
            if not (isinstance(error, _Unanswered) or error.code is Code.STORE_UNAVAILABLE):
                raise
            failure = error
        for delay in _REPEAT_DELAYS:
            await trio.sleep(delay)
            try:
                return await self._post(name, body)
            except TrilogueError as error:
                if error.code not in (Code.UNREACHABLE, Code.STORE_UNAVAILABLE):
                    raise
        raise AnswerLost(failure, identity) if identity else failure

    async def _post(self, name: str, body: bytes) -> bytes:
        url = self._base_url()
        headers = {"authorization": f"Bearer {self._bearer()}", "content-type": "application/json"}
        pool = self._pool(secure=url.startswith("https:"))
        request = pool.build_request("POST", f"{url}/api/{name}", content=body, headers=headers)
        request.stream = Body(body)
        try:
            response = await pool.send(request)
        except _UNSENT:
            raise unreachable(url, "no connection could be made. Check that it runs") from None
        except httpx.RequestError as error:
            failure = unreachable(url, f"its answer never came ({type(error).__name__})")
        else:
            if response.is_success:
                return response.content
            failure = refusal(url, response.status_code, response.content)
            if not (failure.code is Code.UNREACHABLE and response.is_server_error):
                raise failure
        raise _Unanswered(failure.code, failure.message)

    def _pool(self, secure: bool) -> httpx.AsyncClient:
        if secure not in self._pools:
            self._pools[secure] = httpx.AsyncClient(
                # Reading the certificates takes ten calls' time. An empty context trusts nobody.
                verify=secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                timeout=httpx.Timeout(self._timeout, connect=min(self._timeout, 5)),
                # Large httpx pools are slow. A connection is let go before the server's 5 s.
                limits=httpx.Limits(max_connections=16, keepalive_expiry=3),
                trust_env=False,  # A proxy named in the environment must not be handed the token.
            )
        return self._pools[secure]

    def _base_url(self) -> str:
        given = self._url() if callable(self._url) else self._url
        try:
            url = httpx.URL(given)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise TrilogueError(Code.INVALID, "Expected a URL such as 'http://127.0.0.1:8470'.")
        return str(url.copy_with(query=None, fragment=None)).rstrip("/")

    def _bearer(self) -> str:
        token = (self._token() if callable(self._token) else self._token).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise TrilogueError(Code.UNAUTHORIZED, "The token is empty or has stray characters.")
        return token


def _identity(name: str, arguments: Mapping[str, Any]) -> dict[str, str]:
    """The id under which a change can be repeated: the caller's own, or a new one."""
    fields = attrs.fields_dict(operation_named(name).request)
    key = "request_id" if name in ("manual_send", "manual_retry") else "operation_id"
    if key not in fields or name == "receipt_get":
        return {}
    given = arguments.get(key)
    return {key: f"op_{secrets.token_hex(12)}" if given is None else given}


def _encode(arguments: Mapping[str, Any]) -> bytes:
    try:
        return msgspec.json.encode({k: v for k, v in arguments.items() if v is not msgspec.UNSET})
    except (TypeError, ValueError) as error:
        raise TrilogueError(Code.INVALID, f"The arguments are not JSON ({error}).") from None
