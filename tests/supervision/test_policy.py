import itertools
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue.supervision import Backoff, Restart, RestartPolicy
from trilogue.supervision._policy import History, decide


def verdicts(policy, times):
    """Judge crashes at the given times, each run having begun at the crash before."""
    history, started = History(), 0
    for now in times:
        verdict = decide(policy, history, crashed=True, started=started, now=now)
        history, started = verdict.history, now
        yield verdict


def test_backoff_doubles_up_to_its_cap():
    assert [Backoff(1, 10).delay(n) for n in range(1, 7)] == [1, 2, 4, 8, 10, 10]


@pytest.mark.parametrize("failures", [1_100, 10**30])
def test_backoff_never_overflows(failures):
    assert Backoff().delay(failures) == 30
    assert Backoff(first=0).delay(failures) == 0


def test_jitter_spreads_over_the_upper_half():
    chance = random.Random(0)
    delays = [Backoff(1, 8).delay(20, chance) for _ in range(200)]
    assert 4 <= min(delays) < 4.5
    assert 7.5 < max(delays) <= 8


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Backoff(first=-1), "first"),
        (lambda: Backoff(first=math.nan), "first"),
        (lambda: Backoff(cap=math.inf), "cap"),
        (lambda: Backoff().delay(0), "from 1"),
        (lambda: RestartPolicy(restart="permanent"), "restart"),
        (lambda: RestartPolicy(budget=-1), "budget"),
        (lambda: RestartPolicy(window=0), "window"),
        (lambda: RestartPolicy(exhausted="ignore"), "exhausted"),
    ],
)
def test_bad_settings_name_their_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


@pytest.mark.parametrize(("second", "decision"), [(10, "escalate"), (10.01, "restart")])
def test_the_window_includes_its_edge(second, decision):
    _, verdict = verdicts(RestartPolicy(budget=1, window=10), [0, second])
    assert verdict.decision == decision


def test_a_temporary_actor_never_exhausts_a_budget():
    (verdict,) = verdicts(RestartPolicy(Restart.TEMPORARY, budget=0), [0])
    assert verdict.decision == "stop"


def test_a_run_longer_than_the_window_resets_the_backoff():
    policy = RestartPolicy(window=10, backoff=Backoff(first=1))
    assert [verdict.delay for verdict in verdicts(policy, [1, 2, 3, 20, 21])] == [1, 2, 4, 1, 2]


def test_an_unlimited_budget_remembers_no_times():
    *_, last = verdicts(RestartPolicy(budget=None), [0] * 2_000)
    assert (last.decision, last.delay, last.history.recent) == ("restart", 30, ())


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 4), st.lists(st.integers(0, 12), max_size=30))
def test_an_actor_restarts_exactly_while_its_window_has_room(budget, gaps):
    times, restarts = list(itertools.accumulate(gaps)), []
    policy = RestartPolicy(budget=budget, window=10)
    for now, verdict in zip(times, verdicts(policy, times), strict=True):
        has_room = sum(now - then <= 10 for then in restarts) < budget
        assert verdict.decision == ("restart" if has_room else "escalate")
        if has_room:
            restarts.append(now)
