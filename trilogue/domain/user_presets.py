"""Presets that the operator saves while Trilogue runs."""

import re
from typing import Annotated, Any

import attrs
import msgspec

from .errors import Code, TrilogueError
from .redaction import redact
from .routes import Name
from .shapes import build
from .spawn_choices import AgentChoices, browser_choice
from .views import Listing

_ID = re.compile(r"[a-z0-9][a-z0-9-]*")
_Table = Annotated[dict[str, Name], msgspec.Meta(max_length=2)]


def _preset_id(value: Name) -> str:
    if not _ID.fullmatch(value):
        raise ValueError("Expected a-z, 0-9 and hyphens, with no hyphen first")
    return value


def _browser(value: bool | str | None) -> bool | str | None:
    choice = browser_choice(value)
    return "headless" if choice else choice


def _route(value: _Table | None) -> dict[str, str] | None:
    if value is not None and value.keys() - {"baseUrl"} != {"gateway"}:
        raise ValueError("Expected 'gateway', and at most 'baseUrl' besides")
    if value and any(redact(text) != text for text in value.values()):  # A receipt keeps it.
        raise ValueError("Expected no secret in it")
    return value


def _access(value: _Table | None) -> dict[str, str] | None:
    if value and value.keys() != {"profileRef"}:
        raise ValueError("Expected only 'profileRef'")
    return value


@attrs.frozen(kw_only=True, slots=False)
class _Named:
    id: str = attrs.field(converter=_preset_id)
    """What `agent_start` takes as `presetId`."""
    label: Name


@attrs.frozen(kw_only=True, slots=False)
class UserPreset(AgentChoices, _Named):
    """An agent's settings under a name, for `agent_start`."""

    browser: bool | str | None = attrs.field(default=None, converter=_browser)
    """Either "headless" or false."""
    route: dict[str, str] | None = attrs.field(default=None, converter=_route)
    """Kept for other gateways that read the file. A preset with it cannot be started here."""
    access: dict[str, str] | None = attrs.field(default=None, converter=_access)
    """As for `route`."""
    contextProfile: Name | None = None
    """Kept for other gateways, and not used."""


@attrs.frozen(kw_only=True)
class UserPresets(Listing[UserPreset]):
    problems: list[str]
    """What is wrong with the file, or with the presets in it that are left out here."""


def read_preset(entry: dict[str, Any]) -> UserPreset:
    return build(UserPreset, entry)


def as_entry(preset: UserPreset) -> dict[str, Any]:
    entry = {key: getattr(preset, key) for key in attrs.fields_dict(UserPreset)}
    return {key: value for key, value in entry.items() if value is not None}


def check_startable(preset: UserPreset) -> None:
    """To pass over either would have another vendor answer, or another account pay."""
    if preset.route:
        advice = "put base_url in a configured preset, or the URL in the harness's own settings"
    elif preset.access:
        advice = "name credentials in the harness's configuration, or give agent_start its auth"
    else:
        return
    problem = f"The preset {preset.id!r} has a 'route' or an 'access', which cannot be followed"
    raise TrilogueError(Code.UNSUPPORTED, f"{problem}: {advice}.")
