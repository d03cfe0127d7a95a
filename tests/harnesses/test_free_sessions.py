"""A harness as a free session's agent: its log, its settings, and its process."""

import json
from pathlib import Path

import pytest

from tests.fakes.daemon import run_daemon
from tests.harnesses.support import is_running, until
from trilogue import Preset, TrilogueError


async def test_one_process_serves_turn_after_turn_and_is_briefed_once(stage):
    async with stage.run(preset={"instructions": "Be brief."}):
        session = await stage.start("!say one")
        assert (await stage.tell(session, "!say two")).output == "one\n\ntwo"
        end = (await stage.log(session))[-1].entry
    assert end["usage"] == {"input_tokens": 12, "output_tokens": 5, "cached_tokens": 2}
    assert len(stage.pids) == stage.times_given("Be brief.") == 1


async def test_overlapping_calls_are_each_logged_with_one_result(stage):
    async with stage.run():
        await stage.finished(session := await stage.start("!say first\n!overlap"))
        entries = [each.entry for each in await stage.log(session)]
    calls = [(call["name"], call["arguments"]) for e in entries for call in e.get("calls", ())]
    assert entries[1]["text"] == "first"
    assert calls == [("read a", '{"path":"a"}'), ("read b", '{"path":"b"}')]
    results = [(e["call_id"], e["text"][:4], e["failed"]) for e in entries if "call_id" in e]
    assert results == [("b", "in b", False), ("a", "This", True)]


async def test_it_is_followed_live_and_an_interrupt_cancels_it(stage):
    async with stage.run():
        session = await stage.start("!say so far|and\n!wait")
        await stage.written(session, "so far")
        await stage.tell(session, "!say next", interrupt=True)
        assert await stage.ends(2, session) == ["interrupted", "answered"]
    assert len(stage.heard("session/cancel")) == len(stage.pids) == 1


async def test_one_that_ignores_a_cancel_is_replaced(stage, monkeypatch):
    monkeypatch.setattr("trilogue.agents.acp.link._CANCEL_WAIT", 0.01)
    async with stage.run():
        session = await stage.start("!hang")
        await until(stage.prompts)
        assert (await stage.tell(session, "!say next", interrupt=True)).output == "next"
    assert len(stage.pids) == 2


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_it_calls_operations_as_itself(stage, transport):
    async with stage.run(transport):
        await stage.finished(session := await stage.start("!call session_list"))
    assert [each["sessionId"] for each in json.loads(stage.heard("called")[0])["items"]] == [
        session
    ]


async def test_junk_and_floods_are_survived(stage):
    async with stage.run():
        assert (await stage.finished(await stage.start("!junk\n!say fine"))).output == "fine"


async def test_it_gets_only_the_credentials_named_and_none_is_logged(stage, monkeypatch):
    monkeypatch.setenv("AMBIENT_API_KEY", "ambient")
    harness = {"env": {"PLAIN": "1"}, "secrets_env": {"A_KEY": "OUR_KEY", "B_KEY": "OUR_KEY"}}
    async with stage.run(harness=harness):
        session = await stage.start("!say configured-secret", auth={"B_KEY": "secret-of-call"})
        output = await stage.tell(session, "!refuse bad secret-of-call")
    assert output.output == "[secret]"
    assert output.error == "The harness refused session/prompt: bad [secret]"
    env = stage.heard("start")[0]["env"]
    assert (env["PLAIN"], env["A_KEY"], env["B_KEY"]) == (
        "1",
        "configured-secret",
        "secret-of-call",
    )
    assert "AMBIENT_API_KEY" not in env
    assert Path(env["HOME"]).is_relative_to(stage.data)


async def test_model_effort_and_posture_are_applied(stage, tmp_path):
    (project := tmp_path / "project").mkdir()
    async with stage.run(preset={"model": "big", "effort": "high"}):
        await stage.finished(await stage.start("hi", posture="read-only", cwd=str(project)))
        unknown = await stage.start("hi", posture={"harnessModeId": "nope"})
        assert (await stage.finished(unknown)).error == "The harness has no mode 'nope'."
    chosen = [(s["configId"], s["value"]) for s in stage.heard("session/set_config_option")]
    assert chosen[:2] == [("model", "big"), ("thinking", "high")]
    assert [each["modeId"] for each in stage.heard("session/set_mode")] == ["plan"]
    assert stage.heard("session/new")[0]["cwd"] == str(project)


async def test_a_missing_program_is_named(stage):
    async with stage.run(harness={"sandbox": ["no-such-sandbox"]}):
        error = (await stage.finished(await stage.start("hi"))).error
    assert "no-such-sandbox could not be started" in error


@pytest.mark.parametrize(
    ("preset", "problem"),
    [
        ({"harness": "fakr"}, "no harness 'fakr'. Did you mean 'fake'"),
        ({"harness": "fake", "reply": "final-text"}, "takes no"),
        ({"model": "openai:x", "effort": "high"}, "'effort' needs a harness"),
    ],
)
async def test_a_preset_that_cannot_work_is_refused_at_start_up(stage, preset, problem):
    with pytest.raises(TrilogueError, match=problem):
        async with stage.run(presets={"coder": Preset(**preset)}):
            pass


async def test_a_kill_ends_the_process_and_its_strays_and_a_revive_resumes_it(stage):
    async with stage.run() as runtime:
        session = await stage.start("!stray", browser="headless")
        stray = int((await stage.finished(session)).output)
        _, browser = stage.heard("session/new")[0]["mcpServers"]
        profile = Path(browser["args"][-1].removeprefix("--userDataDir="))
        assert "--no-usage-statistics" in browser["args"]
        assert is_running(stray)
        assert profile.parent.exists()
        await runtime.agent_kill(sessionId=session)
        await until(lambda: not profile.parent.exists())
        assert not any(map(is_running, [stray, *stage.pids]))
        await runtime.agent_revive(sessionId=session)
        assert (await stage.tell(session, "!say back")).output == f"{stray}\n\nback"
    assert len(stage.heard("session/load")) == 1


async def test_nothing_outlives_a_daemon_that_is_killed(stage, tmp_path):
    config = tmp_path / "trilogue.toml"
    config.write_text(f"""
        server.listen = "127.0.0.1:0"
        harnesses.fake.command = {json.dumps(stage.command)}
        presets.coder = {{ harness = "fake", cwd = "agent" }}
    """)
    async with run_daemon(config) as daemon:
        session = (await daemon.call("agent_start", presetId="coder", prompt="!stray"))["sessionId"]
        stray = int((await daemon.call("agent_output", sessionId=session, waitMs=45_000))["output"])
        scratch = Path(stage.heard("start")[0]["env"]["TRILOGUE_SCRATCH"])
        await daemon.kill()
    await until(lambda: not scratch.exists())
    assert not any(map(is_running, [stray, *stage.pids]))
    assert stage.heard("session/new")[0]["cwd"] == str(stage.folder)
