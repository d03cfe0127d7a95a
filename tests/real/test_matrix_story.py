"""`trilogue serve` on a Matrix account, against Synapse."""

import os

import pytest

from tests.transports.story import answered, configured, listed, stored, tell
from tests.transports.support import until, wired

pytestmark = pytest.mark.real


class AnnOnMatrix:
    name = "matrix"

    def __init__(self, url, ann, shop, direct, group):
        self.url, self.token, self.id = url, shop.token, ann.id
        self.direct, self.group = direct, group
        self._ann, self._shop = ann, shop

    async def say(self, chat, text, mention=False):
        text = f"Shop: {text}" if mention else text
        await self._ann.say(chat, text, mention=self._shop if mention else None)
        return text

    async def received(self, chat):
        return [content["body"] for content in await self._ann.read(chat, self._shop)]


@pytest.fixture
async def platform(synapse, ann, shop, register):
    """Both invitations are open when the daemon first starts."""
    direct = await ann.create_room(shop, is_direct=True)
    group = await ann.create_room(shop, await register("Bob"), name="Neighbours")
    return AnnOnMatrix(synapse, ann, shop, direct, group)


@pytest.fixture
async def daemon(tmp_path, platform):
    """A daemon that has already answered Ann once."""
    async with configured(tmp_path, platform) as (start, _), start() as daemon:
        await answered(daemon, platform.direct, await platform.say(platform.direct, "Hello"))
        yield daemon


async def customer(daemon, chat):
    customers = (await daemon.call("customer_list", account="shop"))["items"]
    return next((found for found in customers if found["conversation"] == chat), None)


async def test_the_main_job(tmp_path, platform):
    await tell(tmp_path, platform, os.environ.get("MODEL_URL"))


async def test_only_an_operator_on_another_device_takes_over(daemon, platform, shop):
    chat = platform.direct
    await answered(daemon, chat, await platform.say(chat, "One more thing"))
    assert not (await customer(daemon, chat))["paused"]

    await (await shop.on_another_device()).say(chat, "I will see to it myself")
    await stored(daemon, chat, await platform.say(chat, "Thank you"))
    senders = [message["sender"]["kind"] for message in await listed(daemon, "history_list", chat)]
    assert senders == ["external", "ai", "external", "ai", "human-native", "external"]
    assert (await customer(daemon, chat))["paused"]
    assert await platform.received(chat) == ["Answer 1", "Answer 2", "I will see to it myself"]


async def test_an_encrypted_room_is_flagged_and_not_answered(daemon, ann, shop):
    algorithm = {"algorithm": "m.megolm.v1.aes-sha2"}
    encryption = {"type": "m.room.encryption", "content": algorithm}
    room = await ann.create_room(shop, is_direct=True, initial_state=[encryption])
    await ann.send(room, "m.room.encrypted", algorithm | {"ciphertext": "AwgA", "session_id": "s"})
    message = await stored(daemon, room, "")
    assert (message["format"], message["stage"]) == ("unsupported", "kept")
    assert (await customer(daemon, room))["flags"] == ["encrypted"]
    reply = await daemon.call("manual_send", account="shop", conversation=room, text="Private")
    assert reply["state"] == "confirmed-failed"
    assert await ann.read(room, shop) == []


async def test_a_direct_room_that_gains_a_member_needs_a_mention(daemon, platform, ann, register):
    chat = platform.direct
    await ann.invite(chat, await register("Bob"))
    await stored(daemon, chat, await platform.say(chat, "Welcome, Bob"))
    assert (await customer(daemon, chat))["kind"] == "group"
    await answered(daemon, chat, await platform.say(chat, "say hello to Bob", mention=True))
    assert await platform.received(chat) == ["Answer 1", "Answer 2"]


async def test_a_reply_whose_response_is_lost_arrives_once(tmp_path, synapse, platform):
    chat = platform.direct
    async with wired(synapse) as wire:
        platform.url, wire.lose_answer_to = wire.url, b"/send/"
        async with configured(tmp_path, platform) as (start, _), start() as daemon:
            await answered(daemon, chat, await platform.say(chat, "Hello"))

            async def is_sent():
                return [r["state"] for r in await listed(daemon, "outbox_list", chat)] == ["sent"]

            await until(is_sent)
            await answered(daemon, chat, await platform.say(chat, "Thank you"))
            history = await listed(daemon, "history_list", chat)
    assert [message["sender"]["kind"] for message in history] == ["external", "ai"] * 2
    assert await platform.received(chat) == ["Answer 1", "Answer 2"]
    assert wire.lose_answer_to is None


async def test_a_thread_is_answered_there_and_an_edit_is_not(daemon, platform, ann, shop):
    chat = platform.direct
    [root] = [m["id"] for m in await listed(daemon, "history_list", chat) if m["text"] == "Hello"]
    await ann.say(chat, "* Hi", **{"m.relates_to": {"rel_type": "m.replace", "event_id": root}})
    await ann.say(chat, "More", **{"m.relates_to": {"rel_type": "m.thread", "event_id": root}})

    async def later_answers():
        return (await ann.read(chat, shop))[1:]

    [answer] = await until(later_answers)
    relation = answer["m.relates_to"]
    assert (relation["rel_type"], relation["event_id"]) == ("m.thread", root)
    assert len(await listed(daemon, "history_list", chat)) == 2
