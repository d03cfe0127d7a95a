import math
import random
import weakref

import pytest
import trio

from trilogue.supervision import Timers


class Wall:
    """Timers on a clock that can be stepped, and what they fired when."""

    def __init__(self):
        self.offset = 0
        self.fired = []
        self.timers = Timers(lambda key: self.fired.append((key, self.now())), self.now)

    def now(self):
        return trio.current_time() + self.offset


@pytest.fixture
async def wall(nursery):
    wall = Wall()
    nursery.start_soon(wall.timers.run)
    return wall


def parked():
    return trio.lowlevel.current_statistics().seconds_to_next_deadline == math.inf


@pytest.mark.parametrize("seed", range(5))
async def test_each_timer_fires_once_at_its_last_deadline(autojump_clock, wall, seed):
    chance, deadlines, expected = random.Random(seed), {}, []
    for now in range(300):
        key = chance.randrange(12)
        if deadlines.get(key, math.inf) < now:
            expected.append((key, deadlines.pop(key)))
        if chance.random() < 0.3:
            wall.timers.cancel(key)
            deadlines.pop(key, None)
        else:
            deadlines[key] = now + chance.choice([0, 1, 5, 20, 200]) + 0.5
            wall.timers.set(key, deadlines[key])
        await trio.sleep(1)
    await trio.sleep(300)
    assert sorted(wall.fired) == sorted([*expected, *deadlines.items()])
    assert parked()


async def test_overdue_timers_fire_at_once_by_deadline_then_by_age(autojump_clock, wall):
    first, second, third = object(), object(), object()
    for key, when in [(second, -1), (third, -1), (first, -2), (second, -1)]:
        wall.timers.set(key, when)
    await trio.sleep(1)
    assert wall.fired == [(first, 0), (second, 0), (third, 0)]


async def test_a_clock_stepped_forward_delays_a_timer_by_at_most_a_minute(autojump_clock, wall):
    wall.timers.set("a", 10_000)
    await trio.sleep(1)
    wall.offset = 20_000
    await trio.sleep(60)
    assert wall.fired == [("a", 20_060)]


async def test_a_clock_stepped_back_fires_nothing_early(autojump_clock, wall):
    wall.timers.set("a", 10)
    await trio.sleep(1)
    wall.offset = -500
    await trio.sleep(1000)
    assert wall.fired == [("a", 10)]


async def test_a_wait_too_short_for_trios_clock_still_ends(autojump_clock, wall):
    await trio.sleep(1e4)
    wall.offset = -1e4
    wall.timers.set("a", 1e-15)
    await trio.sleep(1)
    assert wall.fired == [("a", pytest.approx(0, abs=1e-5))]


async def test_cancelling_the_last_timer_parks_the_task(autojump_clock, wall):
    wall.timers.set("a", 10)
    await trio.sleep(1)
    assert not parked()
    wall.timers.cancel("a")
    assert parked()


async def test_fire_may_cancel_a_due_timer_and_set_its_own_in_the_past(nursery):
    fired = []

    def fire(key):
        fired.append(key)
        timers.cancel("victim")
        if key == "again":
            timers.set(key, -10)

    timers = Timers(fire, trio.current_time)
    for key in ("again", "victim", "patient"):
        timers.set(key, 0)
    nursery.start_soon(timers.run)
    while len(fired) < 4:
        await trio.lowlevel.checkpoint()
    assert fired[:4] == ["again", "patient", "again", "again"]


async def test_the_other_timers_outlive_a_failing_fire(autojump_clock):
    fired = []
    timers = Timers(lambda key: fired.append(1 / key), trio.current_time)
    timers.set(0, 5)
    timers.set(1, 5)
    with pytest.raises(ZeroDivisionError):
        await timers.run()
    with trio.move_on_after(1):
        await timers.run()
    assert fired == [1]


def test_cancelled_timers_do_not_pile_up():
    class Key:
        pass

    timers, kept = Timers(print, lambda: 0), weakref.WeakSet()
    timers.set("earliest", 1)
    for _ in range(1000):
        kept.add(key := Key())
        timers.set(key, 2)
        timers.set(key, 3)
        timers.cancel(key)
    assert len(timers) == 1
    assert len(kept) <= 2


async def test_misuse_is_refused(autojump_clock, wall):
    with pytest.raises(ValueError, match="NaN"):
        wall.timers.set("a", math.nan)
    await trio.sleep(1)
    with pytest.raises(RuntimeError, match="already running"):
        await wall.timers.run()
