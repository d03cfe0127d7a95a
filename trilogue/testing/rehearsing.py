"""Simulations behind plain calls, for tests. Each has a runtime of its own, in a thread."""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import trio

from trilogue.actors.runtime import Runtime
from trilogue.agents.preset import Preset
from trilogue.agents.turn import Turn
from trilogue.domain.accounts import Account
from trilogue.domain.routes import ALL, Route
from trilogue.domain.settings import World
from trilogue.domain.shapes import build
from trilogue.simulation.opening import open_runtime
from trilogue.simulation.scenarios.casting import usual_member
from trilogue.simulation.scenarios.reading import load
from trilogue.simulation.scenarios.results import Result
from trilogue.simulation.scenarios.running import run_scenarios
from trilogue.simulation.scenarios.scenario import Step
from trilogue.simulation.scenarios.scene import Scene
from trilogue.simulation.scenarios.stage import Stage, open_stage

from .memory import MemoryTransport
from .pace import Pace

Agent = Callable[[Turn], Awaitable[str | None]] | Preset
_ACCOUNT = "shop"


class Rehearsal:
    """Each step returns the agent's replies to it, and raises if the agent broke down."""

    def __init__(
        self, stage: Stage, run: Callable[[Callable[[], Awaitable[Scene]]], Scene]
    ) -> None:
        self._stage, self._run = stage, run

    @property
    def scene(self) -> Scene:
        """Everything so far: `replies`, `called`, `handed_off`, `turns` and `lines`."""
        return self._stage.whole

    def say(self, *texts: str, member: str | None = None, mention: bool = False) -> list[str]:
        return self._play({"customer": list(texts), "from": member, "mention": mention})

    def operator(self, text: str) -> list[str]:
        return self._play({"operator": text})

    def pause(self) -> list[str]:
        return self._play({"pause": True})

    def resume(self) -> list[str]:
        return self._play({"resume": True})

    def wait(self, duration: float | str) -> list[str]:
        return self._play({"wait": duration})

    def _play(self, keys: dict[str, Any]) -> list[str]:
        __tracebackhide__ = True
        scene = self._run(functools.partial(self._stage.play, build(Step, keys)))
        if scene.problems:
            raise AssertionError(" ".join(scene.problems))
        return scene.replies


@contextlib.contextmanager
def open_rehearsal(
    agent: Agent,
    *,
    route: dict[str, Any] | None = None,
    members: dict[str, str] | None = None,
    mock_clock: bool = True,
    **settings: Any,
) -> Iterator[Rehearsal]:
    """`route` has keys of `Route`, and `settings` are keywords of `open_runtime`."""
    wanted = build(Route, {"account": _ACCOUNT, "kind": "direct", **(route or {})})
    pace = Pace(mock=mock_clock)
    ready: Future[Any] = Future()
    conversation = None if wanted.target == ALL else wanted.target
    members = members or {usual_member(wanted, conversation): ""}
    start = {
        "account": wanted.account,
        "kind": wanted.kind,
        "conversation": conversation
        or (next(iter(members)) if wanted.kind == "direct" else "group"),
        "members": members,
        "message_limit": 10_000,
        "time_limit": "3650d",
    }

    async def serve() -> None:
        async with (
            _offline(agent, [wanted], mock_clock, settings) as runtime,
            open_stage(runtime, **start) as stage,
        ):
            with trio.CancelScope() as scope:
                pace.is_held = True  # Between steps the runtime is idle, and would skip far ahead.
                ready.set_result((stage, trio.lowlevel.current_trio_token(), scope))
                await trio.sleep_forever()
            pace.is_held = False

    async def step(work: Callable[[], Awaitable[Scene]]) -> Scene:
        pace.is_held = False
        try:
            return await work()
        finally:
            pace.is_held = True

    with ThreadPoolExecutor(1) as pool:
        served: Future[Any] = pool.submit(pace.run, serve)
        wait([ready, served], return_when=FIRST_COMPLETED)
        if served.done():
            served.result()
        stage, token, scope = ready.result()
        try:
            yield Rehearsal(stage, lambda work: trio.from_thread.run(step, work, trio_token=token))
        finally:
            with contextlib.suppress(trio.RunFinishedError):
                token.run_sync_soon(scope.cancel)
            served.result()


def assert_scenario(
    path: str | os.PathLike[str],
    agent: Agent | None = None,
    *,
    repeat: int = 1,
    pass_rate: float = 1.0,
    mock_clock: bool = True,
    **settings: Any,
) -> Result:
    """Raises unless it passes. Give an `agent`, or else your own `routes` among the `settings`."""
    __tracebackhide__ = True
    scenario = load(Path(path))
    wanted = scenario.route
    route = Route(
        account=wanted.account or _ACCOUNT,
        kind=wanted.kind,
        target=wanted.target or ALL,
        mention=wanted.kind == "group",
    )

    async def run() -> list[Result]:
        async with _offline(agent, [route] if agent else [], mock_clock, settings) as runtime:
            return await run_scenarios(runtime, [scenario], repeat=repeat, pass_rate=pass_rate)

    [result] = Pace(mock=mock_clock).run(run)
    if result.outcome != "passed":
        shown = next(run for run in result.runs if run.outcome == result.outcome)
        heading = ", ".join([f"{path}: {result.outcome}", *result.remarks])
        raise AssertionError("\n".join([heading, *result.faults, "", shown.transcript]))
    return result


@contextlib.asynccontextmanager
async def _offline(
    agent: Agent | None, routes: list[Route], mock_clock: bool, given: dict[str, Any]
) -> AsyncIterator[Runtime]:
    offset = time.time() - trio.current_time()
    settings = {
        "accounts": {route.account: Account("memory") for route in given.get("routes", routes)},
        "routes": routes,
        "transports": [MemoryTransport()],
        "world": World(now=lambda: offset + trio.current_time(), threads=not mock_clock),
        **given,
    }
    if agent:
        preset = agent if isinstance(agent, Preset) else Preset(agent=agent)
        settings["presets"] = {"tested": preset, **given.get("presets", {})}
        settings["default_preset"] = "tested"
    with tempfile.TemporaryDirectory(prefix="trilogue-test-") as data_dir:
        async with open_runtime(data_dir, offline=True, **settings) as runtime:
            yield runtime
