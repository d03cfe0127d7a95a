"""Stands in for the runtime around a transport, and for the network beneath it."""

import contextlib
import inspect
import json
import socket
from pathlib import Path

import pytest
import trio

from trilogue.domain.shapes import build
from trilogue.testing.contract.wire import wired as wired
from trilogue.transports import Plan, Secret

EVERYTHING = Plan(frozenset({("direct", "all"), ("group", "all")}))

_SAMPLES = Path(__file__).parents[3] / "shared/payloads"


def samples(platform):
    """Other projects' sample payloads, by their path within each project's folder."""
    found = {
        "/".join(path.relative_to(_SAMPLES).parts[2:]): json.loads(path.read_text())
        for path in _SAMPLES.glob(f"{platform}/**/*.json")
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
