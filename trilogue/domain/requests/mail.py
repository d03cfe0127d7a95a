"""Requests about messages between sessions."""

from typing import Annotated, Any, Literal

import attrs
import msgspec

from ..calls import Calls, Operation
from ..mail import Acked, Filter, Inbox, Kind, Level, Sent, SentToParent
from ..routes import Name
from .common import Change, OptionalText

Names = Annotated[list[Name], msgspec.Meta(max_length=1000)]


@attrs.frozen(kw_only=True, slots=False)
class Sending(Change):
    kind: Kind = "report"
    urgency: Level | None = None
    """By default steer for a question or blocker, else next-turn. fyi starts no turn."""
    from_: Any = None
    """Refused if given: the runtime names the sender."""


@attrs.frozen(kw_only=True)
class MessageSend(Sending):
    """Send a message to your parent session or to a child."""

    to: Name
    """A session id, or "parent"."""
    text: OptionalText
    data: Any = None
    replyTo: Name | None = None
    correlationId: Name | None = None


@attrs.frozen(kw_only=True)
class MessageReply(Sending):
    """Answer a message that another session sent you."""

    replyTo: Name
    text: OptionalText
    data: Any = None


@attrs.frozen(kw_only=True)
class MessageParent(Sending):
    """Report to the session that started you."""

    message: OptionalText
    interrupt: bool = False
    replyTo: Name | None = None


@attrs.frozen(kw_only=True, slots=False)
class Filtered:
    from_: Names | Literal["children"] | None = None
    kind: list[Kind] | None = None
    correlationId: Name | None = None

    @property
    def filter(self) -> Filter:
        return Filter(self.from_, self.kind, self.correlationId)


@attrs.frozen(kw_only=True)
class InboxList(Filtered):
    """List your newest unacknowledged messages, oldest first."""

    limit: Annotated[int, msgspec.Meta(ge=1, le=200)] = 50
    acked: bool = False
    """Include the acknowledged ones."""


@attrs.frozen(kw_only=True)
class InboxWait(Filtered):
    """Wait for messages that you have not had yet. Those returned start no turn."""

    timeoutMs: Annotated[int, msgspec.Meta(ge=1000, le=49_000)] = 25_000
    ack: bool = True


@attrs.frozen(kw_only=True)
class InboxAck(Change):
    """Clear messages from your inbox, with any turns that they have queued."""

    ids: Names | Literal["all"]


class MailOperations(Calls):
    message_send = Operation(MessageSend, Sent, sessions="work")
    message_reply = Operation(MessageReply, Sent, sessions="work")
    message_parent = Operation(MessageParent, SentToParent, sessions="work")
    inbox_list = Operation(InboxList, Inbox, sessions="work")
    inbox_wait = Operation(InboxWait, Inbox, sessions="work")
    inbox_ack = Operation(InboxAck, Acked, sessions="work")
