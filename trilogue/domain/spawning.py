"""What a free session is started with. It is settled at the start, and then never changes."""

from typing import Any, Literal

import attrs

from .shapes import duration


def duration_or_off(value: bool | float | str | None) -> float | None:
    if isinstance(value, bool):
        return 20.0 if value else None
    return None if value is None else duration(value)


@attrs.frozen(kw_only=True)
class Spawn:
    preset: str | None = None
    """The configured preset that gives its agent, instructions, tools and limits."""
    harness: str | None = None
    """In place of the preset's agent."""
    model: str | None = None
    """In place of the preset's or the harness's own."""
    workspace: str = "default"
    cwd: str | None = None
    """Where a harness runs, and the one folder whose files the session may attach."""
    role: str = "supervisor"
    delegates: bool = True
    instructions: str = ""
    """Its role's disposition, and whatever its starter added."""
    posture: str | None = None
    effort: str | None = None
    skills: tuple[str, ...] | None = None
    options: dict[str, Any] = attrs.field(factory=dict)
    servers: tuple[str, ...] = ()
    """Imported servers, all of whose tools it may call."""
    browser: bool = False
    deferred: bool | None = None
    """Its own choice on deferred tools, which beats the mount's."""
    deferred_by_role: bool | None = None
    trace: bool | None = None


@attrs.frozen(kw_only=True)
class SessionSettings:
    """How free sessions are started, and how they may talk to each other."""

    interrupt: bool = False
    """Whether a prompt to a busy session cancels its turn, if the caller does not say."""
    allow_siblings: bool = False
    agent_interrupt: Literal["steer", "allow"] = "steer"
    """What a session's `interrupt` does to another session."""
    wake_after: float | None = attrs.field(default=20.0, converter=duration_or_off)
    """How long an idle harness gets to notice that its background task has ended."""
    deferred_tools: bool | tuple[str, ...] = False
    """Leave most tools out of MCP's list: all but the usual few, or all but those named."""
