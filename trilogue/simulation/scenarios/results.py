"""What came of checks, of one run, and of all the runs of a scenario."""

from collections.abc import Iterable
from typing import Literal

import attrs

from .scenario import Scenario
from .scene import Line

Outcome = Literal["passed", "failed", "error"]
"""An "error" is a run that could not be judged, or whose agent broke down."""


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    found = set(outcomes)
    return "error" if "error" in found else "failed" if "failed" in found else "passed"


@attrs.frozen
class Check:
    place: str
    claim: str
    outcome: Outcome
    detail: str = ""
    """What was seen instead, or a judge's reason."""
    model_judged: bool = False

    def __str__(self) -> str:
        mark = " (model-judged)" if self.model_judged else ""
        return f"{self.place}: expected {self.claim}{mark}. {self.detail}".rstrip()


@attrs.frozen(kw_only=True)
class Run:
    lines: tuple[Line, ...]
    checks: tuple[Check, ...]
    problems: tuple[str, ...]
    seconds: float

    @property
    def outcome(self) -> Outcome:
        return "error" if self.problems else worst(check.outcome for check in self.checks)

    @property
    def faults(self) -> list[str]:
        return [*self.problems, *(str(check) for check in self.checks if check.outcome != "passed")]

    @property
    def transcript(self) -> str:
        """Further lines of a message are indented, so that none can pass for another speaker's."""
        said = (f"{line.speaker}: {line.text}" for line in self.lines)
        return "\n".join("\n    ".join(each.splitlines()) for each in said)


@attrs.frozen
class Result:
    scenario: Scenario
    runs: tuple[Run, ...]
    pass_rate: float = 1.0
    """The share of runs that must pass. No rate excuses an error."""

    @property
    def passes(self) -> int:
        return sum(run.outcome == "passed" for run in self.runs)

    @property
    def outcome(self) -> Outcome:
        outcome = worst(run.outcome for run in self.runs)
        is_enough = self.passes and self.passes / len(self.runs) >= self.pass_rate
        return "passed" if outcome == "failed" and is_enough else outcome

    @property
    def model_judged(self) -> bool:
        return any(expect.judge for expect in self.scenario.expectations)

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(fault for run in self.runs for fault in run.faults))

    @property
    def remarks(self) -> list[str]:
        """What must be said wherever its outcome is."""
        rate = f"{self.passes} of {len(self.runs)} runs passed ({self.passes / len(self.runs):.0%})"
        return [rate] * (len(self.runs) > 1) + ["model-judged"] * self.model_judged


def summary(results: Iterable[Result]) -> str:
    listed = list(results)
    outcomes = [result.outcome for result in listed]
    words: dict[Outcome, str] = {"passed": "passed", "failed": "failed", "error": "in error"}
    counts = [f"{outcomes.count(key)} {word}" for key, word in words.items() if key in outcomes]
    judged = sum(result.model_judged for result in listed)
    return ", ".join(counts) + (f" ({judged} model-judged)" if judged else "")
