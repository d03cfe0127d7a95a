"""Many simulations at once: their turn rate against real traffic's, and how long a stop takes."""

import statistics
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import trio

from trilogue import Runtime
from trilogue.domain.simulations import Simulation
from trilogue.stress.ours import Trilogue, TrioLoop, open_trilogue
from trilogue.stress.workload import Model, answer, check, message, transcript

from .report import number, print_table, verdict

_LEAST_RATE = 0.7
_MOST_STOP_RATIO = 2
_STOPS = 15


async def measure(folder: Path, instances: int, messages: int, runs: int) -> dict[str, Any]:
    """The two sides alternate, each in a fresh store, so that the machine's load falls on both."""
    names = [f"c{n}" for n in range(instances)]
    turns: dict[str, list[tuple[float, float]]] = {"real": [], "simulated": []}
    stops: dict[str, list[tuple[float, float]]] = {"alone": [], "among all": []}
    for _ in range(runs):
        async with _fresh(folder, Model(), messages) as ours:
            turns["real"].append(await _real_turns(ours, names, messages))
        async with _fresh(folder, Model(), messages) as ours:
            turns["simulated"].append(await _simulated_turns(ours.runtime, names, messages))
        for side, others in (("alone", []), ("among all", names[1:])):
            async with _fresh(folder, model := Model(), messages) as ours:
                stops[side] += await _stops(ours.runtime, model, others)
    rates = {side: _medians(times, 1) for side, times in turns.items()}
    count = instances * messages
    per_turn = {
        side: {"turns_per_s": count / wall, "cpu_ms": 1000 * cpu / count}
        for side, (wall, cpu) in rates.items()
    }
    per_stop = {
        side: dict(zip(("ms", "cpu_ms"), _medians(times, 1000), strict=True))
        for side, times in stops.items()
    }
    rate_ratio = rates["real"][0] / rates["simulated"][0]
    stop_ratio = per_stop["among all"]["ms"] / per_stop["alone"]["ms"]
    return {
        "benchmark": "instances",
        "instances": instances,
        "messages": messages,
        "turns": per_turn,
        "stops": per_stop,
        "rate_ratio": rate_ratio,
        "rate_ratio_by_cpu": rates["real"][1] / rates["simulated"][1],
        "stop_ratio": stop_ratio,
        "goal_met": rate_ratio >= _LEAST_RATE and stop_ratio <= _MOST_STOP_RATIO,
    }


@asynccontextmanager
async def _fresh(folder: Path, model: Model, messages: int) -> AsyncIterator[Trilogue]:
    with tempfile.TemporaryDirectory(dir=folder) as own:
        async with open_trilogue(Path(own), model, messages) as ours:
            yield ours


class _Stopwatch:
    def __init__(self) -> None:
        self.started, self._cpu = perf_counter(), process_time()

    def read(self) -> tuple[float, float]:
        """Seconds on the clock, and of this process's CPU."""
        return perf_counter() - self.started, process_time() - self._cpu


def _medians(times: Sequence[tuple[float, float]], scale: float) -> tuple[float, float]:
    wall, cpu = (scale * statistics.median(each) for each in zip(*times, strict=True))
    return wall, cpu


async def _real_turns(ours: Trilogue, names: Sequence[str], messages: int) -> tuple[float, float]:
    """The turns benchmark's work."""

    async def converse(name: str) -> None:
        for text in (message(name, n) for n in range(messages)):
            check(f"The reply to {name}", await ours.ask(name, text), answer(text))

    watch = _Stopwatch()
    await TrioLoop().each(converse, names)
    _, cpu = watch.read()
    times = await ours.settled_at(names) - watch.started, cpu
    for name in names:
        await ours.check_stored(name, transcript(name, messages))
    return times


async def _simulated_turns(
    runtime: Runtime, names: Sequence[str], messages: int
) -> tuple[float, float]:
    async def converse(name: str) -> None:
        for n in range(messages):
            text, simulation = message(name, n), started[name].id
            await runtime.simulation_send(id=simulation, text=text)
            lull = await runtime.simulation_wait(id=simulation, after=2 * n + 1)
            check(f"The reply to {name}", [each.text for each in lull.messages], [answer(text)])

    started = await _start_all(runtime, names, messages)
    watch = _Stopwatch()
    await TrioLoop().each(converse, names)
    times = watch.read()
    for name, record in started.items():
        lull = await runtime.simulation_wait(id=record.id, after=0)
        found = [each.text for each in lull.messages]
        check(f"The history of {name}", found, transcript(name, messages)[:1000])
    check("Real customers", (await runtime.customer_list(account="shop")).items, [])
    return times


async def _start_all(
    runtime: Runtime, names: Sequence[str], messages: int
) -> dict[str, Simulation]:
    """All have the same conversation id, so only their instance keeps them apart."""
    started = {}

    async def start(name: str) -> None:
        started[name] = await runtime.simulation_start(
            account="shop", conversation="ann", message_limit=messages
        )

    await TrioLoop().each(start, names)
    return started


async def _stops(
    runtime: Runtime, model: Model, others: Sequence[str]
) -> list[tuple[float, float]]:
    """Every instance is in mid-turn, waiting for its model."""

    async def occupy(names: Sequence[str]) -> list[str]:
        held, ids = model.held, [each.id for each in (await _start_all(runtime, names, 1)).values()]

        async def send(simulation: str) -> None:
            await runtime.simulation_send(id=simulation, text="Hello")

        await TrioLoop().each(send, ids)
        while model.held < held + len(ids):  # noqa: ASYNC110 - the model has no event for this
            await trio.sleep(0.001)
        return ids

    model.gate, times = trio.Event(), []
    await occupy(others)
    for _ in range(_STOPS):
        [simulation] = await occupy(["stopped"])
        watch = _Stopwatch()
        await runtime.simulation_stop(id=simulation)
        record = await runtime.simulation_wait_stopped(id=simulation)
        times.append(watch.read())
        check("The state after a stop", record.state, "stopped")
    running = await runtime.simulation_list(active=True, limit=1000)
    check("The number still running", len(running.items), min(len(others), 1000))
    model.gate.set()
    return times


def show(summary: dict[str, Any]) -> None:
    rate, stop = summary["rate_ratio"], summary["stop_ratio"]
    finding = f"Simulated rate: {rate:.0%} of real, {summary['rate_ratio_by_cpu']:.0%} by CPU time"
    print_table(
        "{instances:,} simulations of {messages:,} turns each".format_map(summary),
        ["turns/s", "CPU ms a turn"],
        summary["turns"],
        verdict(finding, f"at least {_LEAST_RATE:.0%}", rate >= _LEAST_RATE),
    )
    print_table(
        "Stopping one in mid-turn",
        ["median ms", "CPU ms"],
        summary["stops"],
        verdict(f"Ratio: {number(stop)}", f"at most {_MOST_STOP_RATIO}", stop <= _MOST_STOP_RATIO),
    )
