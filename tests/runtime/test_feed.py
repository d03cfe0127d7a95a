import pytest
import trio

from tests.rig import direct, settle
from tests.runtime import contacts
from tests.runtime.probes import edit_route, refused, set_account
from trilogue import Caller, Limits, Subscription
from trilogue.actors.events import feed
from trilogue.domain.events import SubscriberDropped


async def drain(frames):
    """The frames that are ready."""
    ready = []
    with trio.move_on_after(0.001):
        async for frame in frames:
            ready.append(frame)
    return ready


def told(frames):
    def brief(frame):
        if frame.type == "message":
            return frame.message.text
        if frame.type == "reply":
            return frame.reply.state
        return "+".join(e.kind for e in frame.entries) if frame.type == "log" else frame.type

    return [brief(frame) for frame in frames]


TURN = ["Hi", "user", "assistant", "dispatching", "sent", "re: Hi", "tool+end"]


async def test_a_snapshot_is_followed_by_every_change_in_order(rig):
    async with rig.run() as runtime:
        await rig.say("Earlier", "bob")
        async with runtime.subscribe() as frames:
            await rig.say("Hi")
            snapshot, *events = await drain(frames)
    assert (snapshot.reason, [account.name for account in snapshot.accounts]) == ("new", ["shop"])
    assert [customer.conversation for customer in snapshot.customers["shop"]] == ["bob"]
    assert told(events) == TURN
    assert [event.position - snapshot.position for event in events] == list(range(1, 8))
    assert {(event.account, event.conversation) for event in events} == {("shop", "ann")}


async def test_filters_pass_one_conversation_or_some_types(rig):
    async with (
        rig.run() as runtime,
        runtime.subscribe(Subscription(account="shop", conversation="ann")) as anns,
        runtime.subscribe(Subscription(types=("message",))) as messages,
    ):
        await rig.say("Hi")
        await rig.say("Yo", "bob")
        await edit_route(rig, enabled=False)
        assert told(await drain(anns)) == ["snapshot", *TURN]
        assert told(await drain(messages)) == ["snapshot", "Hi", "re: Hi", "Yo", "re: Yo"]


async def test_a_subscriber_resumes_from_any_position_across_a_restart(rig):
    async with rig.run() as runtime, runtime.subscribe() as frames:
        await rig.say("Hi")
        before = await drain(frames)
    async with rig.run() as runtime:
        for seen, last in enumerate(before):
            async with runtime.subscribe(Subscription(after=last.position)) as frames:
                assert told(await drain(frames)) == ["resumed", *TURN[seen:]]


async def test_events_that_come_during_a_replay_follow_it(rig):
    async with rig.run() as runtime:
        async with runtime.subscribe() as frames:
            start = (await anext(frames)).position
        await rig.say("Hi")
        async with runtime.subscribe(Subscription(after=start)) as frames:
            await rig.say("Hi", "bob")
            await set_account(rig, paused=True)
            frames = await drain(frames)
    assert told(frames) == ["resumed", *TURN, *TURN, "account", "listener"]
    assert frames[-1].listener.reason == "account-paused"


async def test_a_position_that_is_no_longer_kept_gets_a_snapshot_that_says_so(rig):
    async with rig.run(limits=Limits(retention="1h")) as runtime:
        await rig.say("Hi")
        await trio.sleep(7200)
        for number in range(12):
            await rig.say("Hi", f"chat-{number}")
        for after in (1, 10**9):
            async with runtime.subscribe(Subscription(after=after)) as frames:
                assert (await anext(frames)).reason == "expired"


async def test_a_slow_subscriber_is_dropped_with_a_reason_and_can_resume(rig, monkeypatch):
    monkeypatch.setattr(feed, "MOST_BEHIND", 10)
    async with rig.run() as runtime, runtime.subscribe() as slow, runtime.subscribe() as quick:
        start = (await anext(slow)).position
        for chat in ("ann", "bob"):
            await rig.say("Hi", chat)
            assert told(await drain(quick))[-7:] == TURN
        assert "behind" in (await slow.dropped()).message
        with pytest.raises(SubscriberDropped):
            await anext(slow)
        async with runtime.subscribe(Subscription(after=start)) as again:
            assert told(await drain(again)) == ["resumed", *TURN, *TURN]


async def test_a_repeated_or_refused_change_publishes_nothing(rig):
    async with rig.run() as runtime, runtime.subscribe() as frames:
        for _ in range(2):
            await rig.call("handling_set", paused=True, operation_id="once")
        with refused("IM_CONFLICT"):
            await runtime.account_set(account="shop", paused=True, revision=99)
        _, event = await drain(frames)
    assert (event.customer.paused, event.customer.paused_by) == (True, "host")


async def test_a_restart_with_unchanged_settings_publishes_nothing(rig):
    positions = []
    for _ in range(2):
        async with rig.run() as runtime, runtime.subscribe() as frames:
            positions.append((await anext(frames)).position)
    assert positions[0] == positions[1]


async def test_staff_hear_of_no_routes_and_no_other_account(rig):
    staff, stranger = Caller("sam", "staff"), Caller("eve", "staff", "other")
    async with (
        rig.run(routes=[direct()]) as runtime,
        runtime.subscribe(caller=staff) as sams,
        runtime.subscribe(caller=stranger) as eves,
    ):
        await rig.say("Hi")
        await edit_route(rig, enabled=False)
        await runtime.workspace_save(name="desk")
        frames = await drain(sams)
        assert [frame.routes for frame in frames if frame.type == "account"] == [[]]
        assert "workspaces" not in told(frames)
        [snapshot] = await drain(eves)
        assert (snapshot.accounts, snapshot.customers) == ([], {})
        with refused("IM_FORBIDDEN"):
            async with runtime.subscribe(Subscription(account="shop"), caller=stranger):
                pass


async def test_revoking_a_token_ends_its_streams_and_no_other(rig):
    async with rig.run() as runtime:
        token = (await runtime.token_create(name="sam", role="staff")).token
        async with (
            runtime.subscribe(caller=runtime.authenticate(token)) as sams,
            runtime.subscribe() as hosts,
        ):
            await runtime.token_revoke(name="sam")
            assert (await sams.dropped()).revoked
            await rig.say("Hi")
            assert told(await drain(hosts)) == ["snapshot", *TURN]
        await settle()
        assert runtime.statistics().subscribers == 0


async def test_each_change_to_an_accounts_bindings_is_told(rig):
    async with rig.run() as runtime:
        first, second = [await contacts.start(runtime) for _ in range(2)]
        await runtime.binding_create(alias="shop", contact_ref="bob", sessionId=first)
        async with runtime.subscribe(Subscription(types=("account",))) as frames:
            await anext(frames)
            for session, expires_in, is_news in (
                (first, None, True),
                (first, None, False),
                (second, None, True),
                (second, "1h", True),
                (second, None, True),
            ):
                await runtime.binding_create(
                    alias="shop", contact_ref="ann", sessionId=session, expires_in=expires_in
                )
                assert [event.account for event in await drain(frames)] == ["shop"] * is_news
