"""The entries of a session's log. The first three kinds are also what a model reads and writes.

Live sessions hold these by the thousand and they form no cycles, so the collector is spared them.
"""

from typing import Any, Literal

import attrs
import msgspec

from .messages import Sender
from .shapes import storable

Trigger = Literal["direct", "mention", "every-n", "fixed-interval", "operator", "carried-over"]

Relation = Literal["child", "parent", "sibling", "human", "system"]

Result = Literal[
    "answered",
    "silent",
    "handed-off",
    "paused",
    "undelivered",
    "unanswered",
    "failed",
    "interrupted",
]


class Batch(msgspec.Struct, gc=False):
    """Traces one piece of chat input to its rows, and to the configuration that admitted it."""

    rows: tuple[int, ...]
    senders: tuple[Sender, ...]
    """The counterparts that it speaks for."""
    triggers: tuple[Trigger, ...]
    route_revision: int
    account_revision: int
    owes_reply: bool
    """A direct message or a mention stands in it, with no operator's line after."""
    ends_with_operator: bool
    context_rows: tuple[int, ...] = ()
    """Messages shown ahead of it, which the session had missed."""


@attrs.frozen
class Relay:
    """The stored message that a binding, a quote or a watcher brought from another scope."""

    scope: int
    seq: int
    epoch: int | None = None
    """That scope's, when the message was passed on."""


@attrs.frozen(kw_only=True)
class Attested:
    """Who a session message is from. The runtime says so, and no caller can."""

    relation: Relation
    kind: str
    """A message's kind, or "prompt" for a parent's prompt."""
    messageId: str
    sessionId: str | None = None
    label: str | None = None


class UserMessage(msgspec.Struct, gc=False):
    text: str
    source: Literal["chat", "operator", "runtime", "contact", "session"] = "chat"
    """A "contact" is bound to the session, and lacks the operator's authority."""
    id: str = ""
    batch: Batch | None = None
    relay: Relay | None = None
    sender: Attested | None = None
    preface: int = 0
    """How many characters at the start of `text` the runtime put there."""

    @property
    def message_id(self) -> str | None:
        """Set if this is a session message."""
        return self.sender.messageId if self.sender and self.sender.kind != "prompt" else None


class ToolCall(msgspec.Struct, gc=False):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed."""

    def __post_init__(self) -> None:
        self.id, self.name = storable(self.id), storable(self.name)
        self.arguments = storable(self.arguments)


@attrs.frozen
class Usage:
    input_tokens: int = 0
    """Including the cached ones."""
    output_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


class AssistantMessage(msgspec.Struct, gc=False):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    provider_data: dict[str, Any] | None = None
    """JSON that the model's server wants back with this message, such as signed reasoning."""

    def __post_init__(self) -> None:
        self.text = storable(self.text)


class ToolResult(msgspec.Struct, gc=False):
    call_id: str
    text: str
    failed: bool = False
    result: Result | None = None
    """What the call settled about the reply that the turn owed."""
    ends_turn: bool = False

    def __post_init__(self) -> None:
        self.text = storable(self.text)


@attrs.frozen
class Summary:
    """Stands in for all earlier entries but those at the `kept` positions."""

    text: str
    kept: tuple[int, ...]
    usage: Usage | None = None


class TurnEnd(msgspec.Struct, gc=False):
    result: Result
    detail: str = ""
    usage: Usage | None = None

    def __post_init__(self) -> None:
        self.detail = storable(self.detail)


ModelMessage = UserMessage | AssistantMessage | ToolResult
Entry = ModelMessage | Summary | TurnEnd
