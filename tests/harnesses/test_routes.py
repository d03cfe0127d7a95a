"""A harness as a conversation's agent."""

import pytest

from tests.harnesses.support import ROUTE, until
from trilogue import Preset, Route, ToolContext, TrilogueError

ANN = {"account": "shop", "conversation": "ann"}


def send(text):
    return f'!call im_send_message {{"text": "{text}"}}'


async def test_it_answers_through_the_outbox_and_uses_its_presets_tools(stage):
    async def whose(context: ToolContext) -> str:
        """Tell who is asking."""
        return f"{context.chat.conversation} {context.sender.id}"

    async with stage.run(preset={"tools": [whose]}):
        stage.platform.say("ann", f"!call whose\n!call session_list\n{send('Hi')}")
        assert await stage.ends() == ["answered"]
        calls = [call["name"] for e in await stage.log() for call in e.entry.get("calls", ())]
    assert stage.platform.texts("ann") == ["Hi"]
    assert calls == ["whose", "mcp__trilogue__session_list", "im_send_message"]
    mine, forbidden, _ = stage.heard("called")
    assert mine == "ann ann"
    assert "may not call session_list" in forbidden
    [prompt] = stage.prompts()
    assert "You speak as the memory account shop" in prompt
    assert "\n[counterpart] !call whose" in prompt


async def test_it_is_reminded_once_and_then_flagged(stage):
    async with stage.run():
        stage.platform.say("ann", "!say only to myself")
        assert await stage.ends() == ["unanswered"]
        assert await stage.flags() == ["unanswered"]
    assert stage.times_given("has had no reply") == 1
    assert stage.platform.texts("ann") == []


async def test_a_pause_cancels_it(stage):
    async with stage.run() as runtime:
        stage.platform.say("ann", f"!wait\n{send('Too late')}")
        await until(stage.prompts)
        await runtime.handling_set(**ANN, paused=True)
        assert await stage.ends() == ["paused"]
        await until(lambda: stage.heard("session/cancel"))
    assert stage.platform.texts("ann") == []


async def test_a_handoff_sends_its_notice(stage):
    async with stage.run():
        stage.platform.say("ann", '!call im_handoff {"reason": "hard", "notice": "Wait"}\n!wait')
        assert await stage.ends() == ["handed-off"]
    assert stage.platform.texts("ann") == ["Wait"]


@pytest.mark.parametrize(("traits", "prompts"), [(["steerable"], 1), (["steerable", "late"], 2)])
async def test_it_is_steered_where_it_says_that_it_can_be(stage, traits, prompts):
    async with stage.run(*traits):
        stage.platform.say("ann", "!wait")
        await until(stage.prompts)
        stage.platform.say("ann", "!say heard")
        await stage.ends()
        assert [each.entry["text"] for each in await stage.log() if each.kind != "end"].count(
            "heard"
        ) == 1
    assert len(stage.heard("_session/steering")) == 1
    assert len(stage.prompts()) == prompts + 1  # The reminder.


async def test_otherwise_input_waits_for_the_next_turn(stage):
    async with stage.run() as runtime:
        stage.platform.say("ann", f"!ask execute\n{send('One')}")
        question = await stage.question()
        stage.platform.say("ann", send("Two"))

        async def is_stored():
            return len((await runtime.history_list(**ANN)).items) == 2

        await until(is_stored)
        await runtime.permissions_respond(id=question.id, decision="approve")
        assert await stage.ends(2) == ["answered", "answered"]
    assert stage.platform.texts("ann") == ["One", "Two"]
    assert not stage.heard("_session/steering")


@pytest.mark.parametrize(("allow_from", "problem"), [(None, "allow_from"), (["*"], "sandbox")])
async def test_strangers_cannot_be_given_one(stage, allow_from, problem):
    exposed = ROUTE | {"allow_from": allow_from}
    for preset in "coder", None:
        with pytest.raises(TrilogueError, match=f"route 1.*{problem}"):
            async with stage.run(
                routes=[Route(**exposed | {"preset": preset})], default_preset="coder"
            ):
                pass
    async with stage.run(routes=[]) as runtime:
        with pytest.raises(TrilogueError, match=problem):
            await runtime.route_create(**exposed)
        route = await runtime.route_create(**ROUTE)
        with pytest.raises(TrilogueError, match=problem):
            await runtime.route_save(id=route.id, revision=route.revision, allow_from=allow_from)
        assert (await runtime.route_list()).items == [route]


async def test_everyone_may_talk_to_one_in_a_sandbox(stage):
    everyone = Route(**ROUTE | {"allow_from": ["*"]})
    async with stage.run(routes=[everyone], harness={"sandbox": ["env", "BOXED=1"]}):
        stage.platform.say("ann", send("Hi"))
        await stage.ends()
    assert stage.heard("start")[0]["env"]["BOXED"] == "1"


async def test_a_stored_route_does_not_get_one_through_changed_settings(stage):
    async def harmless(turn):
        return None

    async with stage.run(routes=[], presets={"coder": Preset(agent=harmless)}) as runtime:
        await runtime.route_create(**ROUTE | {"allow_from": None})
    async with stage.run(routes=[]) as runtime:
        stage.platform.say("ann", "!say hi")

        async def flagged():
            return (await runtime.customer_list(account="shop", needs_you=True)).items

        [ann] = await until(flagged)
    assert "allow_from" in ann.reasons["agent-failed"]
    assert stage.pids == []
