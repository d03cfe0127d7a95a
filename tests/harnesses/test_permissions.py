"""Who decides what a harness may do."""

import pytest
import trio

from tests.harnesses.support import until
from trilogue import Caller, Notify, TrilogueError


async def test_the_operator_is_told_and_decides(stage):
    async with stage.run(notify=[Notify(account="shop", conversation="boss")]) as runtime:
        session = await stage.start("!ask execute\n!ask execute\n!ask execute")
        [notice] = await until(lambda: stage.platform.texts("boss"))
        assert f"session {session} needs you: permission" in notice
        question = await stage.question()
        assert (question.sessionId, question.title) == (session, "execute it")
        assert question.arguments == '{"a":1}'
        with pytest.raises(TrilogueError, match="no such option"):
            await runtime.permissions_respond(id=question.id, decision="deny", optionId="yes")
        await runtime.permissions_respond(id=question.id, decision="approve")
        with pytest.raises(TrilogueError, match="may have been answered") as late:
            await runtime.permissions_respond(id=question.id, decision="deny")
        assert late.value.code == "IM_PERMISSION_NOT_FOUND"
        for answer in {"decision": "deny"}, {"decision": "approve", "scope": "always"}:
            await runtime.permissions_respond(id=(await stage.question()).id, **answer)
        assert (await stage.finished(session)).output.split() == ["yes", "no", "always"]


async def test_neither_a_session_nor_staff_can_decide(stage):
    async with stage.run() as runtime:
        session = await stage.start("!ask execute")
        answer = {"id": (await stage.question()).id, "decision": "approve"}
        itself = runtime.authenticate((await runtime.session_token(sessionId=session)).token)
        for caller in itself, Caller("sam", "staff"), Caller("shopkeeper", account="shop"):
            with pytest.raises(TrilogueError) as refusal:
                await runtime.call("permissions_respond", answer, caller=caller)
            assert refusal.value.code == "IM_FORBIDDEN"
        assert (await stage.question()).id == answer["id"]


async def test_a_conversation_is_flagged_while_one_waits_and_a_pause_ends_it(stage):
    async with stage.run() as runtime:
        stage.platform.say("ann", "!ask execute")
        assert (await stage.question()).conversation == "ann"
        assert await stage.flags() == ["permission"]
        await runtime.handling_set(account="shop", conversation="ann", paused=True)

        async def is_withdrawn():
            return not (await runtime.permissions_list()).items

        await until(is_withdrawn)
        assert "permission" not in await stage.flags()
        await until(lambda: '"cancelled"' in (stage.folder / "heard.jsonl").read_text())


async def test_no_deadline_runs_while_one_waits(stage, mock_clock):
    mock_clock.rate = 1
    async with stage.run() as runtime:
        session = await stage.start("!ask execute\n!wait")
        question = await stage.question()
        mock_clock.jump(86400)
        await trio.testing.wait_all_tasks_blocked()
        await runtime.permissions_respond(id=question.id, decision="approve")
        await until(lambda: '"selected"' in (stage.folder / "heard.jsonl").read_text())
        mock_clock.jump(4 * 3600)
        assert (await stage.finished(session)).error == "The turn took more than 14400 s."


async def test_a_restart_withdraws_it(stage):
    async with stage.run():
        session = await stage.start("!ask execute")
        await stage.question()
    async with stage.run() as runtime:
        await stage.finished(session)
        assert (await runtime.permissions_list()).items == []


@pytest.mark.parametrize(
    ("posture", "decided", "answers", "left"),
    [
        ("bypass", ["execute", "delete /"], "yesyes", None),
        ("read-only", ["read a", "edit a", "execute"], "yesnono", "read ../a"),
        ("plan", ["search a", "edit a"], "yesno", "switch_mode"),
        ("accept-edits", ["read a", "edit a"], "yesyes", "edit ../a"),
        ("accept-edits", [], "", "execute"),
        ("accept-edits", [], "", "edit ~/.profile"),
        ("read-only", [], "", "read a\0"),
    ],
)
async def test_a_posture_decides_some(stage, posture, decided, answers, left):
    script = "\n".join(f"!ask {call}" for call in [*decided, left] if call)
    async with stage.run(preset={"posture": posture}) as runtime:
        session = await stage.start(script)
        if left:
            question = await stage.question()
            assert question.kind == left.split()[0]
            await runtime.permissions_respond(id=question.id, decision="approve", scope="always")
        output = (await stage.finished(session)).output
    assert "".join(output.split()) == answers + ("always" if left else "")
