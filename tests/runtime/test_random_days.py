"""Customers, an operator, the platform and crashes act at random. Afterwards all must drain."""

import contextlib
import itertools
import random

import pytest
import trio

from tests.rig import direct, group, settle
from tests.storage.disk import query
from trilogue import Limits, ModelError, TrilogueError
from trilogue.testing import call, send
from trilogue.transports import Refused, Retry, Traits, Unknown

CHATS = ("ann", "bob", "team")


class Day:
    def __init__(self, rig, seed):
        self.rig, self.chance = rig, random.Random(seed)
        self.numbers, self.holds = itertools.count(), []
        self.paused = set()
        """Chats whose pause has returned, and that nobody has begun to resume."""
        self.broke_silence = []
        rig.platform.traits = Traits(send_slots=self.chance.choice([None, 1]))
        rig.platform.send = self.platform_send

    async def model(self, request):
        await trio.sleep(self.chance.choice([0, 0, 1, 5]))
        if self.chance.random() < 0.05:
            raise ModelError("Busy", passing=True)
        reply = send(f"agent {next(self.numbers)}", done=self.chance.random() < 0.8)
        others = [call("im_query_history"), call("im_handoff", reason="Help"), "Hm."]
        return self.chance.choice([reply] * 12 + others)

    async def platform_send(self, message, authorize):
        async def authorize_and_check():
            await authorize()
            if message.conversation in self.paused and message.text.startswith("agent"):
                self.broke_silence.append(message.text)

        await trio.sleep(self.chance.choice([0, 0, 2]))
        fault = self.chance.choice([None] * 9 + [Retry("Later", 3), Refused("No"), Unknown("Lost")])
        if isinstance(fault, Retry | Refused):
            return fault
        outcome = await self.rig.platform.accept(message, authorize_and_check)
        await trio.sleep(self.chance.choice([0, 0, 2]))
        return fault or outcome

    async def act(self):
        chance, runtime, platform = self.chance, self.rig.runtime, self.rig.platform
        chat, text = chance.choice(CHATS), f"line {next(self.numbers)}"
        where = {"account": "shop", "conversation": chat}
        kind = {"kind": "group", "mentioned": chance.random() < 0.4} if chat == "team" else {}
        match chance.randrange(16):
            case 0:
                await runtime.handling_set(**where, paused=True)
                self.paused.add(chat)
            case 1 | 2:
                self.paused.discard(chat)
                await runtime.handling_resolve(**where, hand_over=chance.random() < 0.5)
            case 3:
                with trio.move_on_after(0.1):
                    await runtime.manual_send(**where, text=text)
            case 4:
                platform.say(chat, text, sender_id=platform.identity.id, **kind)
            case 5:
                await runtime.session_prompt(**where, text=text)
            case 6:
                await runtime.account_set(account="shop", paused=chance.random() < 0.3)
            case 7:
                route = chance.choice((await runtime.route_list()).items)
                await runtime.route_save(
                    id=route.id, revision=route.revision, enabled=chance.random() < 0.7
                )
            case 8 if self.holds:
                self.holds.pop().clear()
            case 8:
                self.holds.append(runtime.holds.place("shop", chat))
            case _:
                platform.say(chat, text, **kind)

    async def live(self):
        options = {
            "debounce": self.chance.choice([None, 2]),
            "pause_on_human_reply": self.chance.choice([False, 5]),
        }
        settings = {
            "routes": [direct(**options), group(mention=True, interval=20, **options)],
            "limits": Limits(idle_after=self.chance.choice([1, 30])),
        }
        for _ in range(3):
            async with self.rig.run(self.model, **settings):
                for _ in range(40):
                    with contextlib.suppress(TrilogueError):
                        await self.act()
                    await trio.sleep(self.chance.choice([0, 0, 0, 0.5, 3]))
                if self.chance.random() < 0.6:
                    self.rig.crash()
            self.holds.clear()
        async with self.rig.run(self.model, **settings) as runtime:
            await runtime.account_set(account="shop", paused=False)
            for route in (await runtime.route_list()).items:
                await runtime.route_save(id=route.id, revision=route.revision, enabled=True)
            await trio.sleep(600)
            await settle()


@pytest.mark.parametrize("seed", range(12))
async def test_a_random_day_repeats_nothing_breaks_no_pause_and_drains(rig, seed):
    day = Day(rig, seed)
    await day.live()
    sent = [message.text for message in rig.platform.sent]
    assert sent
    assert len(sent) == len(set(sent))
    assert day.broke_silence == []
    for leftovers in (
        "messages WHERE stage IN ('waiting', 'unattributed')",
        "outbox WHERE state IN ('pending', 'dispatching')",
        "scopes WHERE waiting OR queued OR prompts",
        "open_turns",
    ):
        assert query(rig, f"SELECT count(*) FROM {leftovers}") == 0, leftovers
