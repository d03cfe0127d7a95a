"""What operations answer with. Times are Unix seconds."""

from typing import Any, Generic, Literal, TypeVar

import attrs

from .access import Role
from .accounts import AccountRecord, Authorization, Identity, ListenerStatus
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
    has_webhook: bool = False
    """It takes pushes at `/inbound/<name>`."""
    reply_window: float | None = None
    """Seconds after a customer's `heard_at` for which the platform takes a free-form reply."""


@attrs.frozen(kw_only=True)
class Customer:
    account: str
    conversation: str
    thread: str
    kind: Kind
    title: str
    preview: str
    unread: int
    """Counterparts' messages past the caller's own read mark."""
    last_message_at: float
    heard_at: float | None
    """When a counterpart last wrote."""
    paused: bool
    paused_until: float | None
    paused_by: str | None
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
    size: int | None
    """The chat's members, the account included, as of its last message."""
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


@attrs.frozen
class Deleted:
    deleted: bool
    """False if there was none."""


@attrs.frozen(kw_only=True)
class FileContent:
    name: str
    mime: str
    """An image's type is told from its bytes. Never trust any other enough to display it."""
    data: bytes = attrs.field(repr=False)


@attrs.frozen(kw_only=True)
class AccountSetup:
    setup_id: str
    identity: Identity
    authorization: Authorization
    expires_at: float


@attrs.frozen(kw_only=True)
class PlatformOption:
    name: str
    secret: bool
    """It goes in `secrets`, and not in `options`."""
    required: bool
    default: Any = None


@attrs.frozen
class Platform:
    name: str
    options: list[PlatformOption]
    abilities: list[str]
    """Of "webhooks", "candidates" and "login"."""


@attrs.frozen(kw_only=True)
class WorkspaceRecord:
    name: str
    folder: str | None = None
    revision: int = 1
    declared: bool = False


@attrs.frozen(kw_only=True)
class PresetSummary:
    name: str
    model: str | None
    """Absent for a function or a model of the host's own."""
    is_default: bool


@attrs.frozen
class Imported:
    total: int
    imported: int
    duplicates: int


@attrs.frozen(kw_only=True)
class Token:
    name: str
    role: Role
    account: str | None
    created_at: float


@attrs.frozen(kw_only=True)
class NewToken(Token):
    token: str | None = attrs.field(repr=False)
    """Absent when the call is a repeat: revoke the name, and make another."""


@attrs.frozen(kw_only=True)
class ActorNode:
    name: str
    state: str
    restarts: int
    last_error: str | None
    children: list["ActorNode"]
    omitted: int
    """Children left out past the first 200. Those with restarts come first."""


@attrs.frozen(kw_only=True)
class RuntimeReport:
    version: str
    started_at: float
    public_url: str | None = None
    """Where platforms reach `/inbound/<slug>`."""
    problems: list[str]
    """Why work is not progressing. It is empty when healthy."""
    tree: ActorNode


@attrs.define(kw_only=True)
class Tally:
    received: int = 0
    """Counterparts' messages."""
    sent_by_agent: int = 0
    sent_by_hand: int = 0
    """From the console and from the platform's own client."""
    answers: int = 0
    """Those of the sent messages that a counterpart was waiting for."""
    answer_seconds: float = 0.0
    """How long they waited, in all."""


@attrs.define(kw_only=True)
class TrafficBucket(Tally):
    start: float


@attrs.frozen(kw_only=True)
class Traffic:
    step: float
    buckets: list[TrafficBucket]
    """Oldest first, the empty ones included."""
