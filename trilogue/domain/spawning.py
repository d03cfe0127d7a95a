"""What a free session is started with. It is settled at the start, and then never changes."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import attrs
import msgspec

from .errors import TrilogueError, suggest
from .roles import BUILT_IN_ROLES, SessionRole
from .shapes import build, duration
from .spawn_choices import Folder, Names, Skills, browser_choice, plain_options

T = TypeVar("T")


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
    plays_a_part: bool = False
    """It is a simulated user, and is told nothing of being a session."""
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
    started_from: str | None = None
    """The name of its preset, configured or saved."""
    may_start: tuple[str, ...] = ()
    """Other presets that the operator lets it start."""


def auth_key(session: str) -> str:
    """Where the credentials file keeps the variables that a session's harness was given."""
    return f"/sessions/{session}"


@attrs.frozen(kw_only=True)
class AdapterDefaults:
    options: dict[str, Any] = attrs.field(factory=dict, converter=plain_options)
    skills: Skills = ()


def _tables(record: type[T], tables: Mapping[str, Any]) -> dict[str, T]:
    built = {}
    for name, table in tables.items():
        if not isinstance(table, record | dict):
            raise ValueError(f"Expected a table for {name!r}")
        try:
            built[name] = build(record, table) if isinstance(table, dict) else table
        except TrilogueError as error:
            raise ValueError(f"In {name!r}: {error.message}") from None
    return built


def _adapters(tables: dict[str, Any]) -> dict[str, AdapterDefaults]:
    return _tables(AdapterDefaults, tables)


def _roles(tables: dict[str, Any]) -> dict[str, SessionRole]:
    roles = _tables(SessionRole, tables)
    known = BUILT_IN_ROLES | roles
    for name, role in roles.items():
        if name in BUILT_IN_ROLES:
            raise ValueError(f"The role {name!r} is built in: give yours another name")
        for other in role.spawnable_roles or ():
            if other not in known:
                hint = suggest(other, known)
                raise ValueError(f"The spawnable_roles of {name!r} name no role {other!r}. {hint}")
    return roles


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
    max_children: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 8
    """That one session may have alive."""
    max_depth: Annotated[int, msgspec.Meta(ge=0, le=8)] = 3
    """A session that an operator starts is at depth 0."""
    role_depth_cutoff: Annotated[int, msgspec.Meta(ge=0)] = 1
    """With no role given, a session is an executor from this depth on, and else a supervisor."""
    max_grantable_delegation: int | None = None
    """Roles of your own above this level may not delegate."""
    roles: dict[str, SessionRole] = attrs.field(factory=dict, converter=_roles)
    may_start: dict[str, Names] = attrs.field(factory=dict)
    """By preset: the other presets that its sessions may start."""
    exposed_folders: tuple[Folder, ...] = ()
    """Folders that may be a `cwd` although they hold the config or the data folder."""
    max_programs: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 8
    """Sessions that may run a harness or a browser at once. Further turns wait."""
    browser_command: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = (
        "chrome-devtools-mcp",
    )
    browser: bool | None = attrs.field(default=None, converter=browser_choice)
    options: dict[str, Any] = attrs.field(factory=dict, converter=plain_options)
    skills: Skills = ()
    adapters: dict[str, AdapterDefaults] = attrs.field(factory=dict, converter=_adapters)
    """By harness: options and skills on top of those above."""

    @property
    def all_roles(self) -> dict[str, SessionRole]:
        most = self.max_grantable_delegation
        return BUILT_IN_ROLES | {
            name: role
            if most is None or role.level <= most
            else attrs.evolve(role, delegation="deny")
            for name, role in self.roles.items()
        }
