"""Back-pressure: a bound on live conversations, and input that slows when the process is busy."""

import pytest
import trio

import trilogue
from tests.rig import Puppet, direct, echo
from trilogue.actors.seats import PATIENCE, Seats
from trilogue.testing import ScriptedModel, send

TWO = trilogue.Limits(max_live_conversations=2)
CROWD = [f"c{number}" for number in range(6)]


def asked(rig):
    return [request.messages[-1].text.split("] ")[-1] for request in rig.requests]


async def all_write(rig, conversations=CROWD):
    for conversation in conversations:
        await rig.say(conversation, conversation)


@pytest.mark.parametrize("debounce", [None, 1])
async def test_those_past_the_limit_are_stored_and_answered_in_turn(rig, debounce):
    model = Puppet()
    async with rig.run(model, limits=TWO, routes=[direct(debounce=debounce)]) as runtime:
        await all_write(rig)
        await trio.sleep(2)
        assert [message.stage for message in await rig.history("c5")] == ["waiting"]
        for started in range(2, 8):
            assert sorted(asked(rig)) == CROWD[:started]
            assert runtime.statistics().live_scopes == 2
            await model.answer(send("Yes"))
        assert [rig.received(each) for each in CROWD] == [["Yes"]] * 6


async def test_one_who_keeps_writing_goes_to_the_end_of_the_line(rig):
    async def slowly(message, authorize):
        await trio.sleep(1)
        return await rig.platform.accept(message, authorize)

    async with rig.run(limits=trilogue.Limits(max_live_conversations=1)):
        rig.platform.faults.append(slowly)
        await all_write(rig, CROWD[:2])
        await rig.say("again", "c0")
        await trio.sleep(2)
        assert asked(rig) == ["c0", "c1", "again"]


async def test_a_hung_model_holds_up_neither_another_preset_nor_the_operator(rig):
    presets = {
        "support": trilogue.Preset(model=ScriptedModel(Puppet())),
        "quick": trilogue.Preset(model=ScriptedModel(echo)),
    }
    routes = [direct(), direct(target="ann", preset="quick")]
    async with rig.run(limits=TWO, presets=presets, routes=routes):
        await all_write(rig, [f"c{number}" for number in range(300)])
        await rig.say("Hello")
        await rig.call("manual_send", "c5", text="One moment")
        assert rig.received() == ["re: Hello"]
        assert rig.received("c5") == ["One moment"]


async def test_a_pause_reaches_one_who_is_in_line(rig):
    model = Puppet()
    async with rig.run(model, limits=TWO):
        await all_write(rig, CROWD[:4])
        await rig.call("handling_set", "c2", paused=True)
        for _ in range(4):
            await model.answer(send("Yes"))
        assert asked(rig) == ["c0", "c1", "c3"]
        assert await rig.flags("c2") == ["waiting"]


async def test_the_line_forms_again_after_a_crash(rig):
    async with rig.run(Puppet(), limits=TWO):
        await all_write(rig)
        rig.crash()
    async with rig.run(limits=TWO) as runtime:
        assert [rig.received(each) for each in CROWD] == [[f"re: {each}"] for each in CROWD]
        assert runtime.statistics().live_scopes == 2


@pytest.mark.parametrize(
    ("in_line", "trip", "held_for", "is_taken"),
    [
        (1000, 0, 0, True),
        (10, 0.1, 0, True),
        (1000, 0.002, 0.4, True),
        (1000, 0.05, PATIENCE, False),
    ],
)
async def test_input_slows_only_if_the_line_is_long_and_the_process_busy(
    nursery, mock_clock, in_line, trip, held_for, is_taken
):
    async def keep_the_loop_busy():
        while True:
            mock_clock.jump(trip)
            await trio.lowlevel.checkpoint()

    seats = Seats(2)
    for scope_id in range(in_line):
        seats.room("support").join(scope_id)
    nursery.start_soon(keep_the_loop_busy)
    assert await seats.keep_pace(100) == is_taken
    assert trio.current_time() == pytest.approx(held_for, rel=0.25)
