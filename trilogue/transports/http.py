"""The HTTP client that transports and HTTP tools share."""

import contextlib
import functools
import ipaddress
import math
import ssl
import urllib.parse
import urllib.request
from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from typing import Any, Self

import attrs
import httpx
import trio

from trilogue.domain.secrets import Secret
from trilogue.supervision import take_slot

from .loose import Loose, parse
from .protocol import Authorize, TooLarge, TransportError

MAX_CONNECTIONS = 256
MAX_BODY = 32 * 2**20
_MOST_REDIRECTS = 4
_DOWNLOAD_TIME = 60
# Below the 5 s after which many servers hang up. A request that races a hang-up ends in doubt.
_KEEP_ALIVE = 4.0
# Bodies are read as they come, so that `max_body` bounds them. Nothing may be compressed.
_HEADERS = {"user-agent": "trilogue", "accept-encoding": "identity"}


@attrs.frozen
class Response:
    status: int
    headers: httpx.Headers
    body: bytes

    def json(self) -> Any:
        """The parsed body. A lone surrogate in one message does not spoil the page."""
        try:
            return parse(self.body)
        except ValueError:
            raise TransportError(f"The answer (HTTP {self.status}) was not JSON") from None

    def loose(self) -> Loose:
        """The parsed body, or nothing: a proxy's error page need not be JSON."""
        return Loose.read(self.body)

    @property
    def retry_after(self) -> float | None:
        value = self.headers.get("retry-after", "")
        return float(value) if value.isdecimal() and math.isfinite(float(value)) else None


class Body(httpx.AsyncByteStream):
    """httpx's own is a generator, which it abandons if the write is cancelled or fails."""

    def __init__(self, content: bytes) -> None:
        self._unsent = [content]

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if not self._unsent:
            raise StopAsyncIteration
        return self._unsent.pop()


class HttpClient:
    """Gives each request a connection to itself, so that none waits behind a hung one.

    It drives httpx's transport layer directly. A large httpx pool spends quadratic time on
    bookkeeping, and `httpx.AsyncClient` logs each URL, which for Telegram holds the token.
    Redirects are not followed.
    """

    def __init__(self, max_connections: int = MAX_CONNECTIONS) -> None:
        # Sends have slots of their own, so that hung ones cannot hold up a poll.
        self._slots = trio.Semaphore(max_connections)
        self._send_slots = trio.Semaphore(max_connections)
        self._idle: defaultdict[bytes, deque[tuple[float, httpx.AsyncHTTPTransport]]]
        self._idle = defaultdict(deque)
        self._closed = False
        # Most requests go to a few URLs, and parsing one is a twentieth of a request's work.
        self._parse = functools.lru_cache(maxsize=16)(httpx.URL)

    async def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, str | int] | None = None,
        json: Any = None,
        content: bytes | None = None,
        form: Mapping[str, str] | None = None,
        files: Mapping[str, tuple[str, bytes, str]] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 30,
        max_body: int = MAX_BODY,
        authorize: Authorize | None = None,
    ) -> Response:
        """Make one request. Any failure is a `TransportError` that does not name the URL.

        `authorize` is awaited once the connection is open, just before the first byte leaves.
        `files` are each a name, bytes and a MIME type, and go with `form` as a multipart body.
        """
        body = {"json": json, "content": content, "data": form, "files": files}
        request = self._prepare(method, url, params, body, headers or {})
        if authorize:
            request.extensions = {"trace": functools.partial(_trace, authorize)}
        slots = self._send_slots if authorize else self._slots
        try:
            with trio.move_on_after(timeout):
                await take_slot(slots)
                try:
                    return await self._exchange(request, max_body)
                finally:
                    slots.release()
            problem = f"No answer within {timeout:g} s"
        except httpx.ConnectError:
            problem = "Could not connect"
        except (httpx.HTTPError, ssl.SSLError) as error:
            problem = f"The request failed ({type(error).__name__})"
        # Raised out here so that it does not carry httpx's exception along as its context.
        raise TransportError(problem)

    async def download(
        self,
        url: str,
        *,
        hosts: Collection[str],
        limit: int,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Get a file, following redirects, but only within `hosts` as `is_within` reads them."""
        origin = None
        for _ in range(_MOST_REDIRECTS):
            if not is_within(url, hosts):
                raise TransportError("The file is not on one of the platform's own hosts")
            target = httpx.URL(url)
            origin = origin or target.netloc
            credentials = headers if target.netloc == origin else None
            response = await self.request(
                "GET", url, headers=credentials, max_body=limit, timeout=_DOWNLOAD_TIME
            )
            if response.status == 200:
                return response
            if response.status // 100 != 3 or "location" not in response.headers:
                break
            url = urllib.parse.urljoin(url, response.headers["location"])
        raise TransportError(f"The file could not be fetched (HTTP {response.status})")

    def _prepare(
        self,
        method: str,
        url: str,
        params: Mapping[str, str | int] | None,
        body: Mapping[str, Any],
        headers: Mapping[str, str],
    ) -> httpx.Request:
        with contextlib.suppress(httpx.InvalidURL, ValueError):
            # Given to `Request`, `params` would replace the URL's own query.
            target = self._parse(url).copy_merge_params(params) if params else self._parse(url)
            all_headers = _HEADERS | {name.lower(): value for name, value in headers.items()}
            if _has_valid_port(target):
                request = httpx.Request(method, target, headers=all_headers, **body)
                request.stream = Body(request.read())
                return request
        raise TransportError("The request has a URL, header or body that HTTP cannot carry")

    async def _exchange(self, request: httpx.Request, max_body: int) -> Response:
        idle = self._idle[request.url.netloc]
        while idle and idle[0][0] < trio.current_time() - _KEEP_ALIVE:
            await _close(idle.popleft()[1])
        pool = idle.pop()[1] if idle else _open_pool(request.url)
        try:
            response = await pool.handle_async_request(request)
            body = await _read(response, max_body)
        except BaseException:
            await _close(pool)
            raise
        if self._closed:
            await _close(pool)
        else:
            idle.append((trio.current_time(), pool))
        return Response(response.status_code, response.headers, body)

    async def aclose(self) -> None:
        """Close the idle connections now, and each busy one when its request ends."""
        self._closed = True
        for idle in list(self._idle.values()):
            while idle:
                await _close(idle.pop()[1])


def bearer(token: Secret) -> dict[str, str]:
    return {"authorization": f"Bearer {token.reveal()}"}


def http_url(value: str) -> str:
    """An attrs converter for a `base_url` option."""
    try:
        url = httpx.URL(value.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise ValueError("Expected a URL that starts with http:// or https:// and has no password")
    if url.query or url.fragment or not _has_valid_port(url):
        raise ValueError("Expected a URL with a valid port, and no query or fragment")
    return str(url).rstrip("/")


def exact_url(value: str) -> str:
    """Like `http_url`, for a URL that is used as it is, and so keeps a trailing slash."""
    return http_url(value) + "/" * value.strip().endswith("/")


def secure_url(value: str) -> str:
    """Like `http_url`, but plain HTTP passes only on loopback."""
    url = httpx.URL(checked := http_url(value))
    if url.scheme != "https" and not is_loopback(url.host):
        raise ValueError("Expected a URL that starts with https://, unless it is on this machine")
    return checked


def is_within(url: str, hosts: Collection[str]) -> bool:
    """Whether a URL that a platform handed us may be visited.

    Each of `hosts` is a domain, which covers its subdomains over TLS on the usual port, or else a
    URL such as the account's `base_url`, which covers exactly that host and port.
    """
    try:
        target = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    scheme = target.scheme.replace("ws", "http")
    if any((scheme, target.netloc) == _origin(host) for host in hosts if "://" in host):
        return True
    is_usual = scheme == "https" and target.port in (None, 443)
    return is_usual and any(f".{target.host}".endswith(f".{host}") for host in hosts)


def _origin(url: str) -> tuple[str, bytes]:
    parsed = httpx.URL(url)
    return parsed.scheme, parsed.netloc


def _has_valid_port(url: httpx.URL) -> bool:
    return url.port is None or 0 < url.port < 2**16


async def _read(response: httpx.Response, max_body: int) -> bytes:
    body, chunks = bytearray(), response.aiter_raw()
    async for chunk in chunks:
        body += chunk
        if len(body) > max_body:
            # Cancelling unwinds httpx's nested generators. Leaving the loop would abandon them.
            with trio.move_on_after(0):
                async for _ in chunks:
                    pass
            raise TooLarge(f"The answer is larger than {max_body} bytes")
    return bytes(body)


async def _trace(authorize: Authorize, event: str, info: dict[str, Any]) -> None:
    # Opening a tunnel through a proxy is still preparation.
    if event.endswith("send_request_headers.started") and info["request"].method != b"CONNECT":
        await authorize()


def _open_pool(url: httpx.URL) -> httpx.AsyncHTTPTransport:
    limits = httpx.Limits(max_connections=1, keepalive_expiry=_KEEP_ALIVE)
    return httpx.AsyncHTTPTransport(verify=_tls(), limits=limits, proxy=_proxy_for(url))


async def _close(pool: httpx.AsyncHTTPTransport) -> None:
    with trio.move_on_after(1, shield=True):
        await pool.aclose()


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _proxy_for(url: httpx.URL) -> str | None:
    if is_loopback(url.host) or urllib.request.proxy_bypass(url.host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
