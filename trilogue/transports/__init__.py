"""Platforms. These names are all that a transport of your own needs."""

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.discovery import Candidate, Conversation, LoginPrompt
from trilogue.domain.files import Attachment, File
from trilogue.domain.messages import Alert, Incoming, Media, Move, Page, Quote, Report
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry, Sent, Unknown

from .capabilities import Traits
from .protocol import (
    Authorize,
    Connection,
    Inbox,
    TooLarge,
    Transport,
    TransportError,
    Unauthorized,
)

__all__ = [
    "Alert",
    "Attachment",
    "Authorize",
    "Candidate",
    "Connection",
    "Conversation",
    "File",
    "Identity",
    "Inbox",
    "Incoming",
    "LoginPrompt",
    "Media",
    "Move",
    "Outcome",
    "Outgoing",
    "Page",
    "Plan",
    "Quote",
    "Refused",
    "Report",
    "Retry",
    "Secret",
    "Sent",
    "TooLarge",
    "Traits",
    "Transport",
    "TransportError",
    "Unauthorized",
    "Unknown",
]
