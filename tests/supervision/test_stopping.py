"""Starting and stopping children, and leaving a supervisor."""

import pytest
import trio
import trio.testing

from tests.supervision.support import BAD_STOPPERS, NO_RESTARTS, fails, lingers, one_by_one
from trilogue.supervision import Backoff, Node, RestartPolicy, open_supervisor


@pytest.mark.parametrize("way", ["return", "raise", "cancel"])
async def test_children_stop_one_by_one_in_reverse(autojump_clock, way):
    log, outcome = [], "return"
    try:
        with trio.fail_after(10 if way == "cancel" else 100):
            async with open_supervisor("root") as supervisor:
                for name in "abc":
                    supervisor.start(name, lingers(name, log))
                await trio.sleep(20)
                if way == "raise":
                    raise KeyError
    except KeyError:
        outcome = "raise"
    except trio.TooSlowError:
        outcome = "cancel"
    assert (outcome, log) == (way, one_by_one("c", "b", "a"))
    assert supervisor.tree() == Node("root", "stopped")


async def test_nested_supervisors_stop_depth_first(autojump_clock):
    log = []

    async def middle():
        async with open_supervisor("middle") as supervisor:
            supervisor.start("b", lingers("b", log))
            supervisor.start("c", lingers("c", log))
            await trio.sleep_forever()

    async with open_supervisor("root") as supervisor:
        supervisor.start("a", lingers("a", log))
        supervisor.start("middle", middle)
        supervisor.start("d", lingers("d", log))
        await trio.sleep(1)
    assert log == one_by_one("d", "c", "b", "a")


async def test_nothing_restarts_or_escalates_during_shutdown(autojump_clock):
    heard = []
    async with open_supervisor("root", on_crash=heard.append) as supervisor:
        supervisor.start("crashes late", fails(after=5), NO_RESTARTS)
        supervisor.start("in backoff", fails(), RestartPolicy(backoff=Backoff(first=5)))
        supervisor.start("slow", lingers("slow", [], seconds=10))
        await trio.sleep(1)
    assert [(crash.path, crash.decision) for crash in heard] == [
        ("root/in backoff", "restart"),
        ("root/crashes late", "stop"),
    ]


async def test_every_concurrent_stop_waits_for_the_end(autojump_clock):
    returned = []

    async def stop():
        await supervisor.stop("child")
        returned.append((trio.current_time(), "child" in supervisor))

    async with open_supervisor("root") as supervisor, trio.open_nursery() as nursery:
        supervisor.start("child", lingers("child", [], seconds=5))
        for _ in range(3):
            nursery.start_soon(stop)
            await trio.sleep(1)
    assert returned == [(5, False)] * 3


async def test_a_name_is_taken_until_its_child_has_ended(autojump_clock):
    async with open_supervisor("root") as supervisor:
        supervisor.start("child", lingers("child", [], seconds=5))
        with trio.move_on_after(1):
            await supervisor.stop("child")
        assert supervisor.tree().children == (Node("child", "stopping"),)
        with pytest.raises(ValueError, match="already has a child named 'child'"):
            supervisor.start("child", trio.sleep_forever)
        await trio.sleep(5)
        supervisor.start("child", trio.sleep_forever)
        assert supervisor.tree().children == (Node("child", "running"),)


@pytest.mark.parametrize("run", BAD_STOPPERS)
async def test_how_a_stopped_child_ends_is_ignored(autojump_clock, run):
    heard = []
    async with open_supervisor("root", on_crash=heard.append) as supervisor:
        supervisor.start("stopped", run)
        supervisor.start("left running", run)
        await trio.sleep(1)
        await supervisor.stop("stopped")
        await trio.sleep(1)
        assert "stopped" not in supervisor
    assert heard == []


@pytest.mark.parametrize("moment", [1, 5])
async def test_stop_cuts_a_backoff_short(autojump_clock, moment):
    async with open_supervisor("root") as supervisor:
        supervisor.start("child", fails(), RestartPolicy(backoff=Backoff(first=5)))
        await trio.sleep(moment)
        await supervisor.stop("child")
        assert (trio.current_time(), "child" in supervisor) == (moment, False)


async def test_a_child_can_stop_itself(autojump_clock):
    async with open_supervisor("root") as supervisor:
        supervisor.start("child", lambda: supervisor.stop("child"))
        await trio.sleep(1)
        assert "child" not in supervisor


async def test_stopping_an_absent_child_is_only_a_checkpoint():
    async with open_supervisor("root") as supervisor:
        with trio.testing.assert_checkpoints():
            await supervisor.stop("nobody")


async def test_bad_starts_are_refused(autojump_clock):
    async with open_supervisor("root") as supervisor:
        coroutine = fails()()
        with pytest.raises(TypeError, match="not a coroutine"):
            supervisor.start("child", coroutine)
        coroutine.close()
    with pytest.raises(RuntimeError, match="root is shutting down"):
        supervisor.start("child", trio.sleep_forever)
