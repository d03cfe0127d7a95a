"""The simulator finds nothing in a quick set of seeds, and a seed replays exactly."""

import os
import random
import subprocess
import sys
from pathlib import Path

import apsw
import pytest

from tests.proofs.simulator import simulate
from tests.proofs.simulator.disk import VolatileDisk
from tests.proofs.simulator.fate import FAULTS

QUICK = 60
ONCE_FAILED = [151, 352, 389, 450, 523, 639, 994, 1114, 6267, 7175, 7442, 9287, 9520]
"""Any change moves what a seed does, so each fault of the runtime's has a direct test too."""


def test_the_quick_seeds_meet_every_fault_and_break_no_promise():
    unmet = set(FAULTS)
    for seed in range(4 * QUICK):  # A change may push a rare fault out of the first few.
        fate = simulate(seed)
        assert fate.violations == [], f"python -m tests.proofs.simulator --seeds {seed}"
        unmet -= fate.counts.keys()
        if seed + 1 >= QUICK and not unmet:
            break
    assert unmet == set()


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_a_seed_that_once_failed_passes(seed):
    assert simulate(seed).violations == []


def test_a_seed_replays_exactly_whatever_ran_before_it():
    forwards = [simulate(seed).trace for seed in (0, 1, 2, 3)]
    backwards = [simulate(seed).trace for seed in (3, 2, 1, 0)]
    assert forwards == backwards[::-1]
    assert forwards[0] != forwards[1]


@pytest.mark.parametrize("seed", [4, 5])
def test_the_command_tells_the_same_story_under_another_hash_seed(seed):
    run = subprocess.run(
        [sys.executable, "-m", "tests.proofs.simulator", "--seeds", str(seed)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": str(seed)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.startswith(simulate(seed).story())


def test_a_power_cut_keeps_what_was_synced_and_may_keep_drop_or_tear_the_rest(tmp_path):
    disk, outcomes = VolatileDisk(lambda operation, is_log: None), set()
    old, new = b"o" * 4096, b"n" * 4096
    for seed in range(20):
        path = tmp_path / str(seed)
        flags = apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_READWRITE
        file = disk.xOpen(str(path), [flags, 0])
        file.xWrite(old + old, 0)
        file.xSync(0)
        file.xWrite(new, len(old))
        file.xClose()
        disk.lose_power(random.Random(seed))
        assert path.read_bytes().startswith(old)
        outcomes.add({old: "dropped", new: "kept"}.get(path.read_bytes()[len(old) :], "torn"))
    assert outcomes == {"kept", "dropped", "torn"}
