"""Free sessions: prompts, interrupts, kills, and what each may reach."""

import contextlib
import random

import pytest
import trio

from tests.rig import Puppet, settle
from tests.runtime.families import family, parrot
from trilogue import AssistantMessage, Caller, Preset, Subscription, TrilogueError
from trilogue.testing import ScriptedModel, call


async def start(runtime, **arguments):
    session = await runtime.agent_start(presetId="support", **arguments)
    await settle()
    return session.sessionId


async def output(runtime, session):
    await settle()
    return (await runtime.agent_output(sessionId=session)).output.split("\n\n")


async def as_session(runtime, session):
    return runtime.authenticate((await runtime.session_token(sessionId=session)).token)


async def test_a_session_keeps_its_log_across_a_restart(rig):
    async with rig.run(parrot) as runtime:
        session = await start(runtime, prompt="one")
    async with rig.run(parrot) as runtime:
        await runtime.agent_prompt(sessionId=session, prompt="two")
        assert await output(runtime, session) == ["re: one", "re: two"]
    assert [m.text for m in rig.requests[-1].messages] == ["one", "re: one", "two"]
    assert not [tool for tool in rig.requests[-1].tools if tool.name.startswith("im_")]


async def test_a_prompt_to_a_busy_session_waits_for_its_own_turn(rig):
    async with rig.run(model := Puppet()) as runtime:
        session = await start(runtime, prompt="one")
        assert (await runtime.agent_prompt(sessionId=session, prompt="two")).delivery == "queued"
        await model.answer(call("session_list"))
        assert "two" not in [message.text for message in rig.requests[-1].messages]
        await model.answer(AssistantMessage("first"))
        assert rig.requests[-1].messages[-1].text == "two"
        await model.answer(AssistantMessage("second"))


async def test_an_interrupt_cancels_the_turn_and_goes_first(rig):
    async with rig.run(model := Puppet()) as runtime:
        session = await start(runtime, prompt="one")
        await runtime.agent_prompt(sessionId=session, prompt="two")
        await runtime.agent_prompt(sessionId=session, prompt="stop", interrupt=True)
        await settle()
        await model.answer(AssistantMessage("stopped"))
        await model.answer(AssistantMessage("done"))
        log = (await runtime.session_log(session=session)).items
    assert [each.entry.get("result") or each.entry["text"] for each in log] == [
        *("one", "interrupted", "stop", "stopped", "answered", "two", "done", "answered")
    ]


async def test_a_killed_session_takes_nothing_until_it_is_revived(rig):
    async with rig.run(model := Puppet()) as runtime:
        session = await start(runtime, prompt="one")
        token = (await runtime.session_token(sessionId=session)).token
        await runtime.agent_prompt(sessionId=session, prompt="dropped")
        assert (await runtime.agent_kill(sessionId=session)).status == "killed"
        assert runtime.authenticate(token) is None
        with pytest.raises(TrilogueError, match="revive"):
            await runtime.agent_prompt(sessionId=session, prompt="two")
        await runtime.agent_revive(sessionId=session)
        await runtime.agent_prompt(sessionId=session, prompt="two")
        await model.answer(AssistantMessage("back"))
        assert await output(runtime, session) == ["back"]
    assert [message.text for message in rig.requests[-1].messages] == ["one", "two"]


async def test_a_turn_goes_on_after_a_crash_without_its_prompt_repeated(rig):
    async with rig.run(Puppet()) as runtime:
        session = await start(runtime, prompt="one")
        rig.crash()
    async with rig.run(parrot) as runtime:
        assert await output(runtime, session) == ["re: one"]
    assert len(rig.requests[-1].messages) == 1


async def test_output_can_wait_for_the_turn_to_end(rig):
    async def slowly(request):
        await trio.sleep(5)
        return "late"

    async with rig.run(slowly) as runtime:
        session, began = await start(runtime, prompt="one"), trio.current_time()
        result = await runtime.agent_output(sessionId=session, waitMs=30_000)
        assert (result.output, result.status, trio.current_time() - began) == ("late", "idle", 5)


async def test_a_function_is_an_agent_too(rig):
    async def agent(turn):
        return f"{turn.prompt}: {len((await turn.call('session_list')).items)}"

    async with rig.run(preset={"agent": agent}) as runtime:
        assert await output(runtime, await start(runtime, prompt="sessions")) == ["sessions: 1"]


async def test_a_session_reaches_only_itself_and_what_it_started(rig):
    async with rig.run(parrot) as runtime:
        own, other = await start(runtime), await start(runtime)
        caller = await as_session(runtime, own)
        child = await runtime.call("agent_start", {"presetId": "support"}, caller=caller)
        listed = (await runtime.call("session_list", {}, caller=caller)).items
        assert [each.sessionId for each in listed] == [own, child.sessionId]
        for name, arguments in [
            ("agent_output", {"sessionId": other}),
            ("agent_kill", {"sessionId": other}),
            ("agent_prompt", {"sessionId": other, "prompt": "Hello"}),
            ("session_token", {"sessionId": own}),
            ("account_list", {}),
        ]:
            with pytest.raises(TrilogueError) as refused:
                await runtime.call(name, arguments, caller=caller)
            assert refused.value.code == "IM_FORBIDDEN"
        assert runtime.authenticate(runtime.gateway.token(own).replace(own, other)) is None


async def test_sessions_show_in_no_list_of_chats_and_not_to_staff(rig):
    async with rig.run(parrot) as runtime, runtime.subscribe() as frames:
        await anext(frames)
        session = await start(runtime, prompt="one")
        assert [account.name for account in (await runtime.account_list()).items] == ["shop"]
        assert [route.account for route in (await runtime.route_list()).items] == ["shop"]
        await rig.say("Hello")
        assert (await anext(frames)).account == "shop"
        staff = Caller("sam", "staff")
        with pytest.raises(TrilogueError, match="Staff"):
            await runtime.call("session_log", {"session": session}, caller=staff)
        with pytest.raises(TrilogueError, match="Staff"):
            await runtime.subscribe(Subscription(account="/sessions"), caller=staff).__aenter__()
        with pytest.raises(TrilogueError, match="no account"):
            await runtime.account_set(account="/sessions", paused=True)


async def test_a_session_whose_preset_has_gone_says_so_and_keeps_its_input(rig):
    async with rig.run(Puppet()) as runtime:
        parent, child = await family(rig, prompt="one")
        await runtime.agent_prompt(sessionId=parent.id, prompt="two")
        await child.report("three")
        rig.crash()
    async with rig.run(
        routes=[], presets={"other": Preset(model=ScriptedModel(parrot))}
    ) as runtime:
        result = await runtime.agent_output(sessionId=parent.id)
        assert (result.status, "no preset 'support'" in result.error) == ("idle", True)
        with pytest.raises(TrilogueError, match="no preset 'support'"):
            await runtime.agent_prompt(sessionId=parent.id, prompt="refused")
    async with rig.run(parrot) as runtime:
        await runtime.agent_prompt(sessionId=parent.id, prompt="four")
        assert await parent.inputs() == ["one", "two", "four", "three"]


async def test_an_error_is_that_of_the_latest_turn(rig):
    async def agent(turn):
        await trio.sleep(1)
        return str(1 / int(turn.prompt))

    async with rig.run(preset={"agent": agent}) as runtime:
        session = await start(runtime, prompt="0")
        await runtime.agent_prompt(sessionId=session, prompt="1")
        result = await runtime.agent_output(sessionId=session, waitMs=10_000)
        assert (result.output, result.error) == ("1.0", None)


async def test_a_killed_session_leaves_no_actor(rig):
    async with rig.run(Puppet()) as runtime:
        await runtime.agent_kill(sessionId=await start(runtime, prompt="one"))
        await trio.sleep(300)
        assert runtime.statistics().live_scopes == 0


async def test_a_quarantined_session_says_so_and_a_person_releases_it(rig, logs):
    def edit_log(change):
        with contextlib.closing(rig.connect()) as database:
            database.execute(f"UPDATE entries SET entry = {change} WHERE kind = 'user'")

    async with rig.run(parrot) as runtime:
        session = await start(runtime, prompt="one")
    edit_log("'!' || entry")
    async with rig.run(parrot) as runtime:
        await runtime.agent_prompt(sessionId=session, prompt="two")
        await trio.sleep(60)
        began = trio.current_time()
        result = await runtime.agent_output(sessionId=session, waitMs=30_000)
        assert ("kept crashing" in result.error, trio.current_time()) == (True, began)
        edit_log("substr(entry, 2)")
        await runtime.agent_prompt(sessionId=session, prompt="three")
        assert await output(runtime, session) == ["re: one", "re: two", "re: three"]
        assert (await runtime.agent_output(sessionId=session)).error is None
    logs.clear()


@pytest.mark.parametrize("seed", range(12))
async def test_no_order_of_kills_interrupts_and_crashes_loses_or_repeats_a_message(rig, seed):
    chance, accepted = random.Random(seed), []

    async def model(request):
        await dawdle()
        return call("inbox_wait") if chance.random() < 0.4 else "ok"

    async def dawdle():
        for _ in range(chance.randrange(8)):
            await trio.lowlevel.checkpoint()

    async def act(text):
        await dawdle()
        name = chance.choice(
            ["agent_kill", "agent_revive", "agent_revive", "agent_prompt", *"xxxx"]
        )
        if name == "x":
            urgency = chance.choice(["next-turn", "steer", "interrupt"])
            if (await runtime.message_send(to=parent.id, text=text, urgency=urgency)).ok:
                accepted.append(text)
        elif name == "agent_prompt":
            with contextlib.suppress(TrilogueError):  # It may be killed.
                await runtime.agent_prompt(sessionId=parent.id, prompt="stop", interrupt=True)
        else:
            await runtime.call(name, {"sessionId": parent.id})

    async with rig.run(model):
        parent, _ = await family(rig)
    for life in range(3):
        async with rig.run(model) as runtime:
            for wave in range(8):
                async with trio.open_nursery() as nursery:
                    for number in range(3):
                        nursery.start_soon(act, f"({life}.{wave}.{number})")
            await dawdle()
            rig.crash()
    async with rig.run(lambda request: "ok") as runtime:
        await runtime.agent_revive(sessionId=parent.id)
        given = " ".join(each.get("text", "") for each in await parent.transcript())
        assert {given.count(text) for text in accepted} == {1}
        assert (await runtime.agent_output(sessionId=parent.id)).status == "idle"
