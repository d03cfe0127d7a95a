"""Presets that the operator saves while Trilogue runs."""

import re
from typing import Any

import attrs

from .errors import Code, TrilogueError
from .routes import Name
from .shapes import build
from .spawn_choices import AgentChoices
from .views import Listing

_ID = re.compile(r"[a-z0-9][a-z0-9-]*")
# Other gateways' files have these. To pass over one would start the wrong agent.
_REFUSED = {
    "route": "put base_url in a configured preset, or the URL in the harness's own settings",
    "access": "name credentials in the harness's configuration, or give agent_start its auth",
    "contextProfile": "set context_window in a configured preset",
}


def _preset_id(value: Name) -> str:
    if not _ID.fullmatch(value):
        raise ValueError("Expected a-z, 0-9 and hyphens, with no hyphen first")
    return value


@attrs.frozen(kw_only=True, slots=False)
class _Named:
    id: str = attrs.field(converter=_preset_id)
    """What `agent_start` takes as `presetId`."""
    label: Name


@attrs.frozen(kw_only=True, slots=False)
class UserPreset(AgentChoices, _Named):
    """An agent's settings under a name, for `agent_start`."""


@attrs.frozen(kw_only=True)
class UserPresets(Listing[UserPreset]):
    problems: list[str]
    """What is wrong with the file, or with the presets in it that are left out here."""


def read_preset(entry: dict[str, Any]) -> UserPreset:
    for key, advice in _REFUSED.items():
        if entry.get(key):
            raise TrilogueError(Code.UNSUPPORTED, f"{key!r} is not supported: {advice}.")
    return build(UserPreset, {key: entry[key] for key in entry if key not in _REFUSED})


def as_entry(preset: UserPreset) -> dict[str, Any]:
    entry = {key: getattr(preset, key) for key in attrs.fields_dict(UserPreset)}
    if preset.browser:
        entry["browser"] = "headless"
    return {key: value for key, value in entry.items() if value is not None}
