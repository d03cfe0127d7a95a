"""What supervision tells its owner: crashes, escalations and the live tree."""

from typing import Literal

import attrs

from ._policy import Decision

State = Literal["running", "backoff", "quarantined", "stopping", "stopped"]


@attrs.frozen
class Crash:
    """One failure of the actor at `path`, which had been restarted `restarts` times before."""

    path: str
    error: BaseException = attrs.field(repr=lambda error: type(error).__name__)
    restarts: int
    decision: Decision


@attrs.frozen
class Node:
    """A supervisor, registry, actor or task, as it stood when the tree was asked for.

    `last_error` is only a type's name: messages may hold secrets, and exceptions pin frames.
    """

    name: str
    state: State
    restarts: int = 0
    last_error: str | None = None
    children: tuple["Node", ...] = ()


class Escalated(Exception):
    """The actor at `path` used up its restart budget. Its last error is the `__cause__`."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} failed and has no restarts left"


class UnexpectedReturn(Exception):
    """Stands as the error when a permanent actor returns."""
