"""The change feed's frames: one snapshot, then events in order. `type` tells them apart."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import attrs

from .accounts import AccountRecord, ListenerStatus
from .errors import Code, TrilogueError
from .messages import Message
from .outbox import Delivery
from .routes import Name, RouteRecord
from .views import AccountStatus, Customer, LogEntry, WorkspaceRecord

EventType = Literal["message", "reply", "log", "customer", "account", "workspaces", "listener"]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)

TOKEN_REVOKED = "Its token was revoked."


@attrs.frozen(kw_only=True)
class Subscription:
    """What to follow. A filter on a conversation leaves out events about whole accounts."""

    account: Name | None = None
    conversation: Name | None = None
    """With all its threads. It needs `account`."""
    types: tuple[EventType, ...] | None = None
    after: int | None = None
    """The `position` of the last frame handled. Without it the stream starts with a snapshot."""


@attrs.frozen(kw_only=True)
class Snapshot:
    """How things stand. Whatever the subscriber had before is void."""

    type: Literal["snapshot"] = "snapshot"
    position: int
    reason: Literal["new", "expired"]
    """With "expired", the events after the position asked for are no longer kept."""
    accounts: list[AccountStatus]
    customers: dict[str, list[Customer]]
    """Each account's 50 most recent conversations, of those that the filter lets through."""


@attrs.frozen(kw_only=True)
class Resumed:
    """Stands in for the snapshot when nothing was missed: the events after `position` follow."""

    type: Literal["resumed"] = "resumed"
    position: int
    accounts: list[AccountStatus]
    """As they are now, since listener events are not kept."""


@attrs.frozen(kw_only=True)
class _InConversation:
    position: int
    at: float
    account: str
    conversation: str
    thread: str


@attrs.frozen(kw_only=True)
class MessageEvent(_InConversation):
    """A message was stored, ours or theirs. It comes again if its sender is decided later."""

    type: Literal["message"] = "message"
    message: Message


@attrs.frozen(kw_only=True)
class ReplyEvent(_InConversation):
    """A reply was written, or changed its state."""

    type: Literal["reply"] = "reply"
    reply: Delivery


@attrs.frozen(kw_only=True)
class LogEvent(_InConversation):
    """The agent's log grew."""

    type: Literal["log"] = "log"
    session: str
    entries: list[LogEntry]


@attrs.frozen(kw_only=True)
class CustomerEvent(_InConversation):
    """A conversation was paused, resumed, flagged, resolved, read or imported into."""

    type: Literal["customer"] = "customer"
    customer: Customer
    """As it stands on delivery. `unread` is the subscriber's own."""
    raised: str | None
    """The flag whose raising this event tells of, if any."""


@attrs.frozen(kw_only=True)
class AccountEvent:
    """An account, or one of its routes, owners or bindings, changed."""

    type: Literal["account"] = "account"
    position: int
    at: float
    account: str
    record: AccountRecord | None
    """As it stands on delivery. Absent once it is deleted."""
    routes: list[RouteRecord]
    """Empty for staff."""


@attrs.frozen(kw_only=True)
class WorkspacesEvent:
    type: Literal["workspaces"] = "workspaces"
    position: int
    at: float
    workspaces: list[WorkspaceRecord]


@attrs.frozen(kw_only=True)
class ListenerEvent:
    """A listener changed its state. It is not stored: `position` is the last stored event's."""

    type: Literal["listener"] = "listener"
    position: int
    at: float
    account: str
    listener: ListenerStatus


Event = (
    MessageEvent
    | ReplyEvent
    | LogEvent
    | CustomerEvent
    | AccountEvent
    | WorkspacesEvent
    | ListenerEvent
)
Frame = Snapshot | Resumed | Event

FRAMES: Mapping[str, type[Any]] = {
    attrs.fields(frame).type.default: frame for frame in Frame.__args__
}


class SubscriberDropped(TrilogueError):
    """The stream has ended early. Subscribe again with `after`, and nothing is missed."""

    def __init__(self, reason: str) -> None:
        super().__init__(Code.SUBSCRIBER_DROPPED, reason)
        self.revoked = reason == TOKEN_REVOKED
