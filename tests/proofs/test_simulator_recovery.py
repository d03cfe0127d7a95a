"""Two failures in a row that random seeds seldom line up: a kill, and then a power cut."""

import contextlib
import random

import apsw
import pytest
import trio

from tests.proofs.simulator.disk import VolatileDisk
from tests.rig import Rig
from trilogue import RuntimeFailed, TrilogueError

PAUSE = {"account": "shop", "conversation": "ann", "paused": True, "operation_id": "pause"}


def work(operation, is_log):
    pass


def be_dead(operation, is_log):
    raise apsw.IOError


@pytest.mark.parametrize("seed", range(4))
async def test_a_commit_that_a_kill_left_in_the_cache_is_synced_before_it_is_acknowledged(
    autojump_clock, tmp_path, seed
):
    def die_at_the_next_sync(operation, is_log):
        if operation == "sync":
            disk.before = be_dead
            be_dead(operation, is_log)

    rig, disk = Rig(tmp_path), VolatileDisk(work)
    world = {"vfs": disk.name}
    with contextlib.suppress(RuntimeFailed):
        async with rig.run(world=world) as runtime:
            disk.before = die_at_the_next_sync
            with contextlib.suppress(TrilogueError):
                await runtime.handling_set(**PAUSE)
            await trio.sleep_forever()

    disk.before = work
    async with rig.run(world=world) as runtime:
        assert runtime.is_blocked("shop", "ann")
        await runtime.handling_set(**PAUSE)  # The receipt answers, so this writes nothing.
        disk.before = be_dead

    disk.lose_power(random.Random(seed))
    disk.before = work
    async with rig.run(world=world) as runtime:
        assert runtime.is_blocked("shop", "ann")
