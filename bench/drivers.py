"""The measurements, written once for all contenders. Only the standard library is used here."""

import gc
import math
import mmap
import statistics
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from .contender import Contender
from .workload import Model, answer, check, message, transcript

Figures = dict[str, float]

_WARM_UP_CONVERSATIONS = 10
_WARM_UP_MESSAGES = 2


async def turns(contender: Contender, conversations: int, messages: int) -> Figures:
    """All conversations run at once, and each waits for its reply before it writes again."""
    await _warm_up(contender)
    names = _names("chat", conversations)
    commits_before, started = contender.commits, perf_counter()
    waits = await _converse(contender, names, messages)
    seconds = await contender.settled_at(names) - started
    commits = contender.commits - commits_before

    await _check_stored(contender, names, messages)
    return {
        "turns_per_s": len(waits) / seconds,
        "median_ms": 1000 * statistics.median(waits),
        "p99_ms": 1000 * sorted(waits)[math.ceil(0.99 * len(waits)) - 1],
        "commits_per_turn": commits / len(waits),
    }


async def memory(contender: Contender, model: Model, conversations: int) -> Figures:
    """How far resident memory grows while every conversation waits inside the model's call."""
    await _warm_up(contender)
    names = _names("chat", conversations)
    model.gate = gate = contender.loop.event()
    baseline = _resident_bytes()
    replies = [contender.start(name, message(name, 0)) for name in names]
    while model.held < conversations:
        await contender.loop.sleep(0.05)
    growth = _resident_bytes() - baseline

    gate.set()
    for name, reply in zip(names, replies, strict=True):
        _check_reply(await reply, message(name, 0))
    await contender.settled_at(names)
    await _check_stored(contender, names, 1)
    return {
        "kb_per_conversation": growth / conversations / 1000,
        "baseline_mb": baseline / 1e6,
    }


async def _warm_up(contender: Contender) -> None:
    """Get late imports, first connections and thread starts out of the way."""
    names = _names("warm-up", _WARM_UP_CONVERSATIONS)
    await _converse(contender, names, _WARM_UP_MESSAGES)
    await contender.settled_at(names)


async def _converse(contender: Contender, names: Sequence[str], messages: int) -> list[float]:
    """Return the seconds from each message to its reply."""
    waits: list[float] = []

    async def counterpart(name: str) -> None:
        for number in range(messages):
            text = message(name, number)
            written = perf_counter()
            reply = await contender.ask(name, text)
            waits.append(perf_counter() - written)
            _check_reply(reply, text)

    await contender.loop.each(counterpart, names)
    return waits


def _check_reply(reply: str, text: str) -> None:
    check("A reply", reply, answer(text))


async def _check_stored(contender: Contender, names: Sequence[str], messages: int) -> None:
    for name in names:
        await contender.check_stored(name, transcript(name, messages))


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}-{number}" for number in range(count)]


def _resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
