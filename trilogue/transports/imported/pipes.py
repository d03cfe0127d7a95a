"""Carries the SDK's messages to a child process.

The SDK's own stdio client hands on parts of our environment, reads lines of any length, and leaves
its child running if we are killed.
"""

import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import anyio
import mcp_types
import trio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage

from trilogue.supervision import open_plain_nursery
from trilogue.transports.processes import Child, open_child
from trilogue.transports.protocol import TransportError

LONGEST_MESSAGE = 16 * 2**20
_MOST_UNSENT = 256
_CHATTER_PER_REST, _REST = 100, 0.05


@contextlib.asynccontextmanager
async def open_pipes(
    command: Sequence[str], environment: Mapping[str, str], cwd: str | None
) -> AsyncIterator[tuple[Any, Any]]:
    """The block raises `TransportError` as soon as the child is gone."""
    program = command[0] if os.sep in command[0] else shutil.which(command[0]) or command[0]
    heard, to_read = anyio.create_memory_object_stream[SessionMessage]()
    to_write, unsent = anyio.create_memory_object_stream[SessionMessage](_MOST_UNSENT)
    with heard, to_read, to_write, unsent:
        async with (
            open_child(
                [program, *command[1:]], environment, grace=2, cwd=cwd, limit=LONGEST_MESSAGE
            ) as child,
            open_plain_nursery() as nursery,
        ):
            nursery.start_soon(_read, child, heard)
            nursery.start_soon(_write, child, unsent)
            nursery.start_soon(child.stderr.discard)  # It may quote secrets.
            yield to_read, to_write
            nursery.cancel_scope.cancel()


async def _read(child: Child, heard: ObjectSendStream[SessionMessage]) -> None:
    chatter = 0
    async for lines in child.stdout:
        for line in lines:
            message = _parse(line)
            if message is not None:
                with contextlib.suppress(anyio.BrokenResourceError):  # The SDK is closing.
                    await heard.send(SessionMessage(message))
            if not isinstance(message, mcp_types.JSONRPCResponse):
                chatter += 1
                if chatter % _CHATTER_PER_REST == 0:  # A flood fills its pipe, and not our loop.
                    await trio.sleep(_REST)
    with trio.move_on_after(1):
        raise TransportError(f"Its program ended with status {await child.wait()}")
    raise TransportError("Its program closed its output")


def _parse(line: bytes) -> mcp_types.JSONRPCMessage | None:
    try:
        return mcp_types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    except ValueError:  # Many servers print a banner.
        return None


async def _write(child: Child, unsent: ObjectReceiveStream[SessionMessage]) -> None:
    async for each in unsent:
        line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
        with contextlib.suppress(trio.BrokenResourceError):  # The reader tells how it ended.
            await child.stdin.send_all(line.encode() + b"\n")
