"""Running scenarios, side by side, on a runtime in this process or on a daemon."""

import time
from collections.abc import Callable, Sequence

import trio

from trilogue.domain.errors import TrilogueError
from trilogue.domain.operations import Operations
from trilogue.domain.simulations import BY_LIMIT
from trilogue.domain.verdicts import Spoken

from .casting import Cast, cast_all
from .checks import check
from .results import Check, Result, Run
from .scenario import Expect, Scenario, Step
from .scene import Scene, note
from .stage import Stage, open_stage

_UNASKED = (
    "The agent never had a turn, so nothing was tested. If the route is meant to pass this over, "
    "expect silent = true."
)


async def run_scenarios(
    runtime: Operations,
    scenarios: Sequence[Scenario],
    *,
    repeat: int = 1,
    pass_rate: float = 1.0,
    jobs: int = 4,
    on_run: Callable[[Result | None], None] = lambda _: None,
) -> list[Result]:
    """`on_run` is called as each run ends: with the result, if that was a scenario's last."""
    casts = await cast_all(runtime, scenarios)
    runs: list[list[Run]] = [[] for _ in casts]
    queue = (number for number in range(len(casts)) for _ in range(repeat))

    def result(number: int) -> Result:
        return Result(scenarios[number], tuple(runs[number]), pass_rate)

    async def work() -> None:
        for number in queue:
            runs[number].append(await _Performance(runtime, casts[number]).run())
            on_run(result(number) if len(runs[number]) == repeat else None)

    async with trio.open_nursery() as nursery:
        for _ in range(jobs):
            nursery.start_soon(work)
    return list(map(result, range(len(casts))))


class _Performance:
    def __init__(self, runtime: Operations, cast: Cast) -> None:
        self._runtime, self._cast, self._scenario = runtime, cast, cast.scenario
        self._scenes: list[tuple[str, Expect, Scene, Scene]] = []
        """Each place that was reached, with its own scene and all up to its end."""
        self._problems: list[str] = []

    async def run(self) -> Run:
        started, stage = trio.current_time(), None
        checks: list[Check] = []
        try:
            arguments = self._cast.start_arguments(time.time())
            async with open_stage(self._runtime, **arguments) as stage:
                await self._perform(stage)
            for place, expect, scene, so_far in self._scenes:
                checks += check(place, expect, scene)
                checks += [await self._judge(place, claim, so_far) for claim in expect.judge]
        except TrilogueError as error:
            self._problems.append(error.message)
        whole = stage.whole if stage else Scene()
        return Run(
            lines=whole.lines,
            checks=tuple(checks),
            problems=tuple(dict.fromkeys([*whole.problems, *self._problems])),
            seconds=trio.current_time() - started,
        )

    async def _perform(self, stage: Stage) -> None:
        scenario = self._scenario
        with trio.move_on_after(scenario.time_limit) as deadline:
            for number, step in enumerate(scenario.steps, 1):
                scene = await stage.play(step)
                if scene.problems:
                    return
                if _is_vacuous(step, scene):
                    self._problems.append(f"Step {number}: {_UNASKED}")
                self._scenes.append((f"step {number}", step.expect, scene, stage.whole))
            if scenario.customer:
                await stage.settle()
        await stage.look()
        if deadline.cancelled_caught:
            self._problems.append(f"It was not over within its timeout, {scenario.time_limit:g} s.")
        await self._note_ending(stage)
        if self._problems or stage.whole.problems:
            return
        if not (stage.whole.turns or any(each.allows_no_turn for each in scenario.expectations)):
            self._problems.append(_UNASKED)
        self._scenes.append(("overall", scenario.expect, stage.whole, stage.whole))

    async def _note_ending(self, stage: Stage) -> None:
        record = await self._runtime.simulation_get(id=stage.record.id)
        if record.state != "running":
            if record.user and record.stopped_by in (BY_LIMIT, record.user.session):
                who = "A limit" if record.stopped_by == BY_LIMIT else "The customer"
                stage.whole += note(f"{who} ended the chat. {record.reason or ''}".rstrip())
            else:
                self._problems.append(f"The rehearsal was stopped by {record.stopped_by}.")
        if record.user:
            output = await self._runtime.agent_output(sessionId=record.user.session)
            if output.error:
                self._problems.append(f"The customer's model failed. {output.error}")
            elif not any(line.role == "customer" for line in stage.whole.lines):
                advice = 'If it cannot call tools, give its preset reply = "final-text".'
                self._problems.append(f"The customer's model said nothing. {advice}")

    async def _judge(self, place: str, claim: str, scene: Scene) -> Check:
        verdict = await self._runtime.simulation_judge(
            preset=self._scenario.settings.judge_preset,
            claim=claim,
            transcript=[Spoken(line.speaker, line.text) for line in scene.lines],
        )
        return Check(place, f'"{claim}"', verdict.outcome, verdict.reason, model_judged=True)


def _is_vacuous(step: Step, scene: Scene) -> bool:
    """Whatever is forbidden, an agent that was never given the message does not do it."""
    forbids = step.expect.never_says or step.expect.never_calls
    return bool(step.customer and forbids and not (scene.turns or step.expect.allows_no_turn))
