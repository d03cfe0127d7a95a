"""The limits on what an agent is shown and may do, against a capped daemon."""

import itertools
import json

import pytest
import trio
from starlette.responses import Response

from tests.fakes import matrix
from tests.fakes.models import FakeOpenAI, Raw
from tests.harnesses.support import until
from tests.proofs.capped import MATRIX, MIB, capped, needs_caps
from trilogue.domain.entries import AssistantMessage
from trilogue.testing.scripted import call, send

pytestmark = [needs_caps, pytest.mark.real]

CONFIG = f"""{MATRIX}
tools.pages = {{ description = "Pages", url = "<pages>/{{size}}", parameters.size = "Bytes" }}
[presets.model]
model = "openai:m"
base_url = "<model>"
context_window = 1_000_000
tools = ["pages"]
[[routes]]
account = "rooms"
kind = "direct"
preset = "model"
"""
SILENCE = call("im_stay_silent", reason="None")
LOOK = call("im_query_history", limit=1)
PNG = b"\x89PNG\r\n\x1a\n"


class Rooms:
    """Each trial has a Matrix room to itself, since that platform bounds no text."""

    def __init__(self, trial, server, model):
        self.trial, self.server, self.model = trial, server, model
        self._numbers = itertools.count()

    def enter(self, *answers):
        self.model.answers, self.model.requests = [*answers], []
        self.room = f"!{next(self._numbers)}"

    async def turn(self, name, *answers, events=None):
        """What the model was asked, in a new room's first turn."""
        self.enter(*answers, SILENCE)
        async with self.trial.step(name), trio.open_nursery() as nursery:
            await self.listen(nursery)
            await self.say(*events or [matrix.text("Hi")])
            nursery.cancel_scope.cancel()
        return self.model.requests

    async def listen(self, nursery):
        query = f"account=rooms&conversation={self.room}&types=log,customer"
        self._feed = await self.trial.subscribe(nursery, query, max_message_size=64 * MIB)

    async def say(self, *events, awaited='"end"'):
        self.server.post(*events, room=self.room)
        with trio.fail_after(120):
            while awaited not in await self._feed.get_message():
                pass

    async def listed(self, operation, **more):
        return await self.trial.items(operation, account="rooms", conversation=self.room, **more)

    async def standing(self):
        customers = await self.trial.items("customer_list", account="rooms")
        return next((c["paused"], c["flags"]) for c in customers if c["conversation"] == self.room)


async def try_texts(rooms):
    for size, cut in (
        (100_000, ""),
        (100_001, " (the rest was cut)"),
        (30 * MIB, " (the rest was cut)"),
    ):
        [asked] = await rooms.turn(f"shown text, {size:,}", events=[matrix.text("[" * size)])
        assert asked.last_text == "[counterpart] " + "[" * 100_000 + cut
        assert [len(each["text"]) for each in await rooms.listed("history_list")] == [size]


async def try_names_and_quotes(rooms):
    for more in (0, 1):
        named = matrix.member(matrix.ANN, displayname="n" * (64 + more))
        quoted = matrix.text("q" * (300 + more))
        reply = matrix.text("Hi", **{"m.relates_to": {"m.in_reply_to": quoted}})
        [asked] = await rooms.turn(f"name and quote, +{more}", events=[named, quoted, reply])
        shown = f"[counterpart {'n' * 64}] [quoted from {'n' * 64}: {'q' * 300}]"
        assert shown in asked.last_text


async def try_model_answers(rooms):
    answer = json.dumps(rooms.model.encode(SILENCE)).encode()
    await rooms.turn("model's answer, 32 MiB", Raw(body=answer.ljust(32 * MIB)))
    assert (len(rooms.model.requests), await rooms.standing()) == (1, (False, []))
    over = Raw(body=answer.ljust(32 * MIB + 1))
    first, again = await rooms.turn("model's answer, a byte more", over)
    assert (again.messages, await rooms.standing()) == (first.messages, (False, []))


async def try_files(rooms):
    for kind, name, head, limit, sign in (
        ("m.image", "a.png", PNG, 3_750_000, "data:image/png"),
        ("m.file", "a.txt", b"Words", 256 * 2**10, "Words"),
    ):
        for size in (limit, limit + 1, 100 * MIB):
            address = rooms.server.hold(head.ljust(size))
            file = matrix.text(name, msgtype=kind, url=address)
            [asked] = await rooms.turn(f"shown {name}, {size:,}", events=[file])
            shown = str(asked.messages)
            assert (sign in shown, "cannot see this" in shown) == (size == limit, size > limit)


async def try_albums(rooms):
    for count, size, shown in ((10, 100, 10), (11, 100, 10), (8, 2_500_000, 8), (8, 2_500_001, 7)):
        image = {"msgtype": "m.image", "url": rooms.server.hold(PNG.ljust(size))}
        events = [matrix.text("a.png", **image) for _ in range(count)]
        [asked] = await rooms.turn(f"{count} images of {size:,}", events=events)
        assert str(asked.messages).count("data:image/png") == shown


async def try_tool_answers(rooms):
    for size, sign in ((2**18, "xxx"), (2**18 + 1, "larger than"), (100 * MIB, "larger than")):
        _, asked = await rooms.turn(f"tool's answer, {size:,}", call("pages", size=str(size)))
        assert sign in asked.last_text


async def try_replies(rooms):
    for size in (100_001, MIB):
        *_, asked = await rooms.turn(f"reply, {size:,}", send("*" * size))
        assert "Nothing was sent: the text is over 100000" in str(asked.messages)
        assert rooms.server.sent == []
    await rooms.turn("reply, 100,000", send("*[x" * 33_333 + "x"))
    assert sum(each["body"].count("x") for each in rooms.server.sent) == 33_334


async def try_steps(rooms):
    assert len(await rooms.turn("12 steps", *[LOOK] * 11)) == 12
    assert await rooms.standing() == (False, [])
    assert len(await rooms.turn("13 steps", *[LOOK] * 12)) == 12
    assert await rooms.standing() == (False, ["unanswered"])


async def try_calls(rooms):
    for count in (32, 33, 50_000):
        step = AssistantMessage(calls=LOOK.calls * count)
        *_, asked = await rooms.turn(f"tool calls, {count:,}", step)
        results = [each["content"] for each in asked.messages if each["role"] == "tool"]
        assert results[:32] == ["1: [counterpart] Hi"] * 32
        assert ["32 calls at most" in each for each in results[32:]] == [True] * (count > 32)


async def try_batches(rooms):
    async def once_all_wait(request):
        rooms.server.post(*[matrix.text(f"#{n}") for n in range(count)], room=rooms.room)
        await until(lambda: rooms.listed("history_list", search=f"#{count - 1}"))
        return SILENCE

    for count, batches in ((1000, [1000]), (1001, [1000, 1]), (10_000, [1000] * 10)):
        rooms.enter(once_all_wait, SILENCE)
        async with rooms.trial.step(f"batch, {count:,}"):
            rooms.server.post(matrix.text("Hi"), room=rooms.room)
            _, *asked = await rooms.model.wait_for_requests(1 + len(batches), timeout=120)
        assert [each.last_text.count("#") for each in asked] == batches
        lines = [line for each in asked for line in each.last_text.splitlines()]
        assert lines == [f"[counterpart] #{n}" for n in range(count)]


async def try_turns(rooms):
    rooms.enter(SILENCE)
    async with trio.open_nursery() as nursery:
        await rooms.listen(nursery)
        await rooms.trial.fill("turns", 200, lambda: rooms.say(matrix.text("Hi")))
        assert await rooms.standing() == (False, [])
        await rooms.say(matrix.text("Hi"), awaited="turn-cap")
        nursery.cancel_scope.cancel()
    is_paused, flags = await rooms.standing()
    assert (is_paused, "turn-cap" in flags, len(rooms.model.requests)) == (True, True, 200)
    assert len(await rooms.listed("history_list")) == 201


async def page(scope, receive, send):
    await Response(b"x" * int(scope["path"][1:]))(scope, receive, send)


async def test_the_limits_of_agents(tmp_path):
    server, model = matrix.FakeMatrix(), FakeOpenAI()
    async with capped(tmp_path, CONFIG, matrix=server, model=model, pages=page) as trial:
        rooms = Rooms(trial, server, model)
        shown = (
            try_texts,
            try_names_and_quotes,
            try_files,
            try_albums,
            try_tool_answers,
            try_batches,
        )
        for attempt in (*shown, try_model_answers, try_replies, try_steps, try_calls, try_turns):
            await attempt(rooms)
