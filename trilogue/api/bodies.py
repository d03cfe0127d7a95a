"""Reads a request's JSON body, up to a limit."""

from contextlib import aclosing, suppress
from typing import Any

import msgspec
import trio
from starlette.requests import ClientDisconnect, Request

from trilogue.domain.errors import Code, TrilogueError

from .room import SHARE, SMALL_BODY, Share

MAX_BODY = 2 * 2**20  # Room for the longest text with every character escaped.
LARGE_BODIES = {
    "history_import": 64 * 2**20,
    "simulation_start": 64 * 2**20,
    "manual_send": 32 * 2**20,
}
MOST_MARKS = 2**21
"""Commas and opening brackets. Once parsed, each may take 30 times the room that it took here."""
_PATIENCE = 30.0
_SLOWEST_RATE = 2**16  # Bytes in a second.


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
    """A stranger may send one, so its time is limited as well as its size."""
    body, share = bytearray(), request.scope[SHARE]
    try:
        await _fill(body, request, limit, share)
    except TrilogueError:
        body.clear()  # The traceback would keep it until the request ends.
        share.release()
        raise
    share.stop_growing()
    return body


async def _fill(body: bytearray, request: Request, limit: int, share: Share) -> None:
    with suppress(ClientDisconnect), trio.move_on_after(_PATIENCE + limit / _SLOWEST_RATE) as read:
        async with aclosing(request.stream()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > limit:
                    raise TrilogueError(Code.TOO_LARGE, f"The body is over {limit:,} bytes.")
                if len(body) > SMALL_BODY:
                    share.grow(len(body), read)
        if len(body) > MOST_MARKS and sum(map(body.count, b",[{")) > MOST_MARKS:
            problem = f"The body has over {MOST_MARKS:,} commas and brackets. Send it in parts."
            raise TrilogueError(Code.TOO_LARGE, problem)
        if not share.is_evicted:
            return
    if share.is_evicted:
        problem = "Too many large requests are under way. Try again shortly."
        raise TrilogueError(Code.TOO_MANY, problem)
    raise TrilogueError(Code.INVALID, "The body was cut short, or took too long.")
