"""One scope under one unchanged route has one session, and its replies go only there."""

import pytest
import trio

from tests.rig import Platform, Puppet, direct, echo, group, now, settle
from tests.runtime.probes import add_route, batches, edit_route, inputs, set_account
from trilogue import Account, Preset, Workspace
from trilogue.testing import ScriptedModel, send

SALES = {"routes": [], "workspaces": {"sales": Workspace()}}


def says(text):
    return Preset(model=ScriptedModel(lambda _: send(text)))


async def sessions(rig, conversation="ann"):
    return (await rig.call("generation_list", conversation)).items


async def rebind(rig, route):
    await rig.runtime.route_rebind(
        id=route.id, revision=route.revision, workspace="default", to="sales"
    )
    await settle()


async def test_a_session_tells_where_it_works_and_whom_it_answers(rig):
    async with rig.run(**SALES):
        route = await add_route(rig, workspace="sales")
        await rig.say("hi", title="Ann Lee", size=2)
        [session] = await sessions(rig)
    assert (session.workspace, session.preset, session.route_id) == ("sales", "support", route.id)
    assert (session.account, session.kind, session.conversation) == ("shop", "direct", "ann")
    assert (session.title, session.generation, session.current) == ("Ann Lee", 1, True)
    assert session.size == 2
    listener = session.account_status.listener
    assert (listener.state, listener.last_poll_at) == ("running", pytest.approx(now(), abs=1))


async def test_what_is_not_known_of_a_session_stays_absent(rig):
    async with rig.run():
        await rig.say("hi")
    async with rig.run(accounts={}, routes=[]):
        [session] = await sessions(rig)
    assert (session.title, session.account_status) == (None, None)
    assert session.size is None


async def test_a_session_lasts_through_idleness_a_toggle_and_a_restart(rig):
    async with rig.run():
        await rig.say("one")
        await trio.sleep(3600)
        await rig.say("two")
        await edit_route(rig, enabled=False)
        await edit_route(rig, enabled=True)
        await rig.say("three")
    async with rig.run():
        await rig.say("four")
        assert len(await sessions(rig)) == 1
    assert rig.requests[-1].messages[0].text == "[counterpart] one"
    assert rig.received() == ["re: one", "re: two", "re: three", "re: four"]


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ({"preset": "other"}, 2),
        ({"controller": "gate"}, 2),
        ({"every_n": 5}, 2),
        ({"interval": "1h"}, 2),
        ({"allow_from": ["team"], "debounce": "1s", "pause_on_human_reply": "30m"}, 1),
    ],
    ids=str,
)
async def test_only_a_change_of_agent_or_triggers_opens_a_new_generation(rig, change, count):
    class Open:
        async def may_admit(self, chat, what):
            return True

        may_send = may_admit

    presets = {"support": says("ok"), "other": says("ok")}
    async with rig.run(routes=[], presets=presets, policies={"gate": Open()}):
        await add_route(rig, kind="group", mention=True)
        await rig.say("one", "team", kind="group", mentioned=True)
        await edit_route(rig, **change)
        await rig.say("two", "team", kind="group", mentioned=True)
        await trio.sleep(2)
        assert len(await sessions(rig, "team")) == count
        assert await batches(rig, "team") == [["one"], ["two"]]


async def test_a_new_account_revision_opens_a_new_generation(rig):
    async with rig.run():
        await rig.say("one")
        await set_account(rig, paused=True)
        await set_account(rig, paused=False)
        await rig.say("two")
        assert [session.current for session in await sessions(rig)] == [False, True]


async def test_after_a_rebind_the_running_agent_finishes_but_cannot_send(rig):
    old = Puppet()

    def script(request):
        return echo(request) if "two" in request.messages[0].text else old(request)

    async with rig.run(script, **SALES):
        route = await add_route(rig)
        await rig.say("one")
        await rebind(rig, route)
        await rig.say("two")
        assert rig.received() == ["re: two"]
        await old.answer(send("too late"))
        await old.answer("Understood.")

        assert [(s.generation, s.workspace) for s in await sessions(rig)] == [
            (1, "default"),
            (2, "sales"),
        ]
        assert await batches(rig) == [["one"], ["two"]]
        assert (await rig.outbox())[-1] == ("too late", "pre-send-failed", "route-changed")
        assert (await rig.log(generation=0))[-1].kind == "end"
    assert "route-changed" in rig.requests[-1].messages[-1].text
    assert [text for _, text in rig.platform.calls] == ["re: two"]


async def test_a_steer_not_yet_taken_at_a_rebind_goes_to_the_new_session_alone(rig):
    model = Puppet()
    async with rig.run(model, **SALES):
        route = await add_route(rig)
        await rig.say("one")
        await rig.say("two")
        await rebind(rig, route)
        for _ in range(3):
            await model.answer(send("ok"))
        assert await batches(rig) == [["one"], ["two"]]
        assert "two" not in repr(await rig.log(generation=0))


async def test_a_new_generation_starts_with_recent_history_as_context(rig):
    async with rig.run(**SALES):
        route = await add_route(rig)
        await rig.say("order 7")
        await rebind(rig, route)
        await rig.say("where is it?")
        await rig.say("hello?")
        _, first, second = [entry["text"] for entry in await inputs(rig)]
    assert first.index("[counterpart] order 7") < first.index("re: order 7")
    assert first.endswith("[counterpart] where is it?")
    assert second == "[counterpart] hello?"


async def test_a_route_with_no_preset_takes_the_default_of_the_day(rig):
    presets = {"old": says("from old"), "new": says("from new")}
    routes = [direct(preset=None), direct(target="bob", preset="old")]
    for default in ("old", "new"):
        async with rig.run(routes=routes, presets=presets, default_preset=default):
            await rig.say("hi", "ann")
            await rig.say("hi", "bob")
    assert rig.received("ann") == ["from old", "from new"]
    assert rig.received("bob") == ["from old", "from old"]


async def test_a_recorded_preset_that_is_gone_is_flagged_and_nothing_stands_in(rig):
    async with rig.run(routes=[]):
        await add_route(rig)
    async with rig.run(routes=[], presets={"other": says("wrong")}, default_preset="other"):
        await rig.say("hi")
        assert "'support'" in (await rig.customer()).reasons["agent-failed"]
        assert rig.platform.calls == []
    async with rig.run(routes=[]):
        await rig.call("handling_resolve", hand_over=True)
    assert rig.received() == ["re: hi"]


async def slow_for_ann(turn):
    await trio.sleep(5 if "Ann" in turn.text else 0)
    return f"re: {turn.text}"


async def test_a_reply_reaches_its_own_conversation_whoever_wrote_last(rig):
    routes = [direct(), group(interval=3)]
    async with rig.run(routes=routes, preset={"agent": slow_for_ann}):
        await rig.say("from Ann", "ann")
        await rig.say("from the team", "team", kind="group")
        await rig.say("from Bob", "bob")
        await trio.sleep(10)
    assert [(each.conversation, each.text) for each in rig.platform.sent] == [
        ("bob", "re: from Bob"),
        ("team", "re: from the team"),
        ("ann", "re: from Ann"),
    ]


async def test_one_chat_id_on_two_accounts_is_two_conversations(rig):
    other = Platform("other")
    async with rig.run(
        accounts={"shop": Account("memory"), "cafe": Account("other")},
        routes=[direct(), direct(account="cafe")],
        transports=[rig.platform, other],
        preset={"agent": slow_for_ann},
    ):
        await rig.say("from Ann", "42", id="same")
        other.say("42", "from Bob", id="same")
        await trio.sleep(10)
        cafe = await rig.call("history_list", "42", account="cafe")
    assert (rig.received("42"), other.texts("42")) == (["re: from Ann"], ["re: from Bob"])
    assert [message.text for message in cafe.items] == ["from Bob", "re: from Bob"]
