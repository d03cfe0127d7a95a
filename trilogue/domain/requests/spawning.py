"""Requests that start a free session, and keep the presets to start one from."""

import attrs

from ..free_sessions import SessionSummary
from ..operation import Calls, Operation
from ..routes import Name
from .common import Change, Text


@attrs.frozen(kw_only=True)
class AgentStart(Change):
    """Start a free session."""

    presetId: Name | None = None
    harness: Name | None = None
    prompt: Text | None = None
    label: Name | None = None
    workspace: Name = "default"
    cwd: str | None = None


class SpawningOperations(Calls):
    agent_start = Operation(AgentStart, SessionSummary, sessions="delegate")
