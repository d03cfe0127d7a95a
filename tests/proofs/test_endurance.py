"""Short runs of the endurance trials, and proof that their checks can fail."""

import json
import os
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from tests.proofs.soak import SLACK, growth
from tests.proofs.stage.daemon import ROOT
from tests.proofs.stage.ledger import Chat, Ledger, Pause, Question, Reply
from tests.proofs.stage.verdict import Shown, judge

ANN, BOB = Chat("shop", "ann"), Chat("shop", "bob")
OVERRULED = {0: {"reason": "operator-replied"}, 1: {"state": "result-unknown"}}
IN_DOUBT = {0: {"state": "result-unknown", "request_id": "r0"}}


def trial(command, scratch):
    name, *arguments = command.split()
    command = [sys.executable, "-m", f"tests.proofs.{name}", *arguments]
    env = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout), done.stderr


@pytest.mark.real
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize(
    "command",
    [
        "kills --kills 4",
        "soak --seconds 5",
        "pressure overload polled --seconds 1 --rate 400 --seats 50 --untimed",
        "pressure overload pushed --seconds 1 --rate 400 --seats 50 --untimed",
        "pressure slow-model pushed --seconds 1 --rate 150 --seats 50 --untimed",
        "pressure flood pushed --seconds 0.2 --rate 200 --untimed",
    ],
)
def test_a_short_trial_passes(command, tmp_path):
    status, figures, faults = trial(command, tmp_path)
    assert status == 0, faults
    assert figures["fates"]["answered"] > 0


@pytest.mark.real
def test_a_daemon_that_loses_commits_is_caught(tmp_path):
    status, figures, faults = trial("kills --kills 1 --forgetful", tmp_path)
    assert status == 1
    assert figures["fates"]["lost"] > 0, faults


def answer(*arrivals, number=0, parts=1):
    """Written at time 1. Each part arrives at time 3."""
    return Reply(number, 1, (0,), parts, arrivals=[(part, ANN, 3) for part in arrivals])


@pytest.mark.parametrize(
    ("replies", "pauses", "shown", "faults"),
    [
        ([answer(0)], [], {}, []),
        ([answer(0)], [], {"questions": Counter()}, ["lost"]),
        ([answer(0)], [], {"questions": Counter([0, 0])}, ["doubled"]),
        ([answer(0, 0)], [], {}, ["doubled"]),
        ([answer(0), answer(0, number=1)], [], {}, ["doubled"]),
        ([answer(1, 0, parts=2)], [], {}, ["out of order"]),
        ([Reply(0, 1, (0,), arrivals=[(0, BOB, 3)])], [], {}, ["misdirected"]),
        ([], [], {}, ["stuck"]),
        ([], [], {"flags": ["waiting"]}, ["stuck"]),
        ([], [Pause(2, [])], {}, ["stuck"]),
        ([], [Pause(2, [])], {"flags": ["waiting"]}, []),
        ([answer(0, parts=2)], [], {"outbox": IN_DOUBT}, ["stuck"]),
        ([answer(0, parts=2)], [], {"outbox": IN_DOUBT, "flags": ["send-unknown"]}, []),
        (
            [answer(), Reply(1, 2, manual_in=ANN)],
            [],
            {"outbox": OVERRULED, "flags": ["send-unknown"]},
            [],
        ),
        ([answer(0)], [Pause(2, [])], {}, ["after a pause"]),
        ([answer(0)], [Pause(2, [], resumed_at=2.5)], {}, ["after a pause"]),
        ([answer(0)], [Pause(0, [], resumed_at=0.5)], {}, []),
        ([answer(0)], [Pause(2, ["r0"])], {"outbox": IN_DOUBT}, []),
        ([answer(0, 1, parts=2)], [Pause(2, ["r0"])], {"outbox": IN_DOUBT}, ["after a pause"]),
    ],
)
def test_the_judge_names_each_broken_promise(replies, pauses, shown, faults):
    ledger = Ledger(
        [Question(0, ANN, 0, acknowledged=True)], replies, {ANN: pauses} if pauses else {}
    )
    seen = defaultdict(Shown, {ANN: Shown(**{"questions": Counter([0])} | shown)})
    assert [fault.partition(":")[0] for fault in judge(ledger, seen)[1]] == faults


@pytest.mark.parametrize("leaking", SLACK)
def test_the_soak_notices_a_steady_leak(leaking):
    level = dict.fromkeys(SLACK, 100)
    assert growth([level] * 120)[1] == []
    [fault] = growth([level | {leaking: 10 * sample} for sample in range(120)])[1]
    assert leaking in fault
