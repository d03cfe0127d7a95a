"""Requests that start a free session, and keep the presets to start one from."""

from typing import Annotated

import attrs
import msgspec

from ..access import INSPECTORS
from ..free_sessions import SessionSummary
from ..operation import Calls, Operation
from ..routes import Name
from ..spawn_choices import SpawnChoices
from ..user_presets import UserPreset, UserPresets
from ..views import Deleted
from .common import Change, Text

_Value = Annotated[str, msgspec.Meta(min_length=1, max_length=32_000)]


def _variables(given: Annotated[dict[Name, _Value], msgspec.Meta(max_length=32)]) -> dict[str, str]:
    for name, value in given.items():  # Neither is quoted back: they may have been swapped.
        if not (name.isascii() and name.isidentifier() and value.isprintable()):
            raise ValueError("Expected names of environment variables, each with a line of text")
    return given


@attrs.frozen(kw_only=True)
class AgentStart(SpawnChoices, Change):
    """Start a free session. A session can give a child no more than it has itself."""

    prompt: Text | None = None
    label: Name | None = None
    auth: dict[str, str] = attrs.field(factory=dict, converter=_variables, repr=False)
    """Environment variables with the harness's credentials. For operators only."""


@attrs.frozen(kw_only=True)
class PresetSave(UserPreset, Change):
    """Save a preset for free sessions, in place of any with the same id."""


@attrs.frozen(kw_only=True)
class PresetListSaved:
    """List the saved presets, and whatever is wrong in their file."""


@attrs.frozen(kw_only=True)
class PresetDelete(Change):
    """Delete a saved preset. Sessions that were started from it go on."""

    id: Name


class SpawningOperations(Calls):
    agent_start = Operation(AgentStart, SessionSummary, sessions="delegate")
    preset_save = Operation(PresetSave, UserPreset)
    preset_list_saved = Operation(PresetListSaved, UserPresets, INSPECTORS)
    preset_delete = Operation(PresetDelete, Deleted)
