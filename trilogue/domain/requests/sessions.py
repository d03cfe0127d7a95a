"""Requests about free sessions."""

from typing import Annotated, Literal

import attrs
import msgspec

from ..access import EVERYONE, INSPECTORS
from ..calls import Calls, Operation
from ..free_sessions import Prompted, SessionOutput, SessionSummary, SessionToken
from ..routes import Name
from ..spawn_choices import Folder, auth_variables
from ..transcripts import Transcript
from ..views import Listing
from .common import Change, Paged, Text


@attrs.frozen(kw_only=True, slots=False)
class OneSession:
    sessionId: Name


@attrs.frozen(kw_only=True)
class AgentPrompt(OneSession, Change):
    """Prompt a session. If it is busy the prompt queues, unless it interrupts."""

    prompt: Text
    interrupt: bool | None = None


@attrs.frozen(kw_only=True)
class AgentOutput(OneSession):
    """Read what a session's agent has written."""

    after: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0
    waitMs: Annotated[int, msgspec.Meta(ge=0, le=49_000)] = 0
    """Wait this long for a busy session to finish."""


@attrs.frozen(kw_only=True)
class AgentExport(OneSession):
    """Export a session's transcript."""

    format: Literal["markdown", "json"] = "markdown"
    source: Literal["auto", "daemon", "native"] = "auto"
    """Each gives the runtime's log, which holds what a harness has reported too."""
    adapter: Name | None = None
    """Not needed, nor is `cwd`: the id alone finds a log."""
    cwd: Folder | None = None
    cursor: Name | None = None


@attrs.frozen(kw_only=True)
class AgentKill(OneSession, Change):
    """End a session, with its turn and its queued prompts. Its log stays."""


@attrs.frozen(kw_only=True)
class AgentRevive(OneSession, Change):
    """Bring back a killed session, with its log."""

    auth: dict[str, str] = attrs.field(factory=dict, converter=auth_variables, repr=False)
    """As for agent_start. A kill deletes those that the session had."""


@attrs.frozen(kw_only=True)
class SessionList(Paged):
    """List the free sessions, oldest first. A session sees itself, its parent and its children."""

    parent: Name | None = None
    alive: bool = False
    """Leave out the killed ones."""


@attrs.frozen(kw_only=True)
class SessionTokenGet(OneSession):
    """Give a session's own token, with which a program can act as that session."""


class SessionOperations(Calls):
    agent_prompt = Operation(AgentPrompt, Prompted, sessions="delegate")
    agent_output = Operation(AgentOutput, SessionOutput, INSPECTORS, sessions="work")
    agent_export = Operation(AgentExport, Transcript, EVERYONE, sessions="work")
    agent_kill = Operation(AgentKill, SessionSummary, sessions="delegate")
    agent_revive = Operation(AgentRevive, SessionSummary)
    session_list = Operation(SessionList, Listing[SessionSummary], INSPECTORS, sessions="work")
    session_token = Operation(SessionTokenGet, SessionToken)
