"""`trilogue simulate`: choosing what to test, showing progress, and writing the reports."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import attrs
import trio

from trilogue.domain.errors import invalid
from trilogue.domain.operations import Operations
from trilogue.simulation.scenarios.junit import junit
from trilogue.simulation.scenarios.page import page
from trilogue.simulation.scenarios.reading import load, scenario_files
from trilogue.simulation.scenarios.results import Result, summary
from trilogue.simulation.scenarios.running import run_scenarios
from trilogue.simulation.scenarios.scenario import Scenario

from . import config as configs
from . import folder, remote
from .apart import open_apart
from .flags import DEFAULT_CONFIG, Target
from .terminal import print_json, progress, say

_STYLES = {"passed": "green", "failed": "bold red", "error": "bold yellow"}


@attrs.frozen
class Choices:
    repeat: int
    pass_rate: float
    jobs: int
    junit: Path | None
    html: Path | None
    verbose: bool
    as_json: bool


def run(paths: Sequence[Path], choices: Choices, target: Target, on_daemon: bool) -> int:
    """Returns the exit status."""
    _clear_reports(choices)
    scenarios = list(
        map(load, scenario_files(*paths, but=[target.config] if target.config else []))
    )
    if not (target.config or target.data_dir or target.url):
        target = Target(config=_config_for(scenarios))
    if on_daemon or target.config is None:
        tested = f"the daemon at {remote.address(target).url}, with the config that it started with"
        say((f"Testing {tested}.", "dim"), stderr=True)
        results = remote.run(target, _run_all, scenarios, choices)
    else:
        if target.data_dir or target.url:
            raise invalid("Give only one of --config, --data-dir and --url.")
        config, tested = configs.load(target.config), f"{target.config} as it is on disk"
        aside = ", not the running daemon (--daemon tests that)" * bool(
            folder.announced(config.data_dir)
        )
        say((f"Testing {tested}{aside}.", "dim"), stderr=True)
        results = trio.run(
            _run_apart, config, scenarios, choices, restrict_keyboard_interrupt_to_checkpoints=True
        )
    for path, render in ((choices.junit, junit), (choices.html, page)):
        if path:
            path.write_text(render(results, tested), "utf-8", "replace")
            say((f"Wrote {path}.", "dim"), stderr=True)
    if choices.as_json:
        print_json({"tested": tested, "scenarios": list(map(_facts, results))})
    else:
        say((summary(results), "bold"))
    return int(any(result.outcome != "passed" for result in results))


def _clear_reports(choices: Choices) -> None:
    """A bad path shows before any model is paid, and a run that breaks off leaves no stale pass."""
    for path in filter(None, (choices.junit, choices.html)):
        if path.suffix.lower() in (".toml", ".jsonl"):
            raise invalid(f"A report would overwrite {path}. Name an .xml or an .html file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")


def _config_for(scenarios: Sequence[Scenario]) -> Path:
    """The nearest one: beside the scenarios, above them within this folder, or here."""
    here, found = Path.cwd(), set()
    for beside in {scenario.path.resolve().parent for scenario in scenarios}:
        above = [each for each in beside.parents if each.is_relative_to(here)]
        candidates = (each / DEFAULT_CONFIG for each in (beside, *above, here))
        if (nearest := next(filter(Path.exists, candidates), None)) is None:
            raise invalid(f"There is no {DEFAULT_CONFIG} here or in {beside}. Give --config FILE.")
        found.add(nearest.relative_to(here) if nearest.is_relative_to(here) else nearest)
    if len(found) > 1:
        listed = " and ".join(map(str, sorted(found)))
        raise invalid(f"These scenarios belong to {listed}. Run them apart, or give --config.")
    return found.pop()


async def _run_apart(
    config: configs.Config, scenarios: Sequence[Scenario], choices: Choices
) -> list[Result]:
    async with open_apart(config) as runtime:
        return await _run_all(runtime, scenarios, choices)


async def _run_all(
    runtime: Operations, scenarios: Sequence[Scenario], choices: Choices
) -> list[Result]:
    total, done = len(scenarios) * choices.repeat, 0
    with contextlib.ExitStack() as bar:
        report = bar.enter_context(progress(f"0 of {total} runs"))

        def on_run(result: Result | None) -> None:
            nonlocal done, report
            done += 1
            if result and not choices.as_json:
                bar.close()  # Or the result would be printed into it.
                _show(result, choices.verbose)
                report = bar.enter_context(progress(""))
            report(f"{done} of {total} runs", done / total)

        return await run_scenarios(
            runtime,
            scenarios,
            repeat=choices.repeat,
            pass_rate=choices.pass_rate,
            jobs=choices.jobs,
            on_run=on_run,
        )


def _show(result: Result, verbose: bool) -> None:
    remarks = "".join(f", {remark}" for remark in result.remarks)
    outcome = f"{result.outcome:<7}", _STYLES[result.outcome]
    say(outcome, result.scenario.name, remarks, (f"  {result.scenario.path}", "dim"))
    for fault in result.faults:
        say(f"       {fault}")
    if verbose or result.outcome != "passed":
        shown = next(run for run in result.runs if run.outcome == result.outcome)
        for line in shown.lines:
            say((f"         {line.speaker}: {line.text}", "dim"))


def _facts(result: Result) -> dict[str, object]:
    return {
        "name": result.scenario.name,
        "file": str(result.scenario.path),
        "outcome": result.outcome,
        "model_judged": result.model_judged,
        "runs": [{"outcome": run.outcome, **attrs.asdict(run)} for run in result.runs],
    }
