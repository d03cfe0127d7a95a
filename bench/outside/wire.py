"""Just enough HTTP/1.1 for peers that always give a length, and the talk with the parent."""

import asyncio
import json
import re
import sys
import time
from collections.abc import Awaitable, Callable

from trilogue.stress.workload import WrongResult

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


async def read(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """The first line and the body of a request or a response."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = _LENGTH.search(head)
    return head[: head.index(b"\r")], await reader.readexactly(int(length[1]) if length else 0)


def frame(head: str, body: bytes) -> bytes:
    return (
        f"{head}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n".encode()
        + body
    )


async def report(greeting: object, work: Callable[[], Awaitable[object]]) -> None:
    """Say that all is ready, wait for the parent's word, and then time the work."""
    print(json.dumps(greeting), flush=True)
    await asyncio.to_thread(sys.stdin.readline)
    started, cpu = time.perf_counter(), time.process_time()
    figures: dict[str, object]
    try:
        await work()
        figures = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
    except WrongResult as error:
        figures = {"wrong": str(error)}
    print(json.dumps(figures), flush=True)
    await asyncio.to_thread(sys.stdin.readline)
