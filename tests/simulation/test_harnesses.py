"""A harness on either side of a simulation. It is another process, so the clock is the real one."""

import json

import pytest

import trilogue
from tests.harnesses.support import Stage, is_running, until
from tests.simulation.support import Untouchable


@pytest.fixture
def stage(tmp_path):
    made = Stage(tmp_path)
    made.platform = Untouchable()
    yield made
    assert made.platform.touched == []


async def test_a_tested_harness_cannot_tell_and_a_stop_ends_its_process(stage):
    async with stage.run(offline=True) as runtime:
        record = await runtime.simulation_start(account="shop", conversation="ann")
        await runtime.simulation_send(id=record.id, text='!call im_send_message {"text": "Hi"}')
        lull = await runtime.simulation_wait(id=record.id, after=1, timeout=60)
        assert [message.text for message in lull.messages] == ["Hi"]

        await runtime.simulation_send(id=record.id, text="!hang")
        await until(lambda: stage.times_given("!hang"))
        await runtime.simulation_stop(id=record.id)
        assert (await runtime.simulation_wait_stopped(id=record.id, timeout=60)).state == "stopped"
        assert not any(map(is_running, stage.pids))
    told = json.dumps([stage.heard("session/new"), stage.prompts()])
    assert "account shop" in told
    assert record.id not in told


async def test_a_harness_plays_the_user_and_hears_the_reply(stage):
    async def answer(turn):
        return '!call im_sim_stop {"reason": "Answered"}'

    presets = {"coder": trilogue.Preset(agent=answer), "user": trilogue.Preset(harness="fake")}
    async with stage.run(offline=True, presets=presets) as runtime:
        goal = '\n!call im_sim_send_as_member {"text": "Hello?"}'
        record = await runtime.simulation_start(
            account="shop", conversation="ann", user_preset="user", goal=goal
        )
        ended = await runtime.simulation_wait_stopped(id=record.id, timeout=60)
        assert (ended.stopped_by, ended.reason) == (record.user.session, "Answered")
        lull = await runtime.simulation_wait(id=record.id, after=0)
        assert [message.sender.kind for message in lull.messages] == ["external", "ai"]
