"""An operator rehearses a route, and the agent meets what real traffic would give it."""

import json

import pytest
import trio

import trilogue
from tests.rig import direct, group, now, settle
from trilogue.testing import call, send

from .support import offline, refused, start

WANGWANG_IDS = ("merchant_id", "main_service_account_id", "access_key_id")


def line(number, text="old"):
    sender = {"kind": "external", "senderId": "ann"}
    content = {"text": text, "format": "text"}
    when = "2026-01-02T03:04:05.000Z"
    row = {"externalMessageId": f"h{number}", "sender": sender, "content": content}
    return json.dumps(row | {"occurredAt": when}) + "\n"


async def test_the_model_is_asked_exactly_what_real_traffic_asks(rig):
    async with rig.run():
        await rig.say("hello", sender_name="Ann")
        rehearsal = await start(rig, members={"ann": "Ann"})
        await rehearsal.say("hello")
        real, simulated = rig.requests
        assert (simulated.system, simulated.tools) == (real.system, real.tools)
        assert [each.text for each in simulated.messages] == ["[counterpart Ann] hello"]
        assert await rehearsal.texts() == ["hello", "re: hello"]
        assert rig.received() == ["re: hello"]


async def test_it_shows_in_nothing_real_and_notifies_nobody(rig):
    notify = [trilogue.Notify(account="shop", conversation="boss")]
    async with rig.run(lambda _: call("im_handoff", reason="Angry"), notify=notify) as runtime:
        rehearsal = await start(rig)
        await rehearsal.say("A person, now")
        await trio.sleep(120)
        assert (await rehearsal.call("customer_get")).flags == ["handoff"]
        assert (await runtime.customer_list(account="shop")).items == []
        assert [each.name for each in (await runtime.account_list()).items] == ["shop"]
        assert len((await runtime.route_list()).items) == 1
        assert runtime.statistics().traffic == {}
    async with rig.run(notify=[trilogue.Notify(account="shop", conversation="new boss")]):
        await trio.sleep(120)
    assert rig.platform.calls == []


@pytest.mark.parametrize("standing", [{"paused": True}, {"connected": False}, {}])
async def test_a_disabled_route_of_an_unverified_account_can_be_rehearsed(rig, standing):
    async with offline(rig, routes=[direct(enabled=False)]) as runtime:
        await runtime.account_set(account="shop", **standing)
        [account] = (await runtime.account_list()).items
        assert (account.authorization.state, account.listener.reason) == ("unchecked", "offline")
        rehearsal = await start(rig)
        await rehearsal.say("hello")
        assert await rehearsal.outbox() == [("re: hello", "sent")]


async def test_offline_it_needs_no_secret_and_splits_as_the_platform_does(rig):
    accounts = {"shop": trilogue.Account("telegram", token_env="UNSET_TOKEN")}
    notify = [trilogue.Notify(webhook_env="UNSET_URL")]
    long = send("word " * 1000)
    async with offline(rig, lambda _: long, accounts=accounts, notify=notify):
        rehearsal = await start(rig)
        await rehearsal.say("Tell me everything")
        _, *parts = await rehearsal.texts()
        assert len(parts) == 2
        assert 4000 < len(parts[0]) <= 4096
        assert "telegram account shop" in rig.requests[0].system


async def test_a_group_has_its_triggers_and_only_its_members(rig):
    async with offline(rig, routes=[group(mention=True, interval="1m")]):
        with refused("INVALID", "Name the members"):
            await start(rig, kind="group")
        rehearsal = await start(rig, kind="group", members={"ann": "Ann", "bob": "Bob"})
        with refused("INVALID", "Did you mean 'bob'"):
            await rehearsal.say("hi", member="bobb")
        await rehearsal.say("chatter", member="bob")
        lull = await rehearsal.do("wait")
        assert (lull.quiet, lull.next_at, rig.requests) == (True, now() + 60, [])
        await rehearsal.do("send", text="help", mention=True)
        lull = await rehearsal.do("wait", after=2)
        assert (lull.quiet, lull.next_at) == (True, None)
        assert [message.text for message in lull.messages] == ["re: help"]
        asked = rig.requests[0].messages[-1].text
        assert asked == "[counterpart Bob] chatter\n[counterpart Ann] help"


async def test_waiting_ends_with_a_silent_turn_or_says_that_it_ran_out(rig):
    async def slow(turn):
        await trio.sleep(10)

    async with offline(rig, preset={"agent": slow}):
        rehearsal, began = await start(rig), now()
        await rehearsal.do("send", text="hello")
        assert not (await rehearsal.do("wait", timeout=0)).quiet
        assert not (await rehearsal.do("wait", timeout=4)).quiet
        assert (await rehearsal.do("wait")).quiet
        assert now() == began + 10


async def test_the_operator_steps_in_pauses_and_approves_as_in_a_real_chat(rig):
    async with offline(rig, routes=[direct(approve=True, pause_on_human_reply=True)]):
        rehearsal = await start(rig)
        await rehearsal.say("one")
        [held] = (await rehearsal.call("outbox_list")).items
        await rehearsal.call("reply_approve", request_id=held.request_id, text="Edited")
        await rehearsal.say("I have it", as_operator=True)
        await rehearsal.say("two")
        assert (await rehearsal.call("customer_get")).paused
        await rehearsal.call("handling_set", paused=False)
        await rehearsal.say("three")
        assert await rehearsal.texts() == ["one", "Edited", "I have it", "two", "three"]
        assert "[operator from console] I have it" in rig.requests[-1].messages[-1].text
        [session] = (await rehearsal.call("generation_list")).items
        assert session.id == rehearsal.record.session


async def test_policies_and_tools_are_told_of_the_rehearsal_and_the_model_is_not(rig):
    chats = []

    class Policy:
        async def may_admit(self, chat, messages):
            chats.append(chat)
            return True

        async def may_send(self, chat, text):
            return False

    async def refund(context: trilogue.ToolContext) -> str:
        """Refund the order."""
        chats.append(context.chat)
        return "done"

    def script(request):
        return send("Refunded") if len(request.messages) > 1 else call("refund")

    settings = {"routes": [direct(controller="guard")], "policies": {"guard": Policy()}}
    async with offline(rig, script, preset={"tools": [refund], "max_steps": 2}, **settings):
        rehearsal = await start(rig)
        await rehearsal.say("My money")
        assert chats == [trilogue.Chat("memory", "shop", "direct", "ann", rehearsal=True)] * 2
        assert await rehearsal.outbox() == [("Refunded", "pre-send-failed")]
        assert rehearsal.id not in repr(rig.requests)


async def test_an_attachment_is_sent_and_reaches_the_user(rig):
    async def agent(turn):
        await turn.send(attachments=[trilogue.Upload(name="prices.txt", data=b"Tea: 3")])

    async with offline(rig, preset={"agent": agent}):
        rehearsal = await start(rig, user_preset="user")
        await rehearsal.say("Prices?")
        assert (await rehearsal.call("media_get", seq=2)).data == b"Tea: 3"
        assert [text.strip() for text in await rehearsal.heard()] == ["[file: prices.txt]"]


@pytest.mark.parametrize("path", ["/home/someone/chats/old.jsonl", r"C:\chats\old.jsonl"])
async def test_imported_history_is_query_only_and_keeps_the_base_name(rig, path):
    found = []

    async def agent(turn):
        found.append((turn.text, turn.missed, [each.text for each in await turn.history()]))

    async with offline(rig, preset={"agent": agent}):
        rehearsal = await start(rig, history=line(1) + line(1) + line(2), history_file=path)
        await settle()
        record = rehearsal.record
        counts = record.history.total, record.history.imported, record.history.duplicates
        assert (record.history_file, counts, found) == ("old.jsonl", (3, 2, 1), [])
        await rehearsal.say("new")
        assert found == [("new", (), ["old", "old", "new"])]


async def test_an_injection_is_made_once_and_its_receipt_outlasts_a_stop_and_a_restart(rig):
    async with offline(rig):
        rehearsal = await start(rig, members={"ann": "", "bob": ""})
        first = await rehearsal.say("hello", operation_id="one")
        assert await rehearsal.say("hello", operation_id="one") == first
        for changed in ({"text": "bye"}, {"member": "bob"}, {"as_operator": True}):
            with refused("OPERATION_REUSED"):
                await rehearsal.say(**{"text": "hello", "operation_id": "one"} | changed)
        await rehearsal.stop()
    async with offline(rig) as runtime:
        receipt = await runtime.receipt_get(operation_id=first.request_id)
        assert receipt.result == {"request_id": "one", "messages_left": 49}
        assert await rehearsal.say("hello", operation_id="one") == first
        assert await rehearsal.texts() == ["hello", "re: hello"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"account": "shpo"}, "ACCOUNT_NOT_FOUND", "Did you mean 'shop'"),
        ({"kind": "group"}, "ROUTE_NOT_FOUND", "It has: direct 'all'"),
        ({"conversation": None}, "INVALID", "make up the id"),
        ({"route_id": "x"}, "INVALID", "Give either"),
        ({"goal": "A refund"}, "INVALID", "user_preset"),
        ({"user_preset": "usr"}, "PRESET_NOT_FOUND", "Did you mean 'user'"),
        ({"message_limit": 0}, "INVALID", "message_limit"),
    ],
)
async def test_a_bad_start_names_its_cause_and_leaves_nothing(rig, arguments, code, words):
    async with offline(rig) as runtime:
        with refused(code, words):
            await start(rig, **arguments)
        assert (await runtime.simulation_list()).items == []


async def test_a_specific_route_names_its_own_conversation(rig):
    async with offline(rig, routes=[direct(), direct(target="vip")]) as runtime:
        specific = (await runtime.route_list()).items[1]
        assert (await start(rig, conversation="vip")).record.route == specific
        assert (await runtime.simulation_start(route_id=specific.id)).conversation == "vip"
        with refused("INVALID", "one conversation"):
            await runtime.simulation_start(route_id=specific.id, conversation="ann")


async def test_its_account_takes_no_configuration_and_no_staff(rig):
    async with offline(rig) as runtime:
        rehearsal = await start(rig)
        account = rehearsal.record.account
        with refused("ACCOUNT_NOT_FOUND"):
            await runtime.account_set(account=account, paused=True)
        with refused("ACCOUNT_NOT_FOUND"):
            await runtime.route_create(account=account, kind="direct")
        history = {"account": account, "conversation": "ann"}
        for caller in (trilogue.Caller("kim", "staff"), trilogue.Caller("kim", account="shop")):
            for name, arguments in (("history_list", history), ("simulation_list", {})):
                with refused("FORBIDDEN"):
                    await runtime.call(name, arguments, caller=caller)


@pytest.mark.parametrize(
    ("platform", "options"),
    [
        ("matrix", {"base_url": "http://127.0.0.1:9"}),
        ("slack", {}),
        ("whatsapp", {"phone_number_id": "1"}),
        ("dingtalk", {"profile": "corp:user"}),
        ("dingtalk-robot", {"client_id": "robot"}),
        ("wangwang", {"base_url": "http://127.0.0.1:9", **dict.fromkeys(WANGWANG_IDS, "1")}),
        ("generic", {}),
    ],
)
async def test_every_platform_can_be_rehearsed_without_its_secrets(rig, platform, options):
    async with offline(rig, accounts={"shop": trilogue.Account(platform, **options)}):
        rehearsal = await start(rig)
        await rehearsal.say("hello")
        assert await rehearsal.outbox() == [("re: hello", "sent")]
