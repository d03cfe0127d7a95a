"""What operations answer with. Times are Unix seconds."""

from typing import Any, Generic, Literal, TypeVar

import attrs

from .accounts import AccountRecord, ListenerStatus
from .messages import Kind

T = TypeVar("T")


@attrs.frozen
class Listing(Generic[T]):
    items: list[T]
    next: str | None = None
    """Pass it as `cursor` to get the page of older items."""


@attrs.frozen(kw_only=True)
class AccountStatus(AccountRecord):
    listener: ListenerStatus
    oldest_waiting_age: float | None
    """Seconds for which the oldest message that is due for an agent has waited."""


@attrs.frozen(kw_only=True)
class Customer:
    conversation: str
    thread: str
    kind: Kind
    title: str
    preview: str
    last_message_at: float
    paused: bool
    paused_until: float | None
    flags: list[str]
    reasons: dict[str, str]
    """Why each flag was raised."""


@attrs.frozen(kw_only=True)
class Handling:
    paused: bool
    paused_until: float | None
    paused_by: str | None
    epoch: int
    in_flight: list[str]
    """Request ids of the replies that were already on their way. Each keeps its real outcome."""


@attrs.frozen
class LogEntry:
    position: int
    kind: Literal["user", "assistant", "tool", "summary", "end"]
    at: float
    entry: dict[str, Any]


@attrs.frozen(kw_only=True)
class SessionStatus:
    """Where a session works and whom it answers, told from its stored generation alone."""

    id: str
    generation: int
    current: bool
    workspace: str
    preset: str | None
    route_id: str
    account: str
    kind: Kind
    conversation: str
    thread: str
    title: str | None
    account_status: AccountStatus | None
    """Absent once the account is deleted."""


@attrs.frozen
class Refusal:
    code: str
    message: str


@attrs.frozen(kw_only=True)
class Receipt:
    operation_id: str
    operation: str
    actor: str
    at: float
    result: Any
    error: Refusal | None


@attrs.frozen
class Done:
    """The answer of a change that has nothing else to say."""
