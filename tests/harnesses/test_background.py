"""Tasks that a harness leaves running after its turn."""

import tempfile

import pytest
import trio

from tests.harnesses.support import is_running, until


def finish(stage, script=""):
    (stage.folder / "script").write_text(script)
    (stage.folder / "script").rename(stage.folder / "finish")


@pytest.mark.parametrize(("is_inside", "sandbox"), [(True, []), (False, []), (True, ["env"])])
async def test_it_is_woken_with_the_end_of_the_output(
    stage, tmp_path, monkeypatch, is_inside, sandbox
):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    output = (temporary if is_inside else tmp_path) / "output"
    output.write_text("".join(f"line {number}.\n" for number in range(100)))
    (link := temporary / "link").symlink_to(output)
    async with stage.run(wake_after=0.01, harness={"sandbox": sandbox}):
        await stage.finished(session := await stage.start(f"!task {link}"))
        finish(stage)
        await stage.ends(2, session)
        inputs = [each.entry for each in await stage.log(session) if each.kind == "user"]
    assert inputs[1]["source"] == "runtime"
    woken = stage.prompts()[1]
    assert "[background task t1 failed]\n[runtime] Run the tests" in woken
    assert ("line 80." in woken, "line 99." in woken) == (is_inside and not sandbox,) * 2
    assert "line 79." not in woken


async def test_one_that_wakes_itself_is_recorded_and_not_prompted(stage, monkeypatch):
    monkeypatch.setattr("trilogue.agents.acp.exchange._QUIET", 0.2)
    async with stage.run():
        await stage.finished(session := await stage.start("!task none"))
        finish(stage, "!say I saw it")
        await stage.ends(2, session)
        assert (await stage.finished(session)).output == "I saw it"
    assert len(stage.prompts()) == 1


async def test_a_task_keeps_the_process_and_the_wake_can_be_turned_off(stage, mock_clock):
    mock_clock.rate = 1

    async def has_ended():
        mock_clock.jump(60)
        await trio.testing.wait_all_tasks_blocked()
        return not is_running(stage.pids[0])

    async with stage.run(wake_after=False):
        await stage.finished(await stage.start("!task none"))
        for _ in range(5):
            assert not await has_ended()
            await trio.sleep(0.02)
        finish(stage)
        await until(has_ended, patience=10**6)
    assert len(stage.prompts()) == 1
