"""Reads a request's JSON body, up to a limit."""

from contextlib import aclosing
from typing import Any

import msgspec
from starlette.requests import ClientDisconnect, Request

from trilogue.domain.errors import Code, TrilogueError

MAX_BODY = 2 * 2**20  # Room for the longest text with every character escaped.
LARGE_BODIES = {"history_import": 64 * 2**20, "manual_send": 32 * 2**20}


async def read_object(request: Request, limit: int = MAX_BODY) -> dict[str, Any]:
    body = await read_body(request, limit)
    try:
        return msgspec.json.decode(body.strip() or b"{}", type=dict[str, Any])
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError as error:
        problem = str(error).replace("`", "")
    raise TrilogueError(Code.INVALID, f"The body must be a JSON object ({problem}).")


async def read_body(request: Request, limit: int) -> bytearray:
    body = bytearray()
    try:
        async with aclosing(request.stream()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > limit:
                    raise TrilogueError(Code.TOO_LARGE, f"The body is over {limit:,} bytes.")
    except ClientDisconnect:
        raise TrilogueError(Code.INVALID, "The body was cut short.") from None
    return body
