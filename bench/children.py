"""Children report to their parents, while the process is killed with SIGKILL and restarted."""

import math
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import structlog
import trio

import trilogue
from trilogue.domain.entries import UserMessage
from trilogue.domain.spawning import SessionSettings
from trilogue.testing import ScriptedModel, call

from .report import print_table, verdict
from .runner import ROOT, Failed

FAMILY = SessionSettings().max_children
SPREAD = 1.0  # Seconds over which the children finish, so that the kill finds them at every stage.


def _parent(request) -> Any:
    """Each turn also looks in the inbox, so reports arrive both as turns and through waits."""
    is_new_turn = isinstance(request.messages[-1], UserMessage)
    return call("inbox_wait", timeoutMs=1000) if is_new_turn else "Noted."


def _open(folder: Path, child):
    presets = {
        "parent": trilogue.Preset(model=ScriptedModel(_parent)),
        "child": trilogue.Preset(agent=child),
    }
    sessions = SessionSettings(may_start={"parent": ("child",)})
    return trilogue.open_runtime(folder, presets=presets, sessions=sessions)


async def _sessions(runtime: trilogue.Runtime) -> list:
    page = await runtime.session_list(limit=1000)
    found = list(page.items)
    while page.next:
        page = await runtime.session_list(limit=1000, cursor=page.next)
        found += page.items
    return found


async def _work(folder: Path, children: int) -> None:
    """The other process. It prints each report's id once that is acknowledged."""
    everyone_started = trio.Event()

    async def child(turn: trilogue.Turn) -> None:
        await everyone_started.wait()
        await trio.sleep(SPREAD * int(turn.prompt) / children)
        text = f"(report of {turn.session})"
        sent = await turn.call("message_parent", message=text, kind="done", operation_id=turn.id)
        print(turn.session, sent.messageId if sent.ok else sent.error, flush=True)

    async def start_family(runtime: trilogue.Runtime, first: int) -> None:
        parent = await runtime.agent_start(presetId="parent")
        caller = runtime.authenticate(runtime.gateway.token(parent.sessionId))
        for number in range(first, children, math.ceil(children / FAMILY)):
            arguments = {"presetId": "child", "prompt": str(number)}
            await runtime.call("agent_start", arguments, caller=caller)

    async with _open(folder, child) as runtime:
        if not await _sessions(runtime):
            async with trio.open_nursery() as nursery:
                for first in range(math.ceil(children / FAMILY)):
                    nursery.start_soon(start_family, runtime, first)
        everyone_started.set()
        for session in sorted(await _sessions(runtime), key=lambda each: -each.depth):
            await runtime.agent_output(sessionId=session.sessionId, waitMs=49_000)


def _run(folder: Path, children: int, kill_after: int | None) -> list[list[str]]:
    """The reports that one life of the process acknowledged: each a child and a message id."""
    command = [sys.executable, "-m", __name__, str(folder), str(children)]
    acknowledged = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        for line in process.stdout:
            acknowledged.append(line.split())
            if len(acknowledged) == kill_after:
                process.kill()
    if process.returncode != (-signal.SIGKILL if kill_after else 0):
        raise Failed(f"The runtime's process ended with status {process.returncode}.")
    return acknowledged


async def _arrivals(folder: Path) -> tuple[Counter[str], Counter[str]]:
    """From the parents' logs: how often each child's report stands there, and by which way."""
    times, ways = Counter[str](), Counter[str]()

    async def unfinished(turn: trilogue.Turn) -> None:
        await trio.sleep_forever()  # This look at the store must not finish anyone's work.

    async with _open(folder, unfinished) as runtime:
        sessions = await _sessions(runtime)
        if any(each.status != "idle" or each.error for each in sessions):
            raise Failed("A session had failed, or was still busy, when the process ended.")
        logs = {
            each.sessionId: await runtime.agent_export(sessionId=each.sessionId, format="json")
            for each in sessions
            if each.depth == 0
        }
    for child in (each for each in sessions if each.parentSessionId):
        times[child.sessionId] = 0
        for said in logs[child.parentSessionId].messages:
            count = (said.text or "").count(f"(report of {child.sessionId})")
            times[child.sessionId] += count
            ways[said.role] += count
    return times, ways


async def measure(folder: Path, children: int, runs: int) -> dict[str, Any]:
    totals, seconds = Counter[str](), []
    for run in range(runs):
        data, start = folder / str(run), time.perf_counter()
        before = await trio.to_thread.run_sync(_run, data, children, math.ceil(children / 2))
        killed = time.perf_counter()
        after = await trio.to_thread.run_sync(_run, data, children, None)
        seconds.append((killed - start, time.perf_counter() - killed))
        times, ways = await _arrivals(data)
        totals.update(
            acknowledged_before_kill=len(before),
            reports=len({message for _, message in before + after}),
            as_turns=ways["user"],
            through_waits=ways["tool"],
            lost=children - sum(count > 0 for count in times.values()),
            repeated=sum(count > 1 for count in times.values()),
        )
    first, second = map(statistics.median, zip(*seconds, strict=True))
    is_exact = totals["reports"] == children * runs and not (totals["lost"] or totals["repeated"])
    return {
        "benchmark": "children",
        "children": children,
        "runs": runs,
        **totals,
        "seconds_to_kill": first,
        "seconds_after_restart": second,
        "goal_met": is_exact,
    }


def show(summary: dict[str, Any]) -> None:
    finding = (
        "{reports:,} reports, {acknowledged_before_kill:,} acknowledged before the kill, "
        "{as_turns:,} read as turns and {through_waits:,} through waits: "
        "{lost} lost, {repeated} repeated"
    )
    print_table(
        "Children: {children:,} report to their parents across a SIGKILL".format_map(summary),
        ["seconds"],
        {
            "from launch to the kill": {"seconds": summary["seconds_to_kill"]},
            "from the restart until all are idle": {"seconds": summary["seconds_after_restart"]},
        },
        verdict(finding.format_map(summary), "each arrives exactly once", summary["goal_met"]),
    )


if __name__ == "__main__":
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    trio.run(_work, Path(sys.argv[1]), int(sys.argv[2]))
