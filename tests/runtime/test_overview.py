"""What an operator watches: unread counts, what needs them, traffic, health and the actors."""

import trio

from tests.rig import Puppet, echo
from tests.runtime.probes import refused, silent
from tests.runtime.scripts import hang
from trilogue import Caller
from trilogue.transports import TransportError

ANN = {"account": "shop", "conversation": "ann"}


async def test_each_reader_has_a_read_mark_that_only_rises(rig):
    sam = Caller("sam", "staff")

    async def read(**arguments):
        return (await rig.runtime.call("customer_read", ANN | arguments, caller=sam)).unread

    async with rig.run():
        for text in ("one", "two", "three"):
            await rig.say(text)
        assert [await read(seq=3), await read(seq=1), await read()] == [1, 1, 0]
    async with rig.run() as runtime:
        await rig.say("four")
        assert (await runtime.call("customer_get", ANN, caller=sam)).unread == 1
        assert (await rig.customer()).unread == 4
        with refused("IM_CONVERSATION_NOT_FOUND"):
            await rig.call("customer_read", "nobody")


async def test_needs_you_pages_through_the_flagged_alone(rig):
    async with rig.run() as runtime:
        for number in range(6):
            await rig.call("handling_set", f"chat-{number}", paused=number % 2 == 0)
            await rig.say("Hi", f"chat-{number}")
            await trio.sleep(1)
        first = await runtime.customer_list(account="shop", needs_you=True, limit=2)
        rest = await runtime.customer_list(account="shop", needs_you=True, cursor=first.next)
    assert [each.conversation for each in first.items + rest.items] == [
        "chat-4",
        "chat-2",
        "chat-0",
    ]


async def test_the_index_is_rebuilt_from_the_messages(rig):
    async with rig.run() as runtime:
        for number in range(120):
            rig.platform.say(f"chat-{number}", "Hi", sender_name=f"Guest {number}")
        await rig.say("Hi")
        before = await runtime.customer_list(account="shop")
    rig.connect().execute("DELETE FROM customers").connection.close()
    async with rig.run() as runtime:
        await runtime.customer_rebuild(account="shop")
        assert await runtime.customer_list(account="shop") == before


async def test_traffic_counts_messages_and_how_long_answers_took(rig):
    async def slow(request):
        await trio.sleep(4)
        return echo(request)

    async with rig.run(slow) as runtime:
        await rig.say("one")
        await trio.sleep(120)
        await rig.call("handling_set", paused=True)
        await rig.say("two")
        await trio.sleep(30)
        await rig.call("manual_send", text="Mine")
        traffic, statistics = await runtime.traffic_get(window="1h"), runtime.statistics()
    assert (traffic.step, len(traffic.buckets)) == (60, 60)
    assert [
        (each.received, each.sent_by_agent, each.sent_by_hand, each.answer_seconds)
        for each in traffic.buckets[-3:]
    ] == [(1, 1, 0, 4), (0, 0, 0, 0), (1, 0, 1, 30)]
    assert (statistics.traffic["shop"].received, statistics.traffic["shop"].answers) == (2, 2)
    assert (statistics.turns, statistics.replies) == (
        {("shop", "answered"): 1},
        {("shop", "sent"): 2},
    )


async def test_a_message_that_waits_too_long_is_a_problem(rig):
    async with rig.run(hang, preset={"model_timeout": "1h", "turn_timeout": "1h"}) as runtime:
        await rig.say("one")
        await rig.say("two")
        assert await runtime.problems() == []
        await trio.sleep(301)
        [problem] = (await runtime.runtime_status()).problems
    assert "has waited 301 s" in problem


async def test_a_listener_that_cannot_connect_is_a_problem_and_shows_its_restarts(rig):
    async def unreachable(plan, inbox):
        raise TransportError("Could not connect")

    rig.platform.listen = unreachable
    async with rig.run(silent) as runtime:
        await trio.sleep(10)
        status = await runtime.runtime_status()
    assert status.problems == ["The listener of 'shop' is reconnecting: Could not connect"]
    [accounts] = [node for node in status.tree.children if node.name == "accounts"]
    [listener] = [node for node in accounts.children[0].children if node.name == "listener"]
    assert (listener.restarts > 2, listener.last_error) == (True, "TransportError")


async def test_a_token_is_shown_once_never_stored_and_outlasts_a_restart(rig):
    asked = {"name": "sam", "role": "staff", "account": "shop", "operation_id": "make"}
    async with rig.run(Puppet()) as runtime:
        token = (await runtime.token_create(**asked)).token
        assert (await runtime.token_create(**asked)).token is None
        assert token not in repr(await runtime.receipt_get(operation_id="make"))
        with refused("IM_INVALID", "reserved"):
            await runtime.token_create(name="Admin", role="staff")
    assert token.encode() not in (rig.folder / "trilogue.sqlite").read_bytes()
    async with rig.run() as runtime:
        sam = runtime.authenticate(token)
        assert sam == Caller("sam", "staff", "shop")
        with refused("IM_FORBIDDEN", "another caller"):
            await runtime.call("receipt_get", {"operation_id": "make"}, caller=sam)
        await runtime.token_revoke(name="sam")
        assert runtime.authenticate(token) is None


async def test_the_tree_names_a_scope_by_its_conversation(rig):
    async with rig.run() as runtime:
        await rig.say("Hi")
        node = (await runtime.runtime_status()).tree
    for name in ("accounts", "shop", "scopes", "ann"):
        [node] = [child for child in node.children if child.name == name]
    assert node.state == "running"
