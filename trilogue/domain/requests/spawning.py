"""Requests that start a free session, and keep the presets to start one from."""

import attrs

from ..access import INSPECTORS
from ..calls import Calls, Operation
from ..free_sessions import SessionSummary
from ..routes import Name
from ..spawn_choices import SpawnChoices, auth_variables
from ..user_presets import UserPreset, UserPresets
from ..views import Deleted
from .common import Change, Text


@attrs.frozen(kw_only=True)
class AgentStart(SpawnChoices, Change):
    """Start a free session. A session can give a child no more than it has itself."""

    prompt: Text | None = None
    label: Name | None = None
    auth: dict[str, str] = attrs.field(factory=dict, converter=auth_variables, repr=False)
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
