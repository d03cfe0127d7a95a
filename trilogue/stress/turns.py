"""Many conversations at once, each of which waits for its reply before it writes again."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

from .contender import Contender
from .workload import answer, check, message, transcript

Figures = dict[str, float]

WARM_UP_CONVERSATIONS = 10
WARM_UP_MESSAGES = 2


@dataclass(frozen=True)
class Run:
    waits: list[float]
    """The seconds from each message to its reply."""
    seconds: float
    """Until the last reply was settled on disk."""
    commits: int

    @property
    def figures(self) -> Figures:
        turns = len(self.waits)
        return {
            "turns_per_s": turns / self.seconds,
            "median_ms": 1000 * statistics.median(self.waits),
            "p99_ms": 1000 * sorted(self.waits)[math.ceil(0.99 * turns) - 1],
            "commits_per_turn": self.commits / turns,
        }


async def run_turns(contender: Contender, conversations: int, messages: int) -> Run:
    """Raises `WrongResult` unless every reply, and all that is stored afterwards, is right."""
    await warm_up(contender)
    names = numbered("chat", conversations)
    commits_before, started = contender.commits, perf_counter()
    waits = await converse(contender, names, messages)
    seconds = await contender.settled_at(names) - started
    commits = contender.commits - commits_before

    await check_stored(contender, names, messages)
    return Run(waits, seconds, commits)


async def warm_up(contender: Contender) -> None:
    """Get late imports, first connections and thread starts out of the way."""
    names = numbered("warm-up", WARM_UP_CONVERSATIONS)
    await converse(contender, names, WARM_UP_MESSAGES)
    await contender.settled_at(names)


async def converse(contender: Contender, names: Sequence[str], messages: int) -> list[float]:
    """Return the seconds from each message to its reply."""
    waits: list[float] = []

    async def counterpart(name: str) -> None:
        for number in range(messages):
            text = message(name, number)
            written = perf_counter()
            reply = await contender.ask(name, text)
            waits.append(perf_counter() - written)
            check("A reply", reply, answer(text))

    await contender.loop.each(counterpart, names)
    return waits


async def check_stored(contender: Contender, names: Sequence[str], messages: int) -> None:
    for name in names:
        await contender.check_stored(name, transcript(name, messages))


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}-{number}" for number in range(count)]
