"""A conversation gets a new id, and its route, its pause and its recent history follow."""

import itertools

import pytest
import trio

from tests.rig import Platform, Puppet, direct, settle
from tests.runtime.contacts import bind
from tests.runtime.scripts import inputs
from trilogue.domain.messages import Move
from trilogue.testing import send
from trilogue.transports import Page


class Moving(Platform):
    async def listen(self, plan, inbox):
        self._inbox = inbox
        await super().listen(plan, inbox)

    async def move(self, old, new):
        await self._inbox.store(Page(moves=[Move(old, new)]))
        await settle()


@pytest.fixture
def chat(rig):
    rig.platform = Moving()
    return rig.platform


async def test_a_specific_route_follows_two_moves_and_a_restart(rig, chat):
    routes = [direct(target="ann")]
    async with rig.run(routes=routes):
        await chat.move("ann", "second")
        await rig.say("One", "second")
        await chat.move("second", "third")
    async with rig.run(routes=routes):
        await rig.say("Two", "third")
        await rig.say("Who?", "stranger")
    assert [message.text for message in chat.sent] == ["re: One", "re: Two"]


async def test_a_disabled_route_follows_and_the_general_one_does_not_take_over(rig, chat):
    async with rig.run(routes=[direct(), direct(target="ann", enabled=False)]):
        await chat.move("ann", "new")
        await rig.say("Hello", "new")
    assert chat.sent == []


async def test_a_route_for_the_new_id_beats_the_old_ones(rig, chat):
    async with rig.run(routes=[direct(target="ann", enabled=False), direct(target="new")]):
        await chat.move("ann", "new")
        await rig.say("Hello", "new")
    assert rig.received("new") == ["re: Hello"]


async def test_a_pause_follows_and_ends_when_it_would_have(rig, chat):
    async with rig.run():
        await rig.call("handling_set", paused=True, duration=600)
        await trio.sleep(500)
        await chat.move("ann", "new")
        await rig.say("One", "new")
        await trio.sleep(101)
        await rig.say("Two", "new")
    assert rig.received("new") == ["re: Two"]


async def test_a_repeated_move_does_not_undo_a_resume(rig, chat):
    async with rig.run():
        await rig.call("handling_set", paused=True)
        await chat.move("ann", "new")
        assert (await rig.customer("new")).paused
        await rig.call("handling_set", "new", paused=False)
        await chat.move("ann", "new")
        assert not (await rig.customer("new")).paused


async def test_a_pause_follows_a_move_back(rig, chat):
    async with rig.run():
        await rig.say("One")
        await chat.move("ann", "new")
        await rig.call("handling_set", "new", paused=True)
        await chat.move("new", "ann")
        await rig.say("Two")
    assert rig.received() == ["re: One"]


async def test_history_is_carried_over_and_not_answered_again(rig, chat):
    async with rig.run():
        first = await rig.say("One")
        await chat.move("ann", "new")
        await trio.sleep(60)
        await rig.say("Two", "new", id=first.id)
        assert [m.text for m in await rig.history("new")] == ["One", "re: One", "Two", "re: Two"]
    assert rig.received("new") == ["re: Two"]
    assert inputs(rig.requests[-1])[-1].endswith("] Two")


@pytest.mark.parametrize("name", ["ann", "second"])
async def test_a_pause_covers_the_ids_that_the_conversation_had(rig, chat, name):
    async def is_sent():
        contact = {"provider": "memory", "alias": "shop", "contact_ref": name}
        return (await rig.runtime.transmit_message(**contact, text="Hello", bind=False)).sent

    async with rig.run():
        await rig.say("One")
        await chat.move("ann", "second")
        await chat.move("second", "third")
        for resume, arguments in ("handling_set", {"paused": False}), ("handling_resolve", {}):
            await rig.call("handling_set", "third", paused=True)
            assert not await is_sent()
            await rig.call(resume, "third", **arguments)
            assert await is_sent()


async def test_a_pause_stops_an_answer_that_began_under_the_old_id(rig, chat):
    model = Puppet()
    async with rig.run(model):
        await rig.say("One")
        await chat.move("ann", "new")
        await rig.call("handling_set", "new", paused=True)
        await model.answer(send("Too late"))
        assert (chat.sent, await rig.flags()) == ([], ["waiting"])


async def test_a_binding_follows_from_any_of_the_earlier_ids(rig, chat):
    async with rig.run():
        await chat.move("ann", "second")
        session = (await rig.runtime.agent_start(presetId="support")).sessionId
        await bind(rig.runtime, session, "second")
        await chat.move("second", "third")
        await rig.say("For the session", "third")
        assert (chat.sent, inputs(rig.requests[0])) == ([], ["For the session"])


async def test_a_chat_that_is_bound_to_its_own_agent_is_answered_under_its_new_id(rig, chat):
    async with rig.run() as runtime:
        await rig.say("One")
        await bind(runtime, (await rig.call("generation_list")).items[-1].id)
        await chat.move("ann", "new")
        await rig.say("Two", "new")
    assert (rig.received(), rig.received("new")) == (["re: One"], ["re: Two"])


@pytest.mark.parametrize("ids", [["new"], ["second", "third"], ["new", "bob"]])
async def test_a_binding_to_a_conversations_agent_follows_that_conversation(rig, chat, ids):
    async with rig.run() as runtime:
        await rig.say("One", "bob")
        await bind(runtime, (await rig.call("generation_list", "bob")).items[-1].id)
        for old, new in itertools.pairwise(["bob", *ids]):
            await chat.move(old, new)
    async with rig.run(lambda request: send("Heard")):
        await rig.say("It has shipped")
        await rig.say("Two", ids[-1])
        assert len((await rig.call("generation_list", ids[-1])).items) == 1
    assert (len(chat.sent), rig.received(ids[-1])[-2:]) == (3, ["Heard", "Heard"])
