"""Whether a large store is as quick as a small one, and whether long work stalls the event loop."""

import functools
import itertools
import statistics
from collections.abc import Awaitable, Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import trio

from trilogue import Runtime
from trilogue.stress.workload import check

from . import stores
from .report import number, print_table, verdict
from .runner import Failed
from .stores import ACCOUNT, CHINESE, LONG, NEEDLE

_MOST_RATIO = 2
_LONGEST_STALL_MS = 50
_PAGE = 50
_CALLS_PER_RUN = 20
_SEARCHES = {"hit": (NEEDLE, 1), "miss": ("nowhere", 0), "two Chinese characters": (CHINESE, 1)}

Work = Callable[[], Awaitable[Any]]


async def measure(folder: Path, conversations: int, baseline: int, runs: int) -> dict[str, Any]:
    if min(conversations, baseline) < _PAGE:
        raise Failed(f"A store needs at least {_PAGE} conversations to fill a page.")
    small, large = folder / "small", folder / "large"
    await stores.fill(small, baseline)
    await stores.fill(large, conversations)
    times = {"start-up": await _compare(_start_up, small, large, runs)}
    async with stores.open_store(small) as few, stores.open_store(large) as many:
        for name, page in _PAGES.items():
            times[name] = await _compare(page, few, many, runs * _CALLS_PER_RUN)
        searches = {name: await watch(work, runs) for name, work in _searches(many).items()}
        chores = {name: await watch(work, 1) for name, work in _chores(many, conversations).items()}
    ratio = max(each["ratio"] for each in times.values())
    stall_ms = max(each["stall_ms"] for each in searches.values())
    return {
        "benchmark": "scale",
        "conversations": conversations,
        "messages": conversations * stores.MESSAGES_EACH,
        "baseline": baseline,
        "times": times,
        "long_work": searches | chores,
        "ratio": ratio,
        "search_stall_ms": stall_ms,
        "goal_met": ratio <= _MOST_RATIO and stall_ms < _LONGEST_STALL_MS,
    }


async def _start_up(folder: Path) -> float:
    """Until the listener runs. Imports are left out: they would hide what depends on the store."""
    started = perf_counter()
    async with stores.open_store(folder) as runtime:
        [account] = (await runtime.account_list()).items
        check("The listener", account.listener.state, "running")
        return perf_counter() - started


async def _page(operation: str, size: int, runtime: Runtime, **arguments: Any) -> float:
    started = perf_counter()
    page = await runtime.call(operation, {"account": ACCOUNT, "limit": _PAGE, **arguments})
    seconds = perf_counter() - started
    check(f"The size of a page of {operation}", len(page.items), size)
    return seconds


_PAGES = {
    "page of customers": functools.partial(_page, "customer_list", _PAGE),
    "page of those who need you": functools.partial(_page, "customer_list", 0, needs_you=True),
    "page of history": functools.partial(_page, "history_list", _PAGE, conversation=LONG),
}


def _searches(runtime: Runtime) -> dict[str, Work]:
    places = {
        "customers": ("customer_list", {}),
        "history": ("history_list", {"conversation": LONG}),
    }
    return {
        f"search of {place}: {case}": functools.partial(
            _page, operation, found, runtime, search=search, **arguments
        )
        for place, (operation, arguments) in places.items()
        for case, (search, found) in _SEARCHES.items()
    }


def _chores(runtime: Runtime, size: int) -> dict[str, Work]:
    size = min(size, 50_000)  # About as many as one call takes.
    lines = stores.history_file(size)

    async def import_history() -> None:
        counts = await runtime.history_import(account=ACCOUNT, conversation="old", lines=lines)
        check("The number of lines imported", counts.imported, size)

    return {
        f"import of {size:,} lines": import_history,
        "rebuild of the customer list": lambda: runtime.customer_rebuild(account=ACCOUNT),
    }


async def _compare(
    timed: Callable[[Any], Awaitable[float]], small: object, large: object, runs: int
) -> dict[str, float]:
    """The sizes alternate, so that a change in the machine's load falls on both."""
    pairs = [(await timed(small), await timed(large)) for _ in range(runs)]
    small_ms, large_ms = (1000 * statistics.median(each) for each in zip(*pairs, strict=True))
    return {"small_ms": small_ms, "large_ms": large_ms, "ratio": large_ms / small_ms}


async def watch(work: Work, runs: int) -> dict[str, float]:
    """How long the work takes, and the longest that a task ticking each millisecond has to wait."""
    ticks, times = [perf_counter()], []

    async def tick() -> None:
        while True:
            await trio.sleep(0.001)
            ticks.append(perf_counter())

    async with trio.open_nursery() as nursery:
        nursery.start_soon(tick)
        for _ in range(runs):
            started = perf_counter()
            await work()
            times.append(perf_counter() - started)
        ticks.append(perf_counter())
        nursery.cancel_scope.cancel()
    stall = max(later - earlier for earlier, later in itertools.pairwise(ticks))
    return {"median_ms": 1000 * statistics.median(times), "stall_ms": 1000 * stall}


def show(summary: dict[str, Any]) -> None:
    ratio, stall = summary["ratio"], summary["search_stall_ms"]
    print_table(
        "Scale: {messages:,} messages in {conversations:,} conversations".format_map(summary),
        [f"ms at {summary['baseline']:,}", f"ms at {summary['conversations']:,}", "ratio"],
        summary["times"],
        verdict(f"Highest ratio: {number(ratio)}", f"at most {_MOST_RATIO}", ratio <= _MOST_RATIO),
    )
    finding = f"Longest stall during a search: {number(stall)} ms"
    print_table(
        "Long work in the large store",
        ["median ms", "longest stall ms"],
        summary["long_work"],
        verdict(finding, f"below {_LONGEST_STALL_MS}", stall < _LONGEST_STALL_MS),
    )
