"""Roles of free sessions: what each is told, and whom it may start."""

from collections.abc import Mapping
from typing import Literal

import attrs

from .spawn_choices import Skills, browser_choice


@attrs.frozen(kw_only=True)
class SessionRole:
    disposition: str = ""
    """Opens the session's own part of the system prompt."""
    level: int = 0
    delegation: Literal["allow", "deny"] = "deny"
    """Whether it may start, prompt and kill other sessions."""
    spawnable_roles: tuple[str, ...] | None = None
    """By default, every role of its own level or lower."""
    skills: Skills | None = None
    deferred_tools: bool | None = None
    browser: bool | None = attrs.field(default=None, converter=browser_choice)


BUILT_IN_ROLES = {
    "executor": SessionRole(
        disposition="You are an executor. Do the task that you are given yourself, and report "
        "the result or whatever blocks you.",
        deferred_tools=True,
    ),
    "supervisor": SessionRole(
        disposition="You are a supervisor. You may hand parts of your task to sessions that you "
        "start. Check what they report before you rely on it.",
        level=100,
        delegation="allow",
    ),
}


def spawnable(name: str, roles: Mapping[str, SessionRole]) -> tuple[str, ...]:
    """The roles that a session may give. One whose own role is no longer defined has none."""
    role = roles.get(name)
    if role is None or role.delegation == "deny":
        return ()
    if role.spawnable_roles is not None:
        return role.spawnable_roles
    return tuple(other for other in roles if roles[other].level <= role.level)
