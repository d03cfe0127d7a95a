"""What a supervisor does when a child ends by itself."""

import gc
import weakref

import pytest
import trio

from tests.supervision.support import AT_ONCE, NO_RESTARTS, fails, lingers, one_by_one
from trilogue.supervision import (
    Backoff,
    Escalated,
    Node,
    Restart,
    RestartPolicy,
    UnexpectedReturn,
    open_supervisor,
)


async def supervise(*children, on_crash=None):
    async with open_supervisor("root", on_crash=on_crash) as supervisor:
        for child in children:
            supervisor.start(*child)
        await trio.sleep_forever()


@pytest.mark.parametrize(
    ("restart", "crashes", "reported"),
    [
        (Restart.PERMANENT, True, [(KeyError, "restart")]),
        (Restart.PERMANENT, False, [(UnexpectedReturn, "restart")]),
        (Restart.TRANSIENT, True, [(KeyError, "restart")]),
        (Restart.TRANSIENT, False, []),
        (Restart.TEMPORARY, True, [(KeyError, "stop")]),
        (Restart.TEMPORARY, False, []),
    ],
)
async def test_restart_kind_by_way_of_ending(autojump_clock, restart, crashes, reported):
    runs, heard = [], []

    async def run():
        runs.append(trio.current_time())
        if len(runs) > 1:
            await trio.sleep_forever()
        if crashes:
            raise KeyError

    async with open_supervisor("root", on_crash=heard.append) as supervisor:
        supervisor.start("child", run, RestartPolicy(restart))
        await trio.sleep(1)
        restarted = any(decision == "restart" for _, decision in reported)
        assert runs == ([0, 0.1] if restarted else [0])
        assert ("child" in supervisor) == restarted
    assert [(type(crash.error), crash.decision) for crash in heard] == reported


async def test_restarts_back_off_until_the_budget_is_spent(autojump_clock):
    heard = []
    with pytest.raises(Escalated, match="root/child") as caught:
        await supervise(
            ("child", fails(), RestartPolicy(budget=3, backoff=Backoff(1, 3))),
            on_crash=lambda crash: heard.append(
                (trio.current_time(), crash.restarts, crash.decision)
            ),
        )
    assert heard == [(0, 0, "restart"), (1, 1, "restart"), (3, 2, "restart"), (6, 3, "escalate")]
    assert caught.value.path == "root/child"
    assert isinstance(caught.value.__cause__, KeyError)


async def test_a_backoff_longer_than_the_window_keeps_growing(autojump_clock):
    times = []
    with trio.move_on_after(40):
        await supervise(
            ("child", fails(), RestartPolicy(window=1, backoff=Backoff(first=2))),
            on_crash=lambda _: times.append(trio.current_time()),
        )
    assert times == [0, 2, 6, 14, 30]


async def test_budgets_are_per_child_and_siblings_never_notice(autojump_clock):
    log, policy = [], RestartPolicy(budget=2, exhausted="quarantine")
    async with open_supervisor("root") as supervisor:
        supervisor.start("a", fails(), policy)
        supervisor.start("calm", lingers("calm", log))
        supervisor.start("b", fails(error=OSError), policy)
        await trio.sleep(100)
        assert log == []
        assert supervisor.tree().children == (
            Node("a", "quarantined", 2, "KeyError"),
            Node("calm", "running"),
            Node("b", "quarantined", 2, "OSError"),
        )


async def test_a_quarantined_child_can_be_replaced_or_removed(autojump_clock):
    async with open_supervisor("root") as supervisor:
        for name in "abc":
            supervisor.start(name, fails(), RestartPolicy(budget=0, exhausted="quarantine"))
        await trio.sleep(1)
        supervisor.start("a", trio.sleep_forever)
        await supervisor.stop("b")
        assert supervisor.tree().children == (
            Node("c", "quarantined", 0, "KeyError"),
            Node("a", "running"),
        )


async def test_a_child_that_fails_without_awaiting_cannot_hog_the_loop():
    def run():
        raise KeyError

    async with open_supervisor("root") as supervisor:
        supervisor.start("child", run, RestartPolicy(budget=None, backoff=AT_ONCE))
        while supervisor.tree().children[0].restarts < 10:
            await trio.lowlevel.checkpoint()
        await supervisor.stop("child")
        assert "child" not in supervisor


async def test_escalation_stops_the_siblings_in_order(autojump_clock):
    log = []
    with pytest.raises(Escalated):
        await supervise(
            ("a", lingers("a", log)), ("bad", fails(1), NO_RESTARTS), ("b", lingers("b", log))
        )
    assert log == one_by_one("b", "a")


async def test_of_two_simultaneous_failures_the_first_escalates(autojump_clock):
    heard = []
    with pytest.raises(Escalated) as caught:
        await supervise(
            ("a", fails(1), NO_RESTARTS), ("b", fails(1), NO_RESTARTS), on_crash=heard.append
        )
    assert [crash.decision for crash in heard] == ["escalate", "stop"]
    assert caught.value.path == heard[0].path


async def test_escalation_outranks_the_error_it_causes_in_the_body(autojump_clock):
    async def main():
        async with open_supervisor("root") as supervisor:
            supervisor.start("child", fails(), NO_RESTARTS)
            try:
                await trio.sleep_forever()
            finally:
                raise OSError

    with pytest.raises(Escalated) as caught:
        await main()
    assert isinstance(caught.value.__context__, OSError)


async def test_escalation_climbs_one_budget_at_a_time(autojump_clock):
    heard = []
    with pytest.raises(Escalated) as caught:
        await supervise(
            ("mid", lambda: supervise(("leaf", fails(), NO_RESTARTS)), RestartPolicy(budget=1)),
            on_crash=heard.append,
        )
    assert [(crash.path, crash.decision) for crash in heard] == [
        ("root/mid/root/leaf", "escalate"),
        ("root/mid", "restart"),
        ("root/mid/root/leaf", "escalate"),
        ("root/mid", "escalate"),
    ]
    assert caught.value.__cause__.path == "root/mid/root/leaf"


@pytest.mark.parametrize(("tasks", "reported"), [(1, KeyError), (2, ExceptionGroup)])
async def test_a_lone_error_is_reported_without_its_group(tasks, reported):
    async def fail_now():
        raise KeyError

    async def run():
        async with trio.open_nursery() as nursery:
            for _ in range(tasks):
                nursery.start_soon(fail_now)

    with pytest.raises(Escalated) as caught:
        await supervise(("child", run, NO_RESTARTS))
    assert type(caught.value.__cause__) is reported


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit])
async def test_an_exit_request_is_not_a_crash(autojump_clock, error):
    log, heard = [], []
    with pytest.raises(error):
        await supervise(("a", lingers("a", log)), ("b", fails(1, error)), on_crash=heard.append)
    assert (log, heard) == (one_by_one("a"), [])


async def test_a_failing_hook_fails_the_supervisor(autojump_clock):
    with pytest.raises(ZeroDivisionError):
        await supervise(("child", fails()), on_crash=lambda _: 1 / 0)


async def test_neither_the_error_nor_its_message_is_kept(autojump_clock):
    class Leaky(Exception):
        pass

    heard = []
    async with open_supervisor("root", on_crash=heard.append) as supervisor:
        supervisor.start("child", fails(error=Leaky), RestartPolicy(backoff=Backoff(first=10)))
        await trio.sleep(1)
        assert supervisor.tree().children == (Node("child", "backoff", 0, "Leaky"),)
        assert "hunter2" not in repr(heard)
        error = weakref.ref(heard.pop().error)
        gc.collect()
        assert error() is None
