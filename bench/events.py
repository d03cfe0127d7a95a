"""Real websocket subscribers, one to a conversation, with and without one that never reads."""

import argparse
import functools
import gc
import json
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack

import structlog
import trio
import trio_websocket

import trilogue
from trilogue.api import server
from trilogue.testing import MemoryTransport

TOKEN = "for-this-benchmark-on-loopback"
HEADERS = [(b"authorization", f"Bearer {TOKEN}".encode())]
BALLAST = 200, 50_000  # Messages and their length: more than the kernel buffers for a socket.


async def subscribers(port: int, count: int, messages: int, rounds: int) -> None:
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


async def measure(folder: str, count: int, messages: int, pairs: int) -> dict[str, float]:
    chat, accounts = MemoryTransport(), {"shop": trilogue.Account("memory", observe=True)}
    seconds: dict[bool, list[float]] = {False: [], True: []}
    async with (
        trilogue.open_runtime(folder, accounts=accounts, transports=[chat]) as runtime,
        trio.open_nursery() as nursery,
    ):
        stall, listener = (
            Stall(trilogue.asgi_app(runtime, token=TOKEN)),
            server.bind("127.0.0.1", 0),
        )
        port = listener.getsockname()[1]
        nursery.start_soon(
            functools.partial(server.serve, stall, listener, until=trio.Event().wait)
        )
        order = [False] + [False, True] * pairs  # The first round creates the conversations.
        child = [sys.executable, "-m", "bench.events", "--child"]
        child += map(str, (port, count, messages, len(order)))
        process = await nursery.start(
            functools.partial(trio.run_process, child, stdout=subprocess.PIPE)
        )
        await process.stdout.receive_some(1)
        for each, stalled in enumerate(order):
            async with AsyncExitStack() as stack:
                if stalled:
                    await stack.enter_async_context(await stall.connect(port))
                for _ in range(BALLAST[0]):  # In every round, so that only the stall differs.
                    chat.say("ballast", "x" * BALLAST[1])
                await trio.sleep(0.7)
                with trio.fail_after(20):
                    while stall.is_stuck != stalled:  # noqa: ASYNC110
                        await trio.sleep(0.05)
                gc.collect()  # Or full collections fall in step with the alternation.
                start = time.perf_counter()
                for number in range(each * messages, (each + 1) * messages):
                    for index in range(count):
                        chat.say(f"c{index}", str(number))
                if not await process.stdout.receive_some(1) or stall.is_stuck != stalled:
                    raise RuntimeError("The subscribers failed, or the stall did not last.")
                seconds[stalled].append(time.perf_counter() - start)
        await process.wait()
        nursery.cancel_scope.cancel()
    listener.close()
    alone, beside = statistics.median(seconds[False][1:]), statistics.median(seconds[True])
    return {
        "subscribers": count,
        "events_per_s": round(count * messages / alone),
        "events_per_s_beside_stalled": round(count * messages / beside),
        "stalled_cost_percent": round(100 * (beside / alone - 1), 1),
    }


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subscribers", type=int, default=1000)
    parser.add_argument("--messages", type=int, default=1, help="to each, in each run")
    parser.add_argument("--runs", type=int, default=25, help="with the stalled one, and without")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--child", type=int, nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.child:
        trio.run(subscribers, *options.child)
        return
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (options.subscribers + 1000, most_files))
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    with tempfile.TemporaryDirectory() as folder:
        result = trio.run(measure, folder, options.subscribers, options.messages, options.runs)
    table = "\n".join(f"{name:30}{value:>8}" for name, value in result.items())
    print(json.dumps(result) if options.json else table)


if __name__ == "__main__":
    main()
