"""What the starter of a free session may choose, and what a preset has chosen already."""

import math
from typing import Annotated, Any, Literal

import attrs
import msgspec

from .redaction import redact
from .routes import Name

POSTURES = {"read-only": 0, "plan": 0, "default": 1, "accept-edits": 2, "bypass": 3}
"""By strength. Any other posture is the id of a mode of the harness's own."""

Effort = Literal["low", "medium", "high", "xhigh", "max", "ultracode"]
Folder = Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]
Names = Annotated[tuple[Name, ...], msgspec.Meta(max_length=256)]
Skills = Names
Options = Annotated[dict[Name, Any], msgspec.Meta(max_length=64)]
Variables = Annotated[
    dict[Name, Annotated[str, msgspec.Meta(min_length=1, max_length=32_000)]],
    msgspec.Meta(max_length=32),
]

_MODE = "harnessModeId"
_BROWSERS = {
    **dict.fromkeys(("headless", "true", "on"), True),
    **dict.fromkeys(("false", "off", "none"), False),
}


def browser_choice(value: bool | str | None) -> bool | None:
    if not isinstance(value, str):
        return value
    if (choice := _BROWSERS.get(value.strip().lower())) is None:
        raise ValueError("Expected 'headless' or false")
    return choice


def posture_choice(value: Name | dict[str, Name] | None) -> str | dict[str, str] | None:
    """A harness's own mode has to be marked as such, so that a mistyped posture is an error."""
    if value is None or (value in POSTURES if isinstance(value, str) else [*value] == [_MODE]):
        return value
    raise ValueError(f"Expected {', '.join(map(repr, POSTURES))} or an object with {_MODE!r}")


def posture_name(posture: str | dict[str, str] | None) -> str | None:
    return posture[_MODE] if isinstance(posture, dict) else posture


def auth_variables(given: Variables) -> dict[str, str]:
    for name, value in given.items():  # Neither is quoted back: they may have been swapped.
        if not (name.isascii() and name.isidentifier() and value.isprintable()):
            raise ValueError("Expected names of environment variables, each with a line of text")
    return given


def plain_options(value: Options) -> dict[str, Any]:
    for key, each in value.items():
        if isinstance(each, str):
            is_plain = len(each) <= 4096
        else:
            is_plain = isinstance(each, int) or (isinstance(each, float) and math.isfinite(each))
        if not is_plain:
            raise ValueError(f"Expected a short text, a number or a boolean for {key!r}")
        if isinstance(each, str) and redact(pair := f"{key}={each}") != pair:  # They are stored.
            raise ValueError(f"Expected no secret in {key!r}: those go in a harness's variables")
    return value


@attrs.frozen(kw_only=True, slots=False)
class AgentChoices:
    """What a call and a user preset both may choose."""

    adapter: Name | None = None
    """Another name for `harness`, which it beats."""
    harness: Name | None = None
    """A configured ACP harness."""
    model: Name | None = None
    """In place of the preset's or the harness's own."""
    cwd: Folder | None = None
    """The absolute path of the folder to work in."""
    posture: str | dict[str, str] | None = attrs.field(default=None, converter=posture_choice)
    """read-only, plan, default, accept-edits or bypass."""
    effort: Effort | None = None
    skills: Skills | None = None


@attrs.frozen(kw_only=True, slots=False)
class SpawnChoices(AgentChoices):
    presetId: Name | None = None
    """A configured or saved preset. A session that names none starts one like itself."""
    browser: bool | None = attrs.field(default=None, converter=browser_choice)
    """Either "headless" or false."""
    role: Name | None = None
    """executor, supervisor, or a configured one. A child is an executor by default."""
    promptAppend: Annotated[str, msgspec.Meta(max_length=100_000)] = ""
    """Added to the system prompt."""
    workspace: Name | None = None
    options: dict[str, Any] = attrs.field(factory=dict, converter=plain_options)
    """The harness's own settings."""
    servers: Names = ()
    """Imported MCP servers that it may call."""
    mayStart: Names | None = None
    """Presets that it may start, besides its own."""
    deferredTools: bool | None = None
    trace: bool | None = None


@attrs.frozen(kw_only=True)
class Basis:
    """The layer under a call and its role: a configured preset, a user preset, or the parent."""

    name: str | None = None
    preset: str | None = None
    """The configured preset that gives the instructions, tools and limits."""
    harness: str | None = None
    model: str | None = None
    workspace: str = "default"
    cwd: str | None = None
    posture: str | None = None
    effort: str | None = None
    skills: tuple[str, ...] | None = None
    options: dict[str, Any] = attrs.field(factory=dict)
    browser: bool | None = None
    may_start: tuple[str, ...] = ()
    trace: bool | None = None
