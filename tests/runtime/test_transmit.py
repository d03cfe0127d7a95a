"""`transmit_message`: what it says of a send, when it binds, and who may send what to whom."""

import pytest
import trio

import trilogue
from tests.rig import direct, settle
from tests.runtime.contacts import OWNED, bound, caller_of, noted, start, texts, transmit
from trilogue import Caller, TrilogueError
from trilogue.domain.sends import Refused, Retry, Unknown

MESSENGER = Caller("laptop", "messenger")


async def forbidden(call):
    with pytest.raises(TrilogueError) as raised:
        await call
    assert raised.value.code == "IM_FORBIDDEN"


@pytest.mark.parametrize(
    ("fault", "error", "blocked", "advice", "state"),
    [
        (Refused("No such chat"), "No such chat", None, "", "confirmed-failed"),
        (Refused("blocked", "opted_out", "Ask"), "blocked", "opted_out", "Ask", "confirmed-failed"),
        (
            Unknown("Odd status"),
            "result-unknown: Odd status",
            None,
            "do not send",
            "result-unknown",
        ),
        (Retry("Slow down", 300), "withdrawn", None, "safe to try", "pre-send-failed"),
    ],
)
async def test_a_send_that_fails_is_not_sent_and_binds_nothing(
    rig, fault, error, blocked, advice, state
):
    async with rig.run(noted) as runtime:
        rig.platform.faults.append(fault)
        result = await transmit(runtime, sessionId=await start(runtime))
        assert (result.sent, result.bound, result.message_id) == (False, False, None)
        assert (result.error, result.blocked_reason) == (error, blocked)
        assert advice in (result.suggestion or "")
        await trio.sleep(1000)
        assert (await bound(runtime), rig.received()) == ({}, [])
        assert (await runtime.check_delivery(message_id=result.request_id)).state == state


async def test_a_short_delay_is_waited_out_and_a_repeat_sends_nothing(rig):
    async with rig.run(noted, routes=[direct(approve=True)]) as runtime:
        session = await start(runtime)
        rig.platform.faults.append(Retry("Slow down", 5))
        first = await transmit(runtime, sessionId=session, operation_id="once")
        assert (first.sent, first.bound) == (True, True)
        assert (await runtime.check_delivery(message_id=first.message_id)).state == "sent"
    async with rig.run(noted) as runtime:
        assert await transmit(runtime, sessionId=session, operation_id="once") == first
        assert [message.sender.kind for message in await rig.history()] == ["ai"]
    assert rig.received() == ["Done."]


async def test_a_message_that_is_only_partly_sent_binds_nothing(rig):
    async with rig.run(noted) as runtime:
        rig.platform.faults += [rig.platform.accept, Refused("No")]
        result = await transmit(runtime, text="word " * 1000, sessionId=await start(runtime))
        assert (result.sent, await bound(runtime)) == (False, {})
        assert "1 of its 2 parts" in result.suggestion


async def test_pauses_and_holds_stop_even_an_admin(rig):
    async with rig.run(noted) as runtime:
        await rig.call("handling_set", paused=True)
        assert (await transmit(runtime, bind=False)).blocked_reason == "handling-paused"
        await rig.call("handling_set", paused=False)
        hold = runtime.holds.place("shop", "ann")
        assert (await transmit(runtime, bind=False)).error == "withdrawn"
        hold.clear()
        await runtime.account_set(account="shop", paused=True)
        assert (await transmit(runtime, bind=False)).blocked_reason == "account-paused"
        await runtime.account_set(account="shop", paused=False)
        await trio.sleep(60)
    assert rig.received() == []


@pytest.mark.parametrize("moment", ["queued", "on the wire", "settled"])
async def test_a_crash_never_parts_a_send_from_its_binding(rig, moment):
    async def arrive_and_hang(message, authorize):
        await rig.platform.accept(message, authorize)
        await trio.sleep_forever()

    faults = {"queued": [Retry("Busy", 5)], "on the wire": [arrive_and_hang], "settled": []}
    async with rig.run(noted) as runtime, trio.open_nursery() as nursery:
        session = await start(runtime)
        rig.platform.faults += faults[moment]
        nursery.start_soon(lambda: transmit(runtime, sessionId=session))
        await settle()
        rig.crash()
        nursery.cancel_scope.cancel()
    async with rig.run(noted) as runtime:
        await trio.sleep(60)
        if moment == "on the wire":
            [reply] = (await rig.call("outbox_list")).items
            assert (reply.state, await bound(runtime)) == ("result-unknown", {})
            await rig.call("reply_settle", request_id=reply.request_id, arrived=True)
        await rig.say("Good")
        assert (rig.received(), await texts(runtime, session)) == (["Done."], ["Good"])


async def test_a_session_reaches_owners_and_its_presets_contacts_and_binds_only_itself(rig):
    async with rig.run(noted, preset={"contacts": ("shop:bob",)}, **OWNED) as runtime:
        session, other = await start(runtime), await start(runtime)
        me = caller_of(runtime, session)
        await forbidden(transmit(runtime, me, contact_ref="cy"))
        await forbidden(transmit(runtime, me, source="team", contact_ref="ann"))
        await forbidden(transmit(runtime, me, sessionId=other))
        await transmit(runtime, me, contact_ref="bob")
        sent = await transmit(runtime, me)
        assert await bound(runtime) == {"ann": session, "bob": session}
        with pytest.raises(TrilogueError, match="No transmitted message"):
            await runtime.call(
                "check_delivery", {"message_id": sent.message_id}, caller=caller_of(runtime, other)
            )
    assert len(rig.platform.sent) == 2


async def test_a_messenger_reaches_owners_and_neither_binds_nor_attaches(rig):
    async with rig.run(noted, **OWNED) as runtime:
        result = await transmit(runtime, MESSENGER)
        assert (result.sent, result.bound) == (True, False)
        await forbidden(transmit(runtime, MESSENGER, contact_ref="bob"))
        await forbidden(transmit(runtime, MESSENGER, sessionId=await start(runtime)))
        await forbidden(transmit(runtime, MESSENGER, attachments=[{"path": __file__}]))
        await forbidden(
            runtime.call("ask_person", {"text": "?", "to": "shop:bob"}, caller=MESSENGER)
        )
    assert rig.received() == ["Done."]


async def test_attachments_stay_within_the_callers_folders(rig, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "report.txt").write_text("fine")
    (outside := tmp_path / "outside.txt").write_text("private")
    (home / "link.txt").symlink_to(outside)
    async with rig.run(noted, **OWNED) as runtime:
        me = caller_of(runtime, await start(runtime, cwd=str(home)))
        for path in (outside, "../outside.txt", "link.txt"):
            await forbidden(transmit(runtime, me, attachments=[{"path": str(path)}]))
        key = [{"path": str(rig.folder / "receipts.key")}]
        await forbidden(transmit(runtime, bind=False, attachments=key))
        for path in ("missing.txt", "."):
            result = await transmit(runtime, me, attachments=[{"path": path}])
            assert result.error.startswith("failed_to_read_attachment_")
        assert rig.platform.sent == []
        wanted = [{"path": "report.txt", "type": "document", "caption": "Here"}]
        assert (await transmit(runtime, me, text="", attachments=wanted)).sent
        assert (await transmit(runtime, bind=False, attachments=[{"path": str(outside)}])).sent
    files = [(file.data, file.caption) for file in rig.platform.files("ann")]
    assert files == [(b"fine", "Here"), (b"private", "")]


async def test_a_request_that_cannot_be_sent_says_why(rig):
    async with rig.run(noted) as runtime:
        for arguments, error in (
            ({"alias": None}, "missing_alias"),
            ({"provider": "slack"}, "unsupported_provider"),
            ({"provider": "telegram", "alias": None}, "There is no account 'default'."),
        ):
            result = await transmit(runtime, bind=False, **arguments)
            assert (result.sent, result.error) == (False, error)
        for arguments, problem in (
            ({"text": " ", "bind": False}, "text or attachments"),
            ({}, "Give 'sessionId'"),
            ({"sessionId": "sess_x"}, "no session"),
            ({"contact_ref": "", "bind": False}, "trilogue pair"),
        ):
            with pytest.raises(trilogue.TrilogueError, match=problem):
                await transmit(runtime, **arguments)
    assert rig.platform.sent == []


async def test_a_loop_with_a_bound_contact_ends_in_a_pause_and_a_flag(rig):
    async def answer(turn):
        await turn.call("transmit_message", alias="shop", contact_ref="ann", text="Thanks!")

    async with rig.run(preset={"agent": answer, "max_turns_per_hour": 3}, **OWNED) as runtime:
        await start(runtime, prompt="Greet Ann")
        await settle()
        for _ in range(5):
            await rig.say("I am out of the office.")
        assert len(rig.received()) == 1 + 3
        assert (await rig.customer()).paused
        assert "turn-cap" in await rig.flags()
        await rig.call("handling_resolve", hand_over=True)
        assert len(rig.received()) == 1 + 3 + 1


async def test_messages_that_answer_nothing_count_toward_no_cap(rig):
    async with rig.run(noted, preset={"max_turns_per_hour": 1}, **OWNED) as runtime:
        caller = caller_of(runtime, await start(runtime))
        assert all([(await transmit(runtime, caller)).sent for _ in range(3)])


@pytest.mark.parametrize("thread", ["", "t1"])
@pytest.mark.parametrize("binds", [True, False])
async def test_a_pause_follows_a_person_to_the_chat_that_they_answer_in(rig, binds, thread):
    async with rig.run(noted) as runtime:
        await transmit(runtime, sessionId=await start(runtime), bind=binds)
        await rig.call("handling_set", paused=True)
        await rig.say("Who is this?", "room", sender_id="ann", thread=thread)
        assert rig.requests == []
        assert (await transmit(runtime, bind=False)).blocked_reason == "handling-paused"
        flagged = (await runtime.customer_list(needs_you=True)).items
        assert [(each.conversation, each.flags) for each in flagged] == [("room", ["waiting"])]
        await rig.call("handling_set", "room", paused=False)
        await rig.say("Hello?", "room", sender_id="ann", thread=thread)
        assert len(rig.requests) == 1
        assert not (await rig.customer()).paused


async def test_pausing_a_person_by_their_own_id_covers_their_chat(rig):
    async with rig.run(noted) as runtime:
        await rig.say("Hi", "room", sender_id="ann")
        for paused in True, False:
            await rig.call("handling_set", paused=paused)
            assert (await transmit(runtime, bind=False)).sent != paused


async def test_a_chat_whose_id_is_also_some_persons_shares_no_pause_with_theirs(rig):
    async with rig.run(noted):
        await rig.say("Hi", "7", sender_id="bob")
        await rig.call("handling_set", "7", paused=True)
        await rig.say("Hi", "room", sender_id="7")
        assert not (await rig.customer("room")).paused
        await rig.call("handling_set", "room", paused=False)
        assert (await rig.customer("7")).paused
