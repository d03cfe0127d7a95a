"""A scenario, table by table. docs/scenarios.md describes each key."""

import re
from pathlib import Path
from typing import Annotated, Any

import attrs
import msgspec

from trilogue.domain.messages import Kind
from trilogue.domain.requests.common import OptionalText, Text
from trilogue.domain.routes import Name, platform_id
from trilogue.domain.shapes import duration, optional_duration

MOST_STEPS = 200
MOST_MEMBERS = 100

Count = Annotated[int, msgspec.Meta(ge=0)]
Phrases = Text | int | Annotated[list[Text | int], msgspec.Meta(min_length=1, max_length=100)]


def _phrases(value: Phrases | None) -> tuple[str, ...]:
    found = () if value is None else tuple(map(str, value if isinstance(value, list) else [value]))
    if not all(map(str.strip, found)):
        raise ValueError("Expected some text, and not a blank")
    return found


def _patterns(value: Phrases | None) -> tuple[str, ...]:
    for pattern in (found := _phrases(value)):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"Not a regular expression ({error})") from None
    return found


def optional_id(value: Name | int | None) -> str | None:
    return None if value is None else platform_id(value)


def _some(converter: Any = _phrases) -> Any:
    return attrs.field(default=None, converter=converter)


@attrs.frozen(kw_only=True)
class Expect:
    says: tuple[str, ...] = _some()
    says_one_of: tuple[str, ...] = _some()
    never_says: tuple[str, ...] = _some()
    matches: tuple[str, ...] = _some(_patterns)
    calls: tuple[str, ...] = _some()
    never_calls: tuple[str, ...] = _some()
    handoff: bool | None = None
    silent: bool | None = None
    turns: Count | None = None
    max_turns: Count | None = None
    judge: tuple[str, ...] = _some()

    @property
    def allows_no_turn(self) -> bool:
        return bool(self.silent) or 0 in (self.turns, self.max_turns)


NOTHING = Expect()


@attrs.frozen(kw_only=True)
class Step:
    customer: tuple[str, ...] = _some()
    from_: str | None = _some(optional_id)
    mention: bool = False
    operator: tuple[str, ...] = _some()
    pause: bool = False
    resume: bool = False
    wait: float | None = attrs.field(default=None, converter=optional_duration)
    expect: Expect = NOTHING

    def __attrs_post_init__(self) -> None:
        if sum(map(bool, (self.customer, self.operator, self.pause, self.resume, self.wait))) != 1:
            raise ValueError(
                "A step does one thing: 'customer', 'operator', 'pause = true', 'resume = true' or "
                "'wait'. Put each under a [[steps]] of its own"
            )
        if (self.from_ or self.mention) and not self.customer:
            raise ValueError("Only a customer's step has 'from' or 'mention'")


@attrs.frozen(kw_only=True)
class Earlier:
    """One message of the history."""

    customer: Text | None = None
    from_: str | None = _some(optional_id)
    agent: Text | None = None
    operator: Text | None = None

    def __attrs_post_init__(self) -> None:
        if sum(map(bool, (self.customer, self.agent, self.operator))) != 1:
            raise ValueError("It needs exactly one of 'customer', 'agent' and 'operator'")


@attrs.frozen(kw_only=True)
class WantedRoute:
    account: Name | None = None
    kind: Kind = "direct"
    target: str | None = _some(optional_id)


@attrs.frozen(kw_only=True)
class Customer:
    """The person that a model plays."""

    persona: OptionalText = ""
    goal: Text
    preset: Name = "customer"
    max_messages: Annotated[int, msgspec.Meta(ge=1, le=MOST_STEPS)] = 8


@attrs.frozen(kw_only=True, slots=False)
class Settings:
    """The plain keys at the top of the file."""

    name: Name | None = None
    conversation: str | None = _some(optional_id)
    timeout: float = attrs.field(default=300.0, converter=duration)
    judge_preset: Name = "judge"


@attrs.frozen(kw_only=True)
class Scenario:
    path: Path
    settings: Settings
    route: WantedRoute
    members: dict[str, str]
    history: tuple[Earlier, ...]
    history_file: Path | None
    history_lines: str | None = attrs.field(repr=False)
    """The text of that file."""
    steps: tuple[Step, ...]
    customer: Customer | None
    expect: Expect

    @property
    def name(self) -> str:
        return self.settings.name or self.path.stem

    @property
    def expectations(self) -> list[Expect]:
        return [*(step.expect for step in self.steps), self.expect]

    @property
    def time_limit(self) -> float:
        return self.settings.timeout + sum(step.wait or 0 for step in self.steps)
