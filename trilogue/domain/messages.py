"""Chat messages: as a transport hands them in, and as the store keeps them."""

from collections.abc import Sequence
from typing import Literal

import attrs
import msgspec

from .shapes import storable, storable_id, storable_name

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
    mime: str = attrs.field(default="", converter=storable)
    size: int | None = None
    """In bytes, as the platform declares it."""
    digest: str = ""
    """Set by the runtime for a file that it sent itself, and so has in its store."""


@attrs.frozen
class Quote:
    """The message that another replies to. With only an id, the rest is filled in from history."""

    id: str = attrs.field(converter=storable_id)
    sender: str = attrs.field(default="", converter=storable_name)
    text: str = attrs.field(default="", converter=storable)


@attrs.define(kw_only=True, on_setattr=attrs.setters.NO_OP)
class Incoming:
    """One platform message, translated."""

    conversation: str = attrs.field(converter=storable_id)
    thread: str = attrs.field(default="", converter=storable_id)
    kind: Kind = "direct"
    title: str = attrs.field(default="", converter=storable_name)
    size: int | None = None
    """How many members the conversation has, the account included, where the platform says."""
    id: str = attrs.field(converter=storable_id)
    """Unique within the conversation, and the same on every redelivery."""
    sender_id: str = attrs.field(converter=storable_id)
    sender_name: str = attrs.field(default="", converter=storable_name)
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
    echo_key: str = attrs.field(default="", converter=storable_id)
    """The `Outgoing.key` of the send that made this message, where the platform returns it."""
    passive: bool = False
    """Store it and never answer it: it cannot be read, say, or predates our invitation."""
    in_album: bool = False
    """It is one of several sent together, so the agent waits a moment for the rest."""


@attrs.frozen(kw_only=True)
class Alert:
    """Something about a conversation that only the operator can fix. It becomes a flag."""

    conversation: str = attrs.field(converter=storable_id)
    kind: Kind = "direct"
    title: str = attrs.field(default="", converter=storable_name)
    flag: str
    detail: str


@attrs.frozen(kw_only=True)
class Report:
    """What the platform says has become of one of our sends."""

    conversation: str = attrs.field(converter=storable_id)
    message_id: str = attrs.field(converter=storable_id)
    key: str = attrs.field(default="", converter=storable_id)
    """The send's `Outgoing.key`, where the platform returns it."""
    failure: str | None = None
    """Why it was not delivered, in the transport's own wording. `None` means that it left."""


@attrs.frozen
class Move:
    """A conversation has a new id. Its route and its pause follow it."""

    old: str = attrs.field(converter=storable_id)
    new: str = attrs.field(converter=storable_id)
    if_known: bool = False
    """`old` is only an id that it may have had. Nothing moves unless a conversation has it."""


@attrs.frozen
class Page:
    """One delivery from a platform. It may span many conversations."""

    messages: Sequence[Incoming] = ()
    cursor: str | None = None
    """Where to resume once this page is on disk. `None` leaves the cursor where it is."""
    stream: str = ""
    alerts: Sequence[Alert] = ()
    reports: Sequence[Report] = ()
    moves: Sequence[Move] = ()
    addressee: str = ""
    """The identity that it is for, where one webhook serves several accounts."""

    @property
    def is_empty(self) -> bool:
        return not (self.messages or self.alerts or self.reports or self.moves)


class Sender(msgspec.Struct, frozen=True, gc=False):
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
    rehearsal: bool = False
    """It is a simulation's. This is for the host's code: no model is told."""
