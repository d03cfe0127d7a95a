"""The process dies at each scheduler step in turn, and no promise may break."""

import itertools

import pytest
import trio

from tests.rig import Rig, settle
from trilogue.transports import Identity, Sent

LINES = ["one", "two", "three"]


class CrashAtStep(trio.abc.Instrument):
    def __init__(self, rig, step):
        self.rig, self.steps_left = rig, step

    def before_task_step(self, task):
        self.steps_left -= 1
        if self.steps_left == 0:
            self.rig.crash()


def deduplicating(platform):
    """Make the platform drop a send whose key it has seen, as Matrix does."""
    platform.identity = Identity(platform.identity.id, dedup_domain="login")
    accept, outcomes = platform.accept, {}

    async def accept_once(message, authorize):
        if message.key in outcomes:
            await authorize()
        else:
            outcomes[message.key] = await accept(message, authorize)
        assert isinstance(outcomes[message.key], Sent)
        return outcomes[message.key]

    platform.accept = accept_once


async def function_agent(turn):
    return "re: " + turn.messages[-1].text


async def converse(rig, step, preset):
    """Tell whether the conversation was long enough to reach the crash."""
    crasher = CrashAtStep(rig, step)
    async with rig.run(preset=preset):
        trio.lowlevel.add_instrument(crasher)
        rig.platform.say("ann", LINES[0])
        for _ in range(8):  # The second line lands in mid-turn.
            await trio.lowlevel.checkpoint()
        await rig.say(LINES[1])
        trio.lowlevel.remove_instrument(crasher)
    return crasher.steps_left <= 0


@pytest.mark.parametrize("deduplicates", [False, True])
@pytest.mark.parametrize("preset", [{}, {"agent": function_agent}], ids=["model", "function"])
async def test_a_crash_at_any_step_loses_nothing_and_repeats_nothing(
    tmp_path, autojump_clock, logs, preset, deduplicates
):
    for step in itertools.count(1):
        rig = Rig(tmp_path / str(step))
        if deduplicates:
            deduplicating(rig.platform)
        if not await converse(rig, step, preset):
            break
        async with rig.run(preset=preset):
            await trio.sleep(10)
            await rig.say(LINES[2])
            await settle()
            history, outbox, log = await rig.history(), await rig.outbox(), await rig.log()
            flags = await rig.flags()

        assert [m.text for m in history if m.sender.kind == "external"] == LINES
        inputs = [e.entry["text"] for e in log if e.kind == "user"]
        assert "\n".join(inputs).splitlines() == [f"[counterpart] {line}" for line in LINES]
        assert len(set(rig.received())) == len(rig.received())
        assert [text for text, _, _ in outbox][-2:] == ["re: two", "re: three"]
        in_doubt = [text for text, state, _ in outbox if state != "sent"]
        assert {text for text, state, _ in outbox if state == "sent"} <= set(rig.received())
        assert flags == (["send-unknown"] if in_doubt else [])
        assert not (deduplicates and in_doubt)
    assert step > 30
    assert [entry for entry in logs if entry["log_level"] == "error"] == []
