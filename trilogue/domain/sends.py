"""What a transport is asked to send, and the four things it can answer."""

import attrs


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


@attrs.frozen
class Unknown:
    """It may have been sent."""

    reason: str


# A `reason` is the transport's own wording. The platform's error text may hold secrets.
Outcome = Sent | Retry | Refused | Unknown
