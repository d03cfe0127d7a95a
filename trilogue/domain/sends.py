"""What a transport is asked to send, and the four things it can answer."""

from collections.abc import Callable

import attrs

from .files import File
from .messages import Kind


@attrs.define
class Outgoing:
    """One part of a reply. It fits the platform's length limit."""

    conversation: str
    thread: str
    text: str
    key: str
    """URL-safe, unique to this part, and the same on every attempt: the idempotency key."""
    reply_to: str | None = None
    """The platform's id of the message to quote."""
    kind: Kind = "direct"
    markdown: bool = False
    """A model wrote it, so it may be Markdown. Otherwise every character is meant as it stands."""
    files: tuple[File, ...] = ()
    """One of the albums that `group` made. `text` is then empty."""
    recipient: str | None = None
    """The counterpart's `sender_id`, in a direct chat of a connection with `recipient_error`."""
    heard_at: float | None = None
    """When a counterpart last wrote, for a connection with `reply_window`."""
    handle: str = ""
    """For `look_up`: what the attempt gave to `keep`, or in its `Unknown`."""
    keep: Callable[[str], None] = attrs.field(default=lambda handle: None, eq=False, repr=False)
    """Stores a handle at once, so that it outlives a crash. It needs the trait `early_handles`."""


@attrs.frozen
class Sent:
    message_id: str


@attrs.frozen
class Retry:
    """Provably not sent, and worth another attempt: after `delay` seconds, if the platform says."""

    reason: str
    delay: float | None = None


@attrs.frozen
class Refused:
    """Provably not sent, and another attempt would fare no better."""

    reason: str
    blocked_reason: str | None = None
    """Set if a rule of the platform's stopped it. `transmit_message` passes it on."""
    suggestion: str | None = None


@attrs.frozen
class Unknown:
    """It may have been sent."""

    reason: str
    handle: str = ""
    """Whatever the platform returned that `look_up` will need."""


# A `reason` is the transport's own wording. The platform's error text may hold secrets.
Outcome = Sent | Retry | Refused | Unknown
