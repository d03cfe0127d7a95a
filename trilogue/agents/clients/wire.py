"""Carries a vendor SDK's requests, and reads the answers."""

import json
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import httpx
import httpx2
import msgspec

from trilogue.agents.model import ModelError
from trilogue.domain.shapes import storable
from trilogue.transports.http import HttpClient, Response
from trilogue.transports.protocol import TransportError

from .failures import explain

R = TypeVar("R")

# What an SDK is given for a key. The real one joins the request in `_Carrier`.
NO_KEY = "unused"

# The SDKs fill other headers from the environment, whatever the host: keys, organisations, more.
_FORWARDED = ("accept", "user-agent", "anthropic-version")
_JSON = {"content-type": "application/json"}


def carrier(credentials: Mapping[str, str]) -> httpx2.AsyncClient:
    """An SDK's `http_client`, whose requests bear these credentials and no others."""
    client = httpx2.AsyncClient(transport=_Carrier(credentials), trust_env=False)
    client.headers.clear()  # Each would be merged into every request, and then dropped.
    return client


class _Carrier(httpx2.AsyncBaseTransport):
    """Stands in for the SDKs' single pool, which walks all its connections for each request."""

    def __init__(self, credentials: Mapping[str, str]) -> None:
        self._credentials = credentials
        self._http = HttpClient(max_connections=4096)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        response = await self._http.request(
            request.method,
            str(request.url),
            content=request.content,
            headers={**headers, **_JSON, **self._credentials},
            timeout=math.inf,
        )
        return httpx2.Response(response.status, headers=response.headers.raw, content=response.body)

    async def aclose(self) -> None:
        await self._http.aclose()


async def post(sdk: Any, client: Any, url: str, body: Mapping[str, Any]) -> Response:
    """One exchange through `client`, whatever its status. `sdk` is the client's module.

    The SDKs' typed methods would double the cost of a request, mostly by walking the history.
    """
    content = msgspec.json.encode(body)
    # Left out, each of these is a deep copy of its default.
    options = {"headers": {}, "params": {}, "max_retries": 0, "timeout": None}
    options |= {"post_parser": sdk.not_given}
    try:
        answer = await client.post(url, content=content, cast_to=httpx2.Response, options=options)
    except sdk.APIStatusError as error:
        answer = error.response
    except (sdk.APIConnectionError, TransportError) as error:
        cause = error if isinstance(error, TransportError) else error.__cause__
        problem = str(cause) if isinstance(cause, TransportError) else "The request failed"
        raise ModelError(
            f"{problem}: check that the model's server is running at base_url.", passing=True
        ) from None
    return Response(answer.status_code, httpx.Headers(answer.headers.raw), answer.content)


def read(response: Response, record: type[R]) -> R:
    """The answer as a `record`, or the `ModelError` that says why there is none."""
    if response.status == 200:
        try:
            # A model can stop halfway through an emoji, and msgspec would refuse the whole answer.
            lenient = json.loads(response.body.decode(errors="replace"))
            repaired = storable(json.dumps(lenient, ensure_ascii=False))
            return msgspec.json.decode(repaired, type=record, strict=False)
        except (ValueError, RecursionError):
            pass
    raise explain(response)
