"""Real websocket subscribers, one to a conversation, with and without one that never reads."""

import functools
import gc
import json
import resource
import socket
import statistics
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import trio
import trio_websocket

import trilogue
from trilogue.api import server
from trilogue.domain.events import Subscription
from trilogue.testing import MemoryTransport

from .report import print_table, verdict
from .runner import ROOT, Failed

TOKEN = "for-this-benchmark-on-loopback"
HEADERS = [(b"authorization", f"Bearer {TOKEN}".encode())]
BALLAST = 200, 50_000  # Messages and their length: more than the kernel buffers for a socket.
SETTLE = 0.5  # Seconds for the store to finish with the ballast.
_MOST_COST_PERCENT = 5


async def _follow(port: int, count: int, messages: int, rounds: int) -> None:
    """The other process. It prints a line when all are connected, and after each whole round."""

    async def read(peer: trio_websocket.WebSocketConnection, first: int) -> None:
        for number in range(first, first + messages):
            if json.loads(await peer.get_message())["message"]["text"] != str(number):
                raise RuntimeError("An event was missing, repeated or out of order.")

    async with trio.open_nursery() as readers:
        peers = []
        for index in range(count):
            path = f"/events?account=shop&conversation=c{index}&types=message"
            peers.append(
                await trio_websocket.connect_websocket(
                    readers, "127.0.0.1", port, path, use_ssl=False, extra_headers=HEADERS
                )
            )
            await peers[-1].get_message()
        print(flush=True)
        for each in range(rounds):
            async with trio.open_nursery() as nursery:
                for peer in peers:
                    nursery.start_soon(read, peer, each * messages)
            print(flush=True)
        readers.cancel_scope.cancel()


class Stall:
    """An unfiltered subscriber that never reads. Wrapping the app shows that its write is stuck."""

    def __init__(self, app) -> None:
        self._app = app
        self._writing_since: float | None = None

    async def __call__(self, scope, receive, send) -> None:
        async def timed(message) -> None:
            self._writing_since = time.monotonic()
            await send(message)
            self._writing_since = None

        is_ours = scope["type"] == "websocket" and not scope["query_string"]
        await self._app(scope, receive, timed if is_ours else send)

    async def connect(self, port: int) -> trio.SocketStream:
        stream = await trio.open_tcp_stream("127.0.0.1", port)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        await stream.send_all(
            b"GET /events HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: websocket\r\n"
            b"sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
            b"%s: %s\r\n\r\n" % HEADERS[0]
        )
        await stream.receive_some(1)
        return stream

    @property
    def is_stuck(self) -> bool:
        return self._writing_since is not None and time.monotonic() - self._writing_since > 0.2

    async def until_stuck_is(self, wanted: bool) -> None:
        with trio.fail_after(20):
            while self.is_stuck != wanted:  # noqa: ASYNC110
                await trio.sleep(0.05)


async def measure(folder: Path, subscribers: int, messages: int, runs: int) -> dict[str, Any]:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, subscribers + 1000), most))
    order = [False] + [False, True] * runs  # The first round creates the conversations.
    seconds = await _rounds(folder, subscribers, messages, order)
    alone, beside = statistics.median(seconds[1::2]), statistics.median(seconds[2::2])
    cost = 100 * (beside / alone - 1)
    return {
        "benchmark": "events",
        "subscribers": subscribers,
        "events_per_s": subscribers * messages / alone,
        "events_per_s_beside_stalled": subscribers * messages / beside,
        "stalled_cost_percent": cost,
        "goal_met": cost < _MOST_COST_PERCENT,
    }


async def _rounds(folder: Path, count: int, messages: int, order: list[bool]) -> list[float]:
    """Each round's seconds. `order` tells which rounds have the stalled subscriber."""
    chat, accounts = MemoryTransport(), {"shop": trilogue.Account("memory", observe=True)}
    seconds = []
    with server.bind("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        child = [sys.executable, "-m", __name__, *map(str, (port, count, messages, len(order)))]
        async with (
            trilogue.open_runtime(folder, accounts=accounts, transports=[chat]) as runtime,
            trio.open_nursery() as nursery,
        ):
            stall = Stall(trilogue.asgi_app(runtime, token=TOKEN))
            nursery.start_soon(
                functools.partial(server.serve, stall, listener, until=trio.sleep_forever)
            )
            process = await nursery.start(
                functools.partial(trio.run_process, child, stdout=subprocess.PIPE, cwd=ROOT)
            )
            async with process.stdout as reports:
                await reports.receive_some(1)
                for each, stalled in enumerate(order):
                    async with AsyncExitStack() as stack:
                        if stalled:
                            await stack.enter_async_context(await stall.connect(port))
                        await _load_ballast(runtime, chat)  # Always, so only the stall differs.
                        await stall.until_stuck_is(stalled)
                        gc.collect()  # Or full collections fall in step with the alternation.
                        start = time.perf_counter()
                        for number in range(each * messages, (each + 1) * messages):
                            for index in range(count):
                                chat.say(f"c{index}", str(number))
                        if not await reports.receive_some(1) or stall.is_stuck != stalled:
                            raise Failed("The subscribers failed, or the stall did not last.")
                        seconds.append(time.perf_counter() - start)
                await process.wait()
            nursery.cancel_scope.cancel()
    return seconds


async def _load_ballast(runtime: trilogue.Runtime, chat: MemoryTransport) -> None:
    count, length = BALLAST
    wanted = Subscription(account="shop", conversation="ballast", types=("message",))
    async with runtime.subscribe(wanted) as frames:
        for _ in range(count):
            last = chat.say("ballast", "x" * length)
        async for frame in frames:
            if frame.type == "message" and frame.message.id == last.id:
                break
    await trio.sleep(SETTLE)


def show(summary: dict[str, Any]) -> None:
    finding = f"Cost of the one that never reads: {summary['stalled_cost_percent']:.1f}%"
    print_table(
        "Events: {subscribers:,} subscribers, each to its own conversation".format_map(summary),
        ["events per second"],
        {
            "by themselves": {"rate": summary["events_per_s"]},
            "beside one that never reads": {"rate": summary["events_per_s_beside_stalled"]},
        },
        verdict(finding, f"below {_MOST_COST_PERCENT}%", summary["goal_met"]),
    )


if __name__ == "__main__":
    trio.run(_follow, *map(int, sys.argv[1:]))
