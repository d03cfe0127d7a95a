"""A harness is given each input once, whether it crashes or the runtime does."""

import pytest

from tests.harnesses.support import until


async def test_after_its_own_crash_it_carries_on(stage):
    async with stage.run():
        output = await stage.finished(await stage.start("the task\n!die"))
    assert (output.output, output.error) == ("carried on", None)
    assert stage.times_given("the task") == 1


async def test_input_that_never_reached_its_log_is_given_again_though_it_reads_the_same(stage):
    async with stage.run():
        await stage.finished(session := await stage.start("!say yes"))
        (stage.folder / "deaf").touch()
        assert (await stage.tell(session, "!say yes")).output == "yes\n\nyes"
    assert stage.times_given("cut you off") == 0


async def test_one_that_keeps_crashing_fails_its_turn(stage):
    (stage.folder / "carry-on").write_text("!die")
    async with stage.run():
        output = await stage.finished(await stage.start("!die"))
    assert output.error == "The harness ended with status 3."
    assert len(stage.pids) == 3


async def test_after_a_restart_it_carries_on(stage):
    async with stage.run():
        await stage.written(session := await stage.start("!say begun|\n!hang"), "begun")
    async with stage.run():
        assert (await stage.finished(session)).output == "begun\n\ncarried on"
    assert stage.times_given("begun") == 1


async def test_with_its_log_unreadable_nothing_is_given_again_and_new_input_waits(stage):
    async with stage.run():
        session = await stage.start("old\n!hang")
        await until(stage.prompts)
    (stage.folder / "unreadable").touch()
    async with stage.run():
        assert "not given again" in (await stage.finished(session)).error
        assert "the log is damaged" in (await stage.tell(session, "!say new")).error
        (stage.folder / "unreadable").unlink()
        assert (await stage.tell(session, "!say newer")).output == "newnewer"
    assert stage.times_given("!hang") == 1


async def test_one_that_keeps_no_log_is_not_given_input_twice(stage):
    async with stage.run("forgetful"):
        session = await stage.start("!die")
        assert "cannot show its log" in (await stage.finished(session)).error
        assert (await stage.tell(session, "!say afresh")).output == "afresh"
    assert stage.times_given("!die") == 1
    assert stage.times_given("standing instructions") == 2


@pytest.mark.parametrize("done", ["true", "false"])
async def test_a_reply_is_not_sent_again_by_a_harness_that_missed_its_result(stage, done):
    send = f'!call im_send_message {{"text": "Hello", "done": {done}}}'
    (stage.folder / "carry-on").write_text(send)
    async with stage.run():
        stage.platform.say("ann", f"{send}\n!die")
        assert await stage.ends() == ["answered"]
    assert stage.platform.texts("ann") == ["Hello"]
    assert stage.heard("called") == ["Sent."] * (1 if done == "true" else 2)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ('"busy"', "busy"),
        ('{"code":"E1","message":"busy"}', "busy"),
        ('{"code":1,"message":null}', "it gave no reason"),
    ],
)
async def test_a_refusal_in_any_shape_ends_the_turn(stage, error, reason):
    async with stage.run():
        output = await stage.finished(await stage.start(f"!misrefuse {error}"))
    assert output.error == f"The harness refused session/prompt: {reason}"
