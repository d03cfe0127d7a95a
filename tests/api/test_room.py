"""The memory that bodies share: who gives way when it runs out."""

import math

import pytest
import trio
import trio.testing
from starlette.requests import Request

from trilogue.api import room
from trilogue.api.bodies import read_body
from trilogue.api.room import SMALL_BODY, sharing_room
from trilogue.domain.errors import Code, TrilogueError

LARGE = 2 * SMALL_BODY


class Senders:
    """A body that has been read stays unanswered until `answering` is set."""

    def __init__(self, nursery):
        self.nursery, self.app = nursery, sharing_room(self._read)
        self.outcomes, self.answering, self._feeds = {}, trio.Event(), {}

    async def _read(self, scope, receive, send):
        try:
            outcome = len(await read_body(Request(scope, receive), 2 * LARGE))
        except TrilogueError as error:
            outcome = error.code
        self.outcomes[scope["name"]] = outcome
        await self.answering.wait()

    async def send(self, name, size, *, more=False):
        if name not in self._feeds:
            self._feeds[name], chunks = trio.open_memory_channel(math.inf)
            self.nursery.start_soon(self.app, {"type": "http", "name": name}, chunks.receive, None)
        chunk = {"type": "http.request", "body": bytes(size), "more_body": more}
        await self._feeds[name].send(chunk)
        await trio.testing.wait_all_tasks_blocked()
        return self.outcomes.get(name)


@pytest.fixture
def senders(nursery, monkeypatch):
    monkeypatch.setattr(room, "MOST_HELD", 3 * LARGE)
    return Senders(nursery)


async def test_those_who_never_finish_give_way_oldest_first(senders):
    for name in "abc":
        await senders.send(name, LARGE - 1, more=True)
    await senders.send("a", 1, more=True)  # A trickle does not make it any newer.
    assert senders.outcomes == {}
    assert await senders.send("push", LARGE + 3) == LARGE + 3
    assert senders.outcomes == {"a": Code.TOO_MANY, "b": Code.TOO_MANY, "push": LARGE + 3}
    assert await senders.send("c", 1) == LARGE


async def test_whole_bodies_keep_their_room_until_answered_and_small_ones_need_none(senders):
    for name in "abc":
        assert await senders.send(name, LARGE) == LARGE
    assert await senders.send("large", SMALL_BODY + 1) == Code.TOO_MANY
    await senders.send("pause", 1, more=True)
    assert await senders.send("pause", SMALL_BODY - 1) == SMALL_BODY
    senders.answering.set()
    await trio.testing.wait_all_tasks_blocked()
    assert await senders.send("later", 2 * LARGE) == 2 * LARGE


async def test_a_refused_body_gives_up_its_room_at_once(senders):
    await senders.send("a", 2 * LARGE, more=True)
    assert await senders.send("a", 1, more=True) == Code.TOO_LARGE
    assert await senders.send("b", 2 * LARGE) == 2 * LARGE
    assert await senders.send("c", LARGE) == LARGE
