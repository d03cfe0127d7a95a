"""Resident memory, for any contender. Only the standard library is used here."""

import gc
import mmap
from pathlib import Path

from trilogue.stress.contender import Contender
from trilogue.stress.turns import Figures, check_stored, numbered, warm_up
from trilogue.stress.workload import Model, answer, check, message


async def hold_turns(contender: Contender, model: Model, conversations: int) -> Figures:
    """How far resident memory grows while every conversation waits inside the model's call."""
    await warm_up(contender)
    names = numbered("chat", conversations)
    model.gate = gate = contender.loop.event()
    baseline = _resident_bytes()
    replies = [contender.start(name, message(name, 0)) for name in names]
    while model.held < conversations:
        await contender.loop.sleep(0.05)
    growth = _resident_bytes() - baseline

    gate.set()
    for name, reply in zip(names, replies, strict=True):
        check("A reply", await reply, answer(message(name, 0)))
    await contender.settled_at(names)
    await check_stored(contender, names, 1)
    return {
        "kb_per_conversation": growth / conversations / 1000,
        "baseline_mb": baseline / 1e6,
    }


def _resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
