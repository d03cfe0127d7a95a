"""Stands in for the runtime around a transport, and for the network beneath it."""

import contextlib
import functools
import inspect
import json
import socket
from pathlib import Path

import pytest
import trio

from trilogue.domain.shapes import build
from trilogue.transports import Plan, Secret

EVERYTHING = Plan(frozenset({("direct", "all"), ("group", "all")}))

_SAMPLES = Path(__file__).parents[3] / "shared/payloads"


def samples(platform):
    """Other projects' sample payloads, by file name."""
    found = {
        path.name: json.loads(path.read_text()) for path in _SAMPLES.glob(f"{platform}/**/*.json")
    }
    return found or pytest.skip("There are no sample payloads beside this checkout")


async def until(condition, *, timeout=30, interval=0.02):
    """Wait for `condition`, which may be async, to give something true, and return that."""
    with trio.fail_after(timeout):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await trio.sleep(interval)


async def allow():
    """An `authorize` that lets the send go."""


@contextlib.contextmanager
def dead_url():
    """An address of our own at which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def connect(transport, url, token):
    options = build(transport.options, {"token": Secret(token), "base_url": url})
    return contextlib.aclosing(transport.connect(options))


class Inbox:
    """Keeps what a listener hands in, repeats included."""

    def __init__(self):
        self.pages = []

    def cursor(self, stream=""):
        return next((page.cursor for page in reversed(self.pages) if page.cursor), None)

    async def store(self, page):
        self.pages.append(page)

    @property
    def messages(self):
        return [message for page in self.pages for message in page.messages]

    @property
    def texts(self):
        return [message.text for message in self.messages]

    @property
    def alerts(self):
        return [alert for page in self.pages for alert in page.alerts]

    async def heard(self, text, **patience):
        await until(lambda: text in self.texts, **patience)
        return self.messages[self.texts.index(text)]


@contextlib.asynccontextmanager
async def listening(connection, inbox=None, plan=EVERYTHING):
    """Listen for the length of the block, which starts once the first page is stored."""
    inbox = inbox or Inbox()
    pages = len(inbox.pages)
    await connection.identify()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(connection.listen, plan, inbox)
        await until(lambda: len(inbox.pages) > pages)
        yield inbox
        nursery.cancel_scope.cancel()


class Wire:
    """A TCP relay that can fail as networks do."""

    def __init__(self, target):
        self.url = None
        self.requests = bytearray()
        self.connections = 0
        self.half_open = False  # While true, answers are swallowed and nothing hangs up.
        self.lose_answer_to = None  # The next request with these bytes arrives; its answer is cut.
        self._port = int(target.rpartition(":")[2])
        self._open = set()
        self._doomed = set()

    def cut(self):
        for link in self._open:
            link.cancel()

    async def relay(self, client):
        self.connections += 1
        server = await trio.open_tcp_stream("127.0.0.1", self._port)
        async with server, trio.open_nursery() as nursery:
            self._open.add(nursery.cancel_scope)
            nursery.start_soon(self._carry_requests, client, server, nursery.cancel_scope)
            nursery.start_soon(self._carry_answers, server, client, nursery.cancel_scope)

    async def _carry_requests(self, client, server, link):
        with contextlib.suppress(trio.BrokenResourceError):
            async for data in client:
                self.requests += data
                if self.lose_answer_to and self.lose_answer_to in data:
                    self.lose_answer_to = None
                    self._doomed.add(link)
                await server.send_all(data)
        link.cancel()

    async def _carry_answers(self, server, client, link):
        with contextlib.suppress(trio.BrokenResourceError):
            async for data in server:
                if link in self._doomed:
                    break
                if self.half_open:
                    await trio.sleep_forever()
                await client.send_all(data)
        link.cancel()


@contextlib.asynccontextmanager
async def wired(target):
    wire = Wire(target)
    async with trio.open_nursery() as nursery:
        serve = functools.partial(trio.serve_tcp, wire.relay, 0, host="127.0.0.1")
        [listener] = await nursery.start(serve)
        wire.url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        yield wire
        nursery.cancel_scope.cancel()
