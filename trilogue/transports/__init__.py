"""Platforms. These names are all that a transport of your own needs."""

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.messages import Alert, Incoming, Media, Page, Quote
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry, Sent, Unknown

from .protocol import Authorize, Connection, Inbox, Transport, TransportError, Unauthorized

__all__ = [
    "Alert",
    "Authorize",
    "Connection",
    "Identity",
    "Inbox",
    "Incoming",
    "Media",
    "Outcome",
    "Outgoing",
    "Page",
    "Plan",
    "Quote",
    "Refused",
    "Retry",
    "Secret",
    "Sent",
    "Transport",
    "TransportError",
    "Unauthorized",
    "Unknown",
]
