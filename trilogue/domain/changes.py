"""What a write announces inside the runtime. Each is published after its commit, in order."""

from collections.abc import Mapping
from typing import Any

import attrs
import msgspec

from .accounts import Setup
from .outbox import Reply
from .scopes import Scope
from .simulations import Simulation
from .views import WorkspaceRecord

EventRef = tuple[str, int, Any, Any]
"""A feed event as stored: its type, its scope or 0, which row, and what the row may since lose."""


@attrs.define
class SetupChanged:
    account: str
    setup: Setup | None


@attrs.define
class WorkspaceChanged:
    name: str
    record: WorkspaceRecord | None


class ReplyChanged(msgspec.Struct, gc=False):
    reply: Reply


@attrs.define
class FlagRaised:
    scope: Scope
    flag: str


@attrs.define
class Untitled:
    """A conversation's first message came without its title."""

    scope: Scope


@attrs.define
class NextExpiry:
    """When the first of an account's bindings, asks, pairings and held messages runs out."""

    account: str
    due: float | None


@attrs.define
class SimulationChanged:
    simulation: Simulation


@attrs.define
class TokenRevoked:
    name: str


@attrs.define
class Published:
    """One commit's feed events, numbered from `first`."""

    first: int
    at: float
    refs: list[EventRef]


@attrs.define
class Counted:
    counts: Mapping[tuple[str, str], float]


Change = (
    SetupChanged
    | WorkspaceChanged
    | ReplyChanged
    | FlagRaised
    | Untitled
    | NextExpiry
    | SimulationChanged
    | TokenRevoked
    | Published
    | Counted
)
