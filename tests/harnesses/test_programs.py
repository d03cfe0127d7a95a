"""How many harnesses and browsers run, how long, and what they keep from each other."""

import contextlib
import json
import sys
from pathlib import Path

import pytest
import trio

from tests.fakes import mcp_program
from tests.harnesses.support import ROUTE, is_running, until
from trilogue import Limits, Preset, Route, TrilogueError
from trilogue.domain.spawning import SessionSettings
from trilogue.testing import ScriptedModel, call

BROWSER = sys.executable, "-IS", mcp_program.__file__


def at_most(programs):
    return {"sessions": SessionSettings(max_programs=programs, browser_command=BROWSER)}


def surf(request):
    """Calls the browser's tool that the prompt names, and then says the result."""
    last = request.messages[-1].text
    return call(f"browser__{last}") if last.isalpha() else last


SURFER = {"surfer": Preset(model=ScriptedModel(surf)), "coder": Preset(harness="fake")}


async def test_past_the_limit_a_turn_waits_until_a_harness_is_idle(stage):
    async with stage.run(**at_most(1)) as runtime:
        await stage.written(first := await stage.start("!say begun|\n!wait"), "begun")
        dropped, second = await stage.start("!say never"), await stage.start("!say second")
        assert (await runtime.agent_output(sessionId=second, waitMs=300)).status == "busy"
        assert len(stage.pids) == 1
        await runtime.agent_kill(sessionId=dropped)
        await stage.tell(first, "!say again", interrupt=True)
        assert (await stage.finished(second)).output == "second"
        assert (await stage.tell(first, "!say back")).output == "begun\n\nagain\n\nback"
        assert sum(map(is_running, stage.pids)) == 1
    assert stage.times_given("never") == 0


async def test_a_parent_that_waits_does_not_shut_out_its_child(stage):
    child = json.dumps({"prompt": "!die"})
    (stage.folder / "carry-on").write_text("!refuse no luck")
    script = f"!call agent_start {child}".replace("!die", "\\u0021die")
    async with stage.run(**at_most(1)):
        await stage.finished(
            await stage.start(f'{script}\n!call inbox_wait {{"from": "children"}}')
        )
    [notice] = json.loads(stage.heard("called")[1])["messages"]
    assert notice["from"]["relation"] == "system"
    assert "no luck" in notice["text"]


async def test_one_that_would_forget_outlives_idleness_and_is_told_if_it_had_to_give_way(stage):
    async with stage.run("forgetful", limits=Limits(idle_after=0.02), **at_most(1)):
        await stage.finished(session := await stage.start("!say one"))
        await trio.sleep(0.2)
        await stage.tell(session, "!say two")
        assert len(stage.pids) == 1
        await stage.finished(await stage.start("!say other"))
        assert stage.times_given("no longer recall") == 0
        await stage.tell(session, "!say three")
    assert stage.times_given("no longer recall") == 1


async def test_a_harness_with_a_browser_gives_way_last(stage):
    async with stage.run(**at_most(2)):
        for browser in True, False, False:
            await stage.finished(await stage.start("hi", browser=browser))
        assert list(map(is_running, stage.pids)) == [True, False, True]


async def test_each_has_its_own_home_and_a_kill_deletes_its_credentials(stage):
    async with stage.run() as runtime:
        await stage.finished(session := await stage.start("hi", auth={"KEY": "the-first-key"}))
        await stage.finished(await stage.start("hi"))
        await runtime.agent_kill(sessionId=session)
        assert "the-first-key" not in (stage.data / "credentials.json").read_text()
        await runtime.agent_revive(sessionId=session, auth={"KEY": "the-second-key"})
        assert (await stage.tell(session, "!say the-second-key")).output == "[secret]"
    first, other, revived = (each["env"] for each in stage.heard("start"))
    assert first["HOME"] == revived["HOME"] != other["HOME"]
    assert (other.get("KEY"), revived["KEY"]) == (None, "the-second-key")


@pytest.mark.parametrize("is_idle", [False, True])
async def test_a_kill_deletes_a_home_that_may_hold_its_credentials(stage, is_idle):
    async with contextlib.AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(stage.run())
        await stage.finished(session := await stage.start("hi", auth={"KEY": "the-first-key"}))
        home = Path(stage.heard("start")[0]["env"]["HOME"])
        (home / "login.json").write_text("cached")
        if is_idle:
            await stack.aclose()
            runtime = await stack.enter_async_context(stage.run())
        await runtime.agent_kill(sessionId=session)
        assert not await trio.Path(home).exists()
        await runtime.agent_revive(sessionId=session)
        assert (await stage.tell(session, "!say back")).output.endswith("back")
    assert stage.heard("session/load") == []
    assert "no longer recall" in stage.prompts()[-1]


async def test_the_built_in_agent_keeps_its_own_browser_until_it_is_killed(stage, monkeypatch):
    monkeypatch.setenv("AMBIENT_API_KEY", "ambient")

    async def use(session, tool):
        return json.loads((await stage.tell(session, tool)).output.rpartition("\n")[2])

    async with stage.run(presets=SURFER, limits=Limits(idle_after=0.02), **at_most(2)) as runtime:
        one, other = [
            (await runtime.agent_start(presetId="surfer", browser="headless")).sessionId
            for _ in range(2)
        ]
        pid, env = (await use(one, "echo"))["pid"], await use(one, "environment")
        assert "AMBIENT_API_KEY" not in env
        assert (other_pid := (await use(other, "echo"))["pid"]) != pid
        await trio.sleep(0.2)
        assert (await use(one, "echo"))["pid"] == pid
        assert "The browser failed" in (await stage.tell(other, "exit")).output
        await runtime.agent_kill(sessionId=one)
        await until(lambda: not Path(env["TRILOGUE_SCRATCH"]).exists())
        assert not is_running(pid)
        assert (last := (await use(other, "echo"))["pid"]) != other_pid
    assert not is_running(last)


async def test_the_turn_after_a_browser_failed_gets_a_new_one(stage):
    def garble(request):
        is_told = request.messages[-1].text == "garble"
        return call("browser__echo", garble=True) if is_told else surf(request)

    presets = SURFER | {"surfer": Preset(model=ScriptedModel(garble))}
    async with stage.run(presets=presets, **at_most(1)) as runtime:
        session = (await runtime.agent_start(presetId="surfer", browser="headless")).sessionId
        before = (await stage.tell(session, "echo")).output
        assert "Your next turn gets a new one" in (await stage.tell(session, "garble")).output
        after = (await stage.tell(session, "echo")).output
    assert json.loads(before)["pid"] != json.loads(after.rpartition("\n")[2])["pid"]


async def test_a_browser_that_cannot_start_fails_the_turn(stage):
    missing = SessionSettings(browser="headless", browser_command=("no-such-browser",))
    async with stage.run(presets=SURFER, sessions=missing) as runtime:
        started = await runtime.agent_start(presetId="surfer", prompt="echo")
        error = (await stage.finished(started.sessionId)).error
    assert "no-such-browser could not be started" in error


@pytest.mark.parametrize("allow_from", [None, ["*"]])
async def test_strangers_cannot_reach_a_browser(stage, allow_from):
    presets = {"coder": Preset(model=ScriptedModel(surf), browser="headless")}
    with pytest.raises(TrilogueError, match="can run commands"):
        async with stage.run(presets=presets, routes=[Route(**ROUTE | {"allow_from": allow_from})]):
            pass
