"""Free sessions: agents that answer prompts, and no one conversation.

Each is a scope of one internal account, so it runs on the actors that conversations run on. Its
prompts are that scope's input, and raising the scope's epoch cancels its turn.
"""

from typing import Literal

import attrs

from .spawning import Spawn

SESSIONS = "/sessions"
"""The internal account. A session's id is its `conversation` there."""

MOST_QUEUED = 1000

Urgency = Literal["next-turn", "steer", "interrupt"]


@attrs.frozen(kw_only=True)
class FreeSession:
    id: str
    scope: int
    parent: str | None
    depth: int
    label: str
    spawn: Spawn
    started_at: float
    ended_at: float | None = None
    """Set while it is killed."""


@attrs.frozen
class Author:
    """Who gives a session input, and within what bounds. By default, a person."""

    session: str | None = None
    may_interrupt: bool = True
    turn_cap: int = 0
    """In how many of its turns an hour a session may give work to others, or answer a chat."""


@attrs.frozen(kw_only=True)
class SessionSummary:
    sessionId: str
    label: str
    status: Literal["idle", "busy", "killed"]
    parentSessionId: str | None
    depth: int
    role: str
    preset: str | None
    harness: str | None
    model: str | None
    workspace: str
    cwd: str | None
    queued: int
    """Prompts and messages that wait for a turn."""
    error: str | None
    """Why its latest turn failed, if it did."""
    started_at: float
    ended_at: float | None


@attrs.frozen(kw_only=True)
class Prompted:
    sessionId: str
    delivery: Literal["started", "queued", "steered", "interrupted"]
    note: str | None = None


@attrs.frozen(kw_only=True)
class SessionOutput:
    sessionId: str
    status: Literal["idle", "busy", "killed"]
    output: str
    """What the agent wrote, oldest first."""
    error: str | None
    position: int
    """Pass it as `after` to get only what follows."""


@attrs.frozen
class SessionToken:
    token: str = attrs.field(repr=False)
