"""Routes, and the rules for which one decides a conversation."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import attrs
import msgspec

from .errors import Code, TrilogueError
from .messages import Kind
from .shapes import LONGEST_NAME, duration, optional_duration

ALL = "all"
MOST_IDS = 10_000
"""In one of a route's lists, which each message is checked against."""

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]


def platform_id(value: str | int) -> str:
    return str(value).strip()


def platform_ids(values: Sequence[str | int] | None) -> tuple[str, ...] | None:
    if isinstance(values, str):
        raise ValueError("Expected a list of ids, got one string")
    return None if values is None else tuple(map(platform_id, values))


def pause_length(value: bool | float | str) -> bool | float:
    """Seconds; `True` for "until resumed"; `False` for no pause."""
    if isinstance(value, bool):
        return value
    return str(value).lower().replace(" ", "-") == "until-resumed" or duration(value)


@attrs.frozen(kw_only=True)
class Route:
    """Gives an account's conversations to a workspace and a preset."""

    account: Name
    kind: Kind
    target: str = attrs.field(default=ALL, converter=platform_id)
    """One conversation id, or "all" for those that have no route of their own."""
    workspace: str = "default"
    preset: str | None = None
    """If absent, the default preset at the time of each admission."""
    controller: str | None = None
    """The host's policy that must allow each admission and each automated send."""
    enabled: bool = True
    mention: bool = False
    every_n: int | None = None
    interval: float | None = attrs.field(default=None, converter=optional_duration)
    allow_from: tuple[str, ...] | None = attrs.field(default=None, converter=platform_ids)
    debounce: float | None = attrs.field(default=None, converter=optional_duration)
    pause_on_human_reply: bool | float = attrs.field(default=False, converter=pause_length, eq=repr)
    approve: bool = False
    """Every automated reply waits for the operator to approve, edit or reject it."""
    peer_ids: tuple[str, ...] | None = attrs.field(default=None, converter=platform_ids)
    """Whom a specific direct target stands for. An id counts once it has written there."""

    def allows(self, sender_id: str) -> bool:
        return self.allow_from is None or sender_id in self.allow_from or "*" in self.allow_from


@attrs.frozen(kw_only=True)
class RouteRecord(Route):
    id: str
    revision: int = 1
    generation: int = 1
    """Rises with each edit that conversations cannot carry their session across."""
    declared: bool = False
    """It belongs to the config file or the host's settings, so operations cannot edit it."""


_GENERATION_FIELDS = ("workspace", "preset", "controller", "mention", "every_n", "interval")


def validate(route: Route, batch_size: int) -> None:
    """Raise `IM_ROUTE_INVALID` unless the route's fields make sense together."""
    if problem := _problem(route, batch_size):
        raise TrilogueError(Code.ROUTE_INVALID, problem)


def _problem(route: Route, batch_size: int) -> str | None:
    for name in ("target", "workspace", "preset", "controller"):
        if (value := getattr(route, name)) is not None and not value.strip():
            return f"A route's {name} cannot be empty."
        if len(value or "") > LONGEST_NAME:
            return f"A route's {name} can have {LONGEST_NAME} characters at most."
    for name in ("allow_from", "peer_ids"):
        ids = getattr(route, name) or ()
        if len(ids) > MOST_IDS or any(len(each) > LONGEST_NAME for each in ids):
            return f"{name} can hold {MOST_IDS:,} ids at most, of up to {LONGEST_NAME} characters."
    if route.target != ALL and route.target.lower() in (ALL, "*"):
        return f"To target every conversation write 'all', not {route.target!r}."
    if route.controller and not route.preset:
        return "A route with a controller must name its preset."
    if route.allow_from is not None and not (route.allow_from and all(route.allow_from)):
        return "allow_from cannot be empty: list the ids to answer, or leave it out."
    if route.peer_ids and (route.kind != "direct" or route.target == ALL):
        return "Only a direct route with a specific target has peer_ids."
    has_trigger = route.mention or route.every_n is not None or route.interval is not None
    if route.kind == "direct" and has_trigger:
        return "A direct route answers every message, so it takes no mention, every_n or interval."
    if route.kind == "group" and not has_trigger:
        return "A group route needs a trigger: mention, every_n or interval."
    if route.every_n is not None and not 1 <= route.every_n <= batch_size:
        return f"every_n must be from 1 to the admission batch size, {batch_size}."
    return None


def settings_of(route: Route) -> dict[str, Any]:
    return {field.name: getattr(route, field.name) for field in attrs.fields(Route)}


def revise(record: RouteRecord, changes: Mapping[str, Any]) -> RouteRecord:
    """The record after an edit. An edit that changes nothing returns the record itself."""
    edited = attrs.evolve(record, **changes)
    if edited == record:
        return record
    lasts = all(getattr(edited, name) == getattr(record, name) for name in _GENERATION_FIELDS)
    generation = record.generation if lasts else record.generation + 1
    return attrs.evolve(edited, revision=record.revision + 1, generation=generation)
