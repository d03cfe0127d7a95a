"""Where a direct reply goes to a person, that is someone who has written in the conversation."""

import pytest

from tests.rig import direct
from tests.runtime.probes import add_route, edit_route, silent
from tests.runtime.scripts import in_order
from trilogue.testing import send
from trilogue.transports.capabilities import Traits

UNAVAILABLE = "MEMORY_DIRECT_RECIPIENT_UNAVAILABLE"


@pytest.fixture
def chat(rig):
    rig.platform.traits = Traits(recipient_error=UNAVAILABLE)
    return rig.platform


async def recipient(rig):
    await rig.call("manual_send", text="From the desk")
    return rig.platform.sent[-1].recipient


async def test_it_is_the_last_counterpart_however_long_ago_and_across_a_restart(rig, chat):
    async with rig.run(silent):
        await rig.say("Hi", sender_id="first")
        await rig.say("Hi", sender_id="second")
        for number in range(1100):
            chat.say("ann", str(number), sender_id=chat.identity.id)
        await rig.say("Elsewhere", "ben", sender_id="third")
    async with rig.run(silent):
        assert await recipient(rig) == "second"


@pytest.mark.parametrize(
    ("peer_ids", "expected"),
    [(["first"], "first"), (["stranger"], "second"), (["stranger", "first"], "first")],
)
async def test_a_routes_peer_counts_only_if_they_have_written(rig, chat, peer_ids, expected):
    async with rig.run(routes=[direct(target="ann", peer_ids=peer_ids)]):
        await rig.say("Hi", sender_id="first")
        await rig.say("Hi", sender_id="second")
        assert chat.sent[-1].recipient == await recipient(rig) == expected


async def test_a_route_keeps_its_peers_through_an_edit(rig, chat):
    async with rig.run(routes=[]):
        await add_route(rig, target="ann", peer_ids=[7])
        await edit_route(rig, debounce=0.5)
        await rig.say("Hi", sender_id="7")
        await rig.say("Hi", sender_id="8")
        assert await recipient(rig) == "7"


async def test_with_none_a_manual_send_fails_before_any_call(rig, chat):
    async with rig.run(silent, routes=[direct(target="ann", peer_ids=["stranger"])]):
        await rig.operator_types("Anyone there?")
        reply = await rig.call("manual_send", text="Hello")
    assert (reply.state, reply.reason, chat.calls) == ("pre-send-failed", UNAVAILABLE, [])


async def test_with_none_the_agent_is_told_to_wait(rig, chat):
    async with rig.run(in_order(send("Hello"), silent)):
        await rig.operator_types("Anyone there?")
        [reply] = (await rig.call("outbox_list")).items
        told = next(item.entry["text"] for item in await rig.log() if item.kind == "tool")
    assert chat.calls == []
    for words in UNAVAILABLE, reply.request_id, "nothing was sent", "wait", "conversation's id":
        assert words.lower() in told.lower()


async def test_a_group_needs_none(rig, chat):
    async with rig.run(silent):
        await rig.say("Hi", kind="group", sender_id="first")
        assert await recipient(rig) is None
