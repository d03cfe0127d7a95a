"""What operations take. Each class's docstring describes its operation."""

from typing import Annotated

import attrs
import msgspec
from msgspec import UNSET, UnsetType

from .routes import Name, Route
from .shapes import optional_duration

Text = Annotated[str, msgspec.Meta(min_length=1, max_length=100_000)]
Search = Annotated[str, msgspec.Meta(max_length=256)]
Thread = Annotated[str, msgspec.Meta(max_length=256)]


@attrs.frozen(kw_only=True, slots=False)
class Change:
    operation_id: Name | None = None
    """Repeat a call with the same id to get its first result, and change nothing."""


@attrs.frozen(kw_only=True, slots=False)
class Paged:
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 500
    cursor: Name | None = None


@attrs.frozen(kw_only=True, slots=False)
class InScope:
    account: Name
    conversation: Name
    thread: Thread = ""

    @property
    def name(self) -> tuple[str, str, str]:
        return self.account, self.conversation, self.thread


@attrs.frozen(kw_only=True)
class AccountList:
    """List the accounts, each with its intent, authorization and listener state."""


@attrs.frozen(kw_only=True)
class AccountSet(Change):
    """Pause, resume, disconnect or reconnect an account. Its routes stay."""

    account: Name
    paused: bool | None = None
    connected: bool | None = None
    revision: int | None = None


@attrs.frozen(kw_only=True)
class AccountRefresh:
    """Check an account's credentials again, and restart its listener if that had failed."""

    account: Name


@attrs.frozen(kw_only=True)
class RouteList:
    """List the routes of one account, or of all."""

    account: Name | None = None


@attrs.frozen(kw_only=True)
class RouteCreate(Route, Change):
    """Add a route."""


@attrs.frozen(kw_only=True)
class RouteSave(Change):
    """Edit a route. What is left out stays as it is."""

    id: Name
    revision: int
    enabled: bool | UnsetType = UNSET
    preset: str | UnsetType | None = UNSET
    controller: str | UnsetType | None = UNSET
    mention: bool | UnsetType = UNSET
    every_n: int | UnsetType | None = UNSET
    interval: float | str | UnsetType | None = UNSET
    allow_from: list[str | int] | UnsetType | None = UNSET
    debounce: float | str | UnsetType | None = UNSET
    pause_on_human_reply: bool | float | str | UnsetType = UNSET


@attrs.frozen(kw_only=True)
class RouteRebind(Change):
    """Move a route from its `workspace` to another. Its conversations start new sessions."""

    id: Name
    revision: int
    workspace: Name
    to: Name


@attrs.frozen(kw_only=True)
class RouteDelete(Change):
    """Delete a route. History stays."""

    id: Name
    revision: int
    workspace: Name


@attrs.frozen(kw_only=True)
class CustomerList(Paged):
    """List an account's conversations, the most recent first."""

    account: Name
    search: Search | None = None
    """A literal part of the title, sender name, id or preview, in any letter case."""


@attrs.frozen(kw_only=True)
class HistoryList(InScope, Paged):
    """List a conversation's latest messages, in order of arrival."""

    search: Search | None = None


@attrs.frozen(kw_only=True)
class OutboxList(InScope, Paged):
    """List a conversation's latest replies, in the order written, with the state of each."""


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
class ManualSend(InScope):
    """Send the operator's own text. Repeating the call reports on it, and never sends again."""

    text: Text
    request_id: Name | None = None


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


@attrs.frozen(kw_only=True)
class ReceiptGet:
    """Find out how an earlier change ended, after a call whose answer was lost."""

    operation_id: Name
