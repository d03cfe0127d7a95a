"""When an actor restarts, and how soon. Pure: no clock, no tasks."""

import enum
import math
import random
from typing import Literal

import attrs
from attrs.validators import ge, gt, in_, instance_of, lt

Decision = Literal["restart", "quarantine", "escalate", "stop"]


@attrs.frozen
class Backoff:
    """Delays that start at `first` seconds and double up to `cap`."""

    first: float = attrs.field(default=0.1, validator=ge(0))
    cap: float = attrs.field(default=30.0, validator=[ge(0), lt(math.inf)])

    def delay(self, failures: int, chance: random.Random | None = None) -> float:
        """Seconds to wait after `failures` in a row. With `chance`, from half of that to all."""
        if failures < 1:
            raise ValueError(f"failures are counted from 1, not {failures}")
        try:
            delay = min(math.ldexp(self.first, failures - 1), self.cap)
        except OverflowError:
            delay = self.cap
        return delay if chance is None else chance.uniform(delay / 2, delay)


class Restart(enum.Enum):
    """Which ends call for a restart."""

    PERMANENT = "permanent"  # a crash or a return
    TRANSIENT = "transient"  # a crash
    TEMPORARY = "temporary"  # neither


@attrs.frozen
class RestartPolicy:
    """One actor may restart `budget` times within any `window` seconds; None is no limit.

    The next failure is `exhausted`: it fails the actor's supervisor, or sets the actor aside.
    """

    restart: Restart = attrs.field(default=Restart.PERMANENT, validator=instance_of(Restart))
    budget: int | None = attrs.field(default=5)
    window: float = attrs.field(default=60.0, validator=gt(0))
    backoff: Backoff = Backoff()
    exhausted: Literal["escalate", "quarantine"] = attrs.field(
        default="escalate", validator=in_(("escalate", "quarantine"))
    )

    @budget.validator
    def _check_budget(self, _: object, budget: int | None) -> None:
        if budget is not None and budget < 0:
            raise ValueError(f"'budget' must be >= 0 or None: {budget}")


@attrs.frozen
class History:
    """What the rules remember of one actor's failures."""

    recent: tuple[float, ...] = ()  # when the budget was spent
    streak: int = 0  # failures since the last run that outlasted the window


@attrs.frozen
class Verdict:
    decision: Decision
    history: History
    delay: float = 0.0


def decide(
    policy: RestartPolicy, history: History, *, crashed: bool, started: float, now: float
) -> Verdict:
    """Judge a run that began at `started` and has just crashed or returned."""
    if policy.restart is Restart.TEMPORARY or (policy.restart is Restart.TRANSIENT and not crashed):
        return Verdict("stop", history)

    recent: tuple[float, ...] = ()
    if policy.budget is not None:
        recent = (*(then for then in history.recent if now - then <= policy.window), now)
        if len(recent) > policy.budget:
            return Verdict(policy.exhausted, history)

    # Only time spent running ends a streak. Otherwise a long backoff would reset itself.
    streak = 1 if now - started > policy.window else history.streak + 1
    return Verdict("restart", History(recent, streak), policy.backoff.delay(streak))
