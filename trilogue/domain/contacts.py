"""People whom an agent reaches: owners, bindings to sessions, and what a transmission came to."""

import re
from typing import Literal

import attrs

from .endpoints import USUAL_MODE, Mode
from .outbox import Reason, Reply, State
from .sparse import Sparse

CODE_PREFIX = "pair-"
_CODE = re.compile(rf"\b{CODE_PREFIX}[0-9a-f]{{20}}\b")
PAIRED = "You are now an owner of this account. Agents can write to you here, and get your replies."


@attrs.frozen
class Contact:
    """A chat as a caller named it, and what that stands for on its platform."""

    alias: str
    source: str
    contact_ref: str
    conversation: str
    """Or the id of the person whose direct chat it is."""
    sender: str = ""
    """One person in the conversation, if it has several."""


@attrs.frozen(kw_only=True)
class Binding:
    alias: str
    source: str
    contact_ref: str
    conversation: str
    sender: str
    """If set, only this person's messages in the conversation are bound."""
    sessionId: str
    provider: str
    mode: Mode = USUAL_MODE
    by_operator: bool
    """An operator made it, so one person that it names speaks with the operator's authority."""
    createdTs: int
    """In Unix milliseconds, as are the other times."""
    lastSeenTs: int
    expiresTs: int | None
    request_id: str | None = None
    """Of the transmission that made it."""


@attrs.frozen(kw_only=True)
class Owner:
    alias: str
    id: str
    """The `sender.id` of their messages."""
    name: str = ""
    paired_at: float | None = None
    """Absent for one whom the account's `owners` lists."""


@attrs.frozen(kw_only=True)
class Pairing:
    id: str
    alias: str
    status: Literal["pending", "paired", "expired"]
    expires_at: float
    owner: Owner | None = None


@attrs.frozen(kw_only=True)
class NewPairing(Pairing):
    code: str = attrs.field(repr=False)
    """Whoever first sends it to the account, in a direct chat, becomes an owner."""
    link: str | None = attrs.field(default=None, repr=False)
    """Opens the chat with the code in it, where the platform has such links."""


@attrs.frozen(kw_only=True)
class Transmission:
    """What the outbox's row does not say about a message to a contact."""

    contact: Contact
    session: str | None = None
    """The session to bind once it is sent."""
    by_operator: bool = False
    expires_in: float | None = None
    displaced: Binding | None = None
    """It comes back if the platform later reports that this message was not delivered."""
    ask: str | None = None
    blocked_reason: str | None = None
    suggestion: str | None = None


@attrs.frozen(kw_only=True)
class Transmitted(Sparse):
    sent: bool
    bound: bool = False
    message_id: str | None = None
    error: str | None = None
    blocked_reason: str | None = None
    suggestion: str | None = None
    request_id: str | None = None
    """Names it in the outbox, and to `check_delivery`, whether it was sent or not."""


@attrs.frozen(kw_only=True)
class DeliveryStatus:
    alias: str
    conversation: str
    request_id: str
    state: State
    reason: str | None
    message_ids: list[str]


@attrs.frozen(kw_only=True)
class BotToken(Sparse):
    ok: bool = True
    configured: bool
    alias: str
    fingerprint: str | None = None
    """The first 16 hex digits of its SHA-256."""
    last4: str | None = None


@attrs.frozen(kw_only=True)
class BotWebhook(Sparse):
    ok: bool = True
    alias: str
    url: str
    path: str
    """Where in Trilogue the `url` must lead."""
    secret_token: str | None = attrs.field(default=None, repr=False)
    """Given once, and only if it was generated."""


def code_in(text: str) -> str | None:
    """Anything shaped like a pairing code. It may be good on another account, so none is shown."""
    found = _CODE.search(text) if CODE_PREFIX in text else None
    return found[0] if found else None


_PAUSES = (Reason.ACCOUNT_PAUSED, Reason.HANDLING_PAUSED, Reason.OPERATOR_REPLIED)


def outcome_of(reply: Reply, transmission: Transmission) -> Transmitted:
    """What to tell the caller of a reply that has settled."""
    if reply.state == "sent":
        return Transmitted(
            sent=True,
            bound=transmission.session is not None,
            message_id=reply.message_ids[0],
            request_id=reply.request_id,
        )
    error, blocked, advice = reply.reason, transmission.blocked_reason, transmission.suggestion
    if reply.state == "result-unknown":
        error = f"result-unknown: {reply.reason}"
        advice = "It may have arrived, so do not send it again. check_delivery tells more later."
    elif 0 < len(reply.message_ids) < len(reply.parts):
        advice = (
            f"{len(reply.message_ids)} of its {len(reply.parts)} parts left. Do not repeat them."
        )
    elif reply.reason in _PAUSES:
        blocked, advice = reply.reason, "The operator has stepped in. Nothing was sent."
    elif reply.reason == Reason.WITHDRAWN:
        advice = "It could not leave in time. Nothing was sent, so it is safe to try again later."
    return Transmitted(
        sent=False,
        error=error,
        blocked_reason=blocked,
        suggestion=advice,
        request_id=reply.request_id,
    )
