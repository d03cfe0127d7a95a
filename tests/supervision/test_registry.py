import gc
import math
import random
import weakref
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial

import pytest
import trio
import trio.testing

from tests.supervision.support import BAD_STOPPERS, NO_RESTARTS, Worker, fails, lingers
from trilogue.supervision import (
    Backoff,
    Escalated,
    Node,
    Registry,
    Restart,
    RestartPolicy,
    open_plain_nursery,
)

ONE_RESTART = RestartPolicy(
    Restart.TRANSIENT, budget=1, backoff=Backoff(first=2), exhausted="quarantine"
)


@asynccontextmanager
async def hosting(make=Worker, idle_after=10, **options):
    registry = Registry("rooms", make, idle_after=idle_after, **options)
    async with open_plain_nursery() as nursery:
        await nursery.start(registry.run)
        yield registry
        nursery.cancel_scope.cancel()


def doing(run):
    """Makes actors that call `run` and claim to be idle all the while."""

    class Idler:
        idle = True

        def __init__(self, key):
            self.run = run

    return Idler


async def test_summon_starts_one_actor_per_key_and_get_starts_none():
    async with hosting() as registry:
        assert registry.get("a") is None
        a, b = registry.summon("a"), registry.summon("b")
        assert (a.key, b.key) == ("a", "b")
        assert registry.summon("a") is registry.get("a") is a
        assert (registry.actors(), len(registry)) == ([a, b], 2)


async def test_it_serves_only_while_it_runs_and_can_run_again():
    registry = Registry("rooms", Worker, idle_after=10)
    for _ in range(2):
        assert (registry.summon("a"), len(registry)) == (None, 0)
        async with trio.open_nursery() as nursery:
            await nursery.start(registry.run)
            with pytest.raises(RuntimeError, match="already running"):
                await registry.run()
            assert registry.summon("a").key == "a"
            nursery.cancel_scope.cancel()


@pytest.mark.parametrize("idle_after", [0, -1, math.nan])
def test_idle_after_must_be_positive(idle_after):
    with pytest.raises(ValueError, match="idle_after"):
        Registry("rooms", Worker, idle_after=idle_after)


async def test_backoff_then_a_fresh_actor_then_quarantine_then_release(autojump_clock):
    heard = []
    async with hosting(
        policy=ONE_RESTART, on_crash=lambda key, crash: heard.append((key, crash.decision))
    ) as registry:
        first, bystander = registry.summon("a"), registry.summon("b")
        first.jobs.offer(fails())
        await trio.sleep(1)
        assert (registry.summon("a"), registry.actors()) == (None, [bystander])

        await trio.sleep(2)
        second = registry.get("a")
        assert second is not first
        second.jobs.offer(fails())
        await trio.sleep(1000)
        assert registry.summon("a") is None
        assert registry.tree().children == (Node("a", "quarantined", 1, "KeyError"),)

        registry.release("a")
        registry.summon("a").jobs.offer(fails())
        await trio.sleep(1)
    assert heard == [("a", "restart"), ("a", "quarantine"), ("a", "restart")]


async def test_a_hook_can_lift_the_quarantine_it_hears_of(autojump_clock):
    def revive(key, _):
        registry.release(key)
        registry.summon(key)

    policy = RestartPolicy(budget=0, exhausted="quarantine")
    async with hosting(policy=policy, on_crash=revive) as registry:
        registry.summon("a").jobs.offer(fails())
        await trio.sleep(1)
        assert registry.tree().children == (Node("a", "running"),)


async def test_an_error_from_make_is_a_crash(autojump_clock):
    heard = []
    async with hosting(
        lambda key: 1 / 0, policy=ONE_RESTART, on_crash=lambda _, crash: heard.append(crash)
    ) as registry:
        assert registry.summon("a") is registry.summon("a") is None
        await trio.sleep(5)
    assert [(type(crash.error), crash.decision) for crash in heard] == [
        (ZeroDivisionError, "restart"),
        (ZeroDivisionError, "quarantine"),
    ]


async def test_an_actor_that_returns_is_forgotten(autojump_clock):
    async with hosting() as registry:
        registry.summon("a").jobs.offer(None)
        await trio.sleep(1)
        assert registry.tree() == Node("rooms", "running")


async def test_escalation_fails_the_registry(autojump_clock):
    async def main():
        async with hosting(doing(fails()), policy=NO_RESTARTS) as registry:
            registry.summon("a")
            await trio.sleep_forever()

    with pytest.raises(Escalated, match="rooms/a"):
        await main()


async def test_actors_stop_concurrently_and_none_starts_meanwhile(autojump_clock):
    late = []

    async def run():
        try:
            await lingers("actor", [], seconds=3)()
        finally:
            late.append(registry.summon("late"))

    async with hosting(doing(run)) as registry:
        registry.summon("a")
        registry.summon("b")
    assert (trio.current_time(), late) == (3, [None, None])


@pytest.mark.parametrize("run", BAD_STOPPERS)
async def test_how_a_cancelled_actor_ends_is_ignored(autojump_clock, run):
    heard = []
    async with hosting(
        doing(run), policy=RestartPolicy(), on_crash=lambda *crash: heard.append(crash)
    ) as registry:
        registry.summon("retired")
        await trio.sleep(20)
        assert len(registry) == 0
        registry.summon("left running")
        await trio.sleep(1)
    assert heard == []


@pytest.mark.parametrize("last_summons", [0, 4.9, 5, 5.1, 9.9])
async def test_retirement_counts_from_the_last_summons(autojump_clock, last_summons):
    async with hosting(idle_after=10) as registry:
        actor = registry.summon("a")
        await trio.sleep(last_summons)
        registry.summon("a")
        await trio.sleep(9.99)
        assert registry.get("a") is actor
        await trio.sleep(5.02)
        assert registry.get("a") is None


async def test_a_busy_actor_stays_until_it_is_idle(autojump_clock):
    async with hosting() as registry:
        registry.summon("a").jobs.offer(partial(trio.sleep, 101))
        await trio.sleep(100)
        assert len(registry) == 1
        await trio.sleep(6)
        assert len(registry) == 0


async def test_a_successor_runs_only_after_its_predecessor_has_ended(autojump_clock):
    starts = []

    async def run():
        starts.append(trio.current_time())
        await lingers("actor", [], seconds=100)()

    async with hosting(doing(run)) as registry:
        first = registry.summon("a")
        await trio.sleep(16)
        second = registry.summon("a")
        assert second not in (None, first)
        assert [node.state for node in registry.tree().children] == ["stopping", "running"]
        await trio.sleep(100)
    assert starts == [0, 115]


async def test_a_retired_key_leaves_nothing_behind(autojump_clock):
    class Key:
        pass

    async with hosting() as registry:
        actor = weakref.ref(registry.summon(Key()))
        key = weakref.ref(actor().key)
        await trio.sleep(20)
        gc.collect()
        assert (actor(), key()) == (None, None)


@pytest.mark.parametrize("job", [trio.lowlevel.checkpoint, None, fails()])
async def test_the_sweeper_parks_once_the_last_actor_is_gone(autojump_clock, job):
    policy = RestartPolicy(Restart.TRANSIENT, budget=0, exhausted="quarantine")
    async with hosting(policy=policy) as registry:
        registry.summon("a").jobs.offer(job)
        await trio.sleep(16 if job is trio.lowlevel.checkpoint else 1)
        assert trio.lowlevel.current_statistics().seconds_to_next_deadline == math.inf


async def test_an_actor_costs_one_task():
    async with hosting() as registry:
        before = trio.lowlevel.current_statistics().tasks_living
        for key in range(100):
            registry.summon(key)
        await trio.testing.wait_all_tasks_blocked()
        assert trio.lowlevel.current_statistics().tasks_living == before + 100


@pytest.mark.parametrize("seed", range(5))
async def test_no_job_is_lost_when_summonses_race_with_sweeps(autojump_clock, seed):
    chance, given, done, made = random.Random(seed), Counter(), Counter(), []

    def make(key):
        made.append(key)
        return Worker(key)

    async def job(key):
        await trio.sleep(chance.choice([0, 0, 1]))
        done[key] += 1

    async with hosting(make, idle_after=2) as registry:
        for _ in range(200):
            await trio.sleep(chance.choice([0, 1, 2]))  # sweeps fall on whole seconds too
            key = chance.randrange(3)
            given[key] += 1
            registry.summon(key).jobs.offer(partial(job, key))
        await trio.sleep(100)
    assert done == given
    assert len(made) > 20
