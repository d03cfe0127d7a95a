"""Chat messages: as a transport hands them in, and as the store keeps them."""

from collections.abc import Sequence
from typing import Literal

import attrs

from .shapes import storable

_LATEST = 2.0**37

Kind = Literal["direct", "group"]
Format = Literal["text", "markdown", "image", "file", "unsupported"]
SenderKind = Literal["external", "ai", "human-console", "human-native", "unknown"]

Origin = Literal[
    "person",  # Nothing special is known. The sender's id may still turn out to be our own.
    "bot",  # Someone else's automation.
    "native",  # The platform says the account's owner typed it in the platform's own client.
    "echo",  # The platform says it was sent through the API.
    "unknown",  # The platform gave a kind of sender that the transport does not know.
]

Stage = Literal[
    "waiting",  # Not yet given to an agent.
    "submitted",  # In one session's log.
    "aside",  # Said while the agent was not answering. It becomes context for the next batch.
    "unattributed",  # From our own actor during a send: its echo, or the operator.
    "kept",  # History only.
    "barred",  # History that no agent may read.
    "imported",  # History from a file. Agents can look it up, and are never given it.
]


def _timestamp(seconds: float) -> float:
    """A time that can be stored. One that makes no sense counts as late, so that it is answered."""
    return float(seconds) if -_LATEST < seconds < _LATEST else _LATEST


@attrs.frozen
class Media:
    """What stands in for content that is not text. It holds no credential and no signed URL."""

    type: str = attrs.field(converter=storable)
    """The platform's own name for this kind of content."""
    name: str = attrs.field(default="", converter=storable)
    reference: str = attrs.field(default="", converter=storable)
    """What the transport needs in order to fetch it."""


@attrs.frozen
class Quote:
    """The message that another replies to. With only an id, the rest is filled in from history."""

    id: str = attrs.field(converter=storable)
    sender: str = attrs.field(default="", converter=storable)
    text: str = attrs.field(default="", converter=storable)


@attrs.define(kw_only=True, on_setattr=attrs.setters.NO_OP)
class Incoming:
    """One platform message, translated."""

    conversation: str = attrs.field(converter=storable)
    thread: str = attrs.field(default="", converter=storable)
    kind: Kind = "direct"
    title: str = attrs.field(default="", converter=storable)
    size: int | None = None
    """How many members the conversation has, the account included, where the platform says."""
    id: str = attrs.field(converter=storable)
    """Unique within the conversation, and the same on every redelivery."""
    sender_id: str = attrs.field(converter=storable)
    sender_name: str = attrs.field(default="", converter=storable)
    origin: Origin = "person"
    occurred_at: float = attrs.field(converter=_timestamp)
    """Unix seconds, by the platform's clock."""
    text: str = attrs.field(default="", converter=storable)
    """For an image or a file, its caption."""
    format: Format = "text"
    media: Media | None = None
    quote: Quote | None = None
    mentioned: bool = False
    """Set from the platform's explicit metadata only."""
    echo_key: str = ""
    """The `Outgoing.key` of the send that made this message, where the platform returns it."""
    passive: bool = False
    """Store it and never answer it: it cannot be read, say, or predates our invitation."""


@attrs.frozen(kw_only=True)
class Alert:
    """Something about a conversation that only the operator can fix. It becomes a flag."""

    conversation: str = attrs.field(converter=storable)
    kind: Kind = "direct"
    title: str = attrs.field(default="", converter=storable)
    flag: str
    detail: str


@attrs.frozen
class Page:
    """One delivery from a platform. It may span many conversations."""

    messages: Sequence[Incoming] = ()
    cursor: str | None = None
    """Where to resume once this page is on disk. `None` leaves the cursor where it is."""
    stream: str = ""
    alerts: Sequence[Alert] = ()


@attrs.frozen
class Sender:
    kind: SenderKind
    id: str = ""
    name: str = ""

    @property
    def is_operator(self) -> bool:
        return self.kind in ("human-console", "human-native")


@attrs.define
class Message:
    """A stored message. `seq` numbers a scope's messages in order of arrival, from 1."""

    seq: int
    id: str
    sender: Sender
    text: str
    occurred_at: float
    received_at: float
    stage: Stage
    mentioned: bool = False
    format: Format = "text"
    media: Media | None = None
    quote: Quote | None = None


@attrs.frozen
class Chat:
    """Names one scope, for agents, tools and policies."""

    platform: str
    account: str
    kind: Kind
    conversation: str
    thread: str = ""
