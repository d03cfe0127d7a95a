"""Requests that read a conversation or step into it."""

from typing import Annotated

import attrs
import msgspec

from ..access import EVERYONE, STAFF
from ..calls import Calls, Operation
from ..messages import Message
from ..routes import Name
from ..shapes import optional_duration
from ..views import (
    Customer,
    Done,
    FileContent,
    Handling,
    Imported,
    Listing,
    LogEntry,
    SessionStatus,
)
from .common import Change, InScope, Paged, Search, Text

MAX_IMPORT = 16 * 2**20


@attrs.frozen(kw_only=True)
class CustomerList(Paged):
    """List the conversations of one account, or of all, the most recent first."""

    account: Name | None = None
    search: Search | None = None
    """A literal part of the title, sender name, id or preview, in any letter case."""
    needs_you: bool = False
    """Only those with a flag."""


@attrs.frozen(kw_only=True)
class CustomerGet(InScope):
    """Show one conversation's row of the customer list."""


@attrs.frozen(kw_only=True)
class CustomerRead(InScope):
    """Raise the caller's own read mark. It never falls."""

    seq: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None
    """The last message read. By default, the latest."""


@attrs.frozen(kw_only=True)
class CustomerRebuild:
    """Rebuild an account's customer list from its messages."""

    account: Name


@attrs.frozen(kw_only=True)
class HistoryList(InScope, Paged):
    """List a conversation's latest messages, in order of arrival."""

    search: Search | None = None


@attrs.frozen(kw_only=True)
class MediaGet(InScope):
    """Fetch the image or file of one message."""

    seq: Annotated[int, msgspec.Meta(ge=1, le=2**53)]


@attrs.frozen(kw_only=True)
class HistoryImport(InScope, Change):
    """Add old messages, which agents can look up and never answer. One bad line refuses all."""

    lines: Annotated[str, msgspec.Meta(max_length=MAX_IMPORT)] = attrs.field(repr=False)
    """JSON Lines, a message each."""


@attrs.frozen(kw_only=True)
class HistoryExport(InScope, Paged):
    """Give a conversation's messages as JSON Lines. These pages run from the oldest on."""


@attrs.frozen(kw_only=True)
class HandlingSet(InScope, Change):
    """Pause or resume automatic handling. A pause revokes every unsent automated reply."""

    paused: bool
    duration: float | None = attrs.field(default=None, converter=optional_duration)
    """Resume by itself after this long."""


@attrs.frozen(kw_only=True)
class HandlingResolve(InScope, Change):
    """Clear a conversation's flags and resume it."""

    hand_over: bool = False
    """Have the agent answer the messages that came while it was not answering."""


@attrs.frozen(kw_only=True)
class SessionPrompt(InScope, Change):
    """Speak privately to a conversation's agent. Its answer appears in the session's log."""

    text: Text


@attrs.frozen(kw_only=True)
class GenerationList(InScope):
    """List the sessions that have answered a conversation, oldest first."""


@attrs.frozen(kw_only=True)
class SessionLog(Paged):
    """List the latest entries of a session's log: input, the agent's text, tool calls, usage."""

    session: Name


class ConversationOperations(Calls):
    customer_list = Operation(CustomerList, Listing[Customer], EVERYONE)
    customer_get = Operation(CustomerGet, Customer, EVERYONE)
    customer_read = Operation(CustomerRead, Customer, EVERYONE)
    customer_rebuild = Operation(CustomerRebuild, Done)
    history_list = Operation(HistoryList, Listing[Message], EVERYONE)
    history_import = Operation(HistoryImport, Imported)
    history_export = Operation(HistoryExport, Listing[str], EVERYONE)
    media_get = Operation(MediaGet, FileContent, EVERYONE)
    handling_set = Operation(HandlingSet, Handling, STAFF)
    handling_resolve = Operation(HandlingResolve, Handling, STAFF)
    generation_list = Operation(GenerationList, Listing[SessionStatus], EVERYONE)
    session_prompt = Operation(SessionPrompt, Done, STAFF)
    session_log = Operation(SessionLog, Listing[LogEntry], EVERYONE)
