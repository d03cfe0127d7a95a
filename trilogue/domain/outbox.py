"""The outbox's rows, and every move from one state to the next.

pending -> dispatching -> sent | confirmed-failed | result-unknown
   |  ^________|  |                                      |
   v              v                                      v  (an echo, a lookup or the operator)
   pre-send-failed                            sent | confirmed-failed
"""

from enum import StrEnum
from typing import Literal

import attrs
import msgspec

from .access import NOTIFIER
from .accounts import Setup
from .files import Album, Attachment
from .scopes import Flag, Scope
from .sends import Outcome, Refused, Retry, Sent, Unknown

State = Literal[
    "pending", "dispatching", "sent", "pre-send-failed", "confirmed-failed", "result-unknown"
]

Part = str | Album
"""What leaves in one call to the platform."""

CUT_OFF = Unknown("The runtime stopped during the send")
NOT_ARRIVED = Refused("The operator found that it did not arrive")
DEDUP_WINDOW = 3600.0
_LONGEST_BACKOFF = 60.0


class Reason(StrEnum):
    """Why the runtime itself kept a reply from the platform."""

    ACCOUNT_UNAVAILABLE = "account-unavailable"
    ACCOUNT_PAUSED = "account-paused"
    ROUTE_CHANGED = "route-changed"
    HANDLING_PAUSED = "handling-paused"
    OPERATOR_REPLIED = "operator-replied"
    POLICY_REFUSED = "policy-refused"
    EXPIRED = "expired"
    REJECTED = "rejected"
    CUT_SHORT = "cut-short"
    WITHDRAWN = "withdrawn"


@attrs.frozen
class Withheld:
    """An attempt that the runtime stopped before its first byte."""

    reason: str
    """A `Reason`, or a transport's `recipient_error`."""


@attrs.frozen
class Postponed:
    """An attempt given up before its first byte, as for a hold. It will be made again."""


Ending = Outcome | Withheld | Postponed


class Fence(msgspec.Struct, gc=False, omit_defaults=True):
    """What an automated reply was written under. It is void once any of this has moved."""

    generation: str | None
    """Absent for a transmission, which belongs to no route and answers to pauses alone."""
    epoch: int
    heard: int
    """The agent had seen every operator's message up to this `seq`."""
    controller: str | None = None
    is_notice: bool = False
    """A handoff's notice, which may cross the pause that the handoff made."""
    revision: int | None = None
    """A transmission's account's. A generation's key has that in it."""


@attrs.frozen(kw_only=True)
class Delivery:
    """A reply as operators and agents see it."""

    request_id: str
    text: str
    attachments: list[Attachment]
    state: State
    reason: str | None
    """Why it failed, is in doubt, or has to wait."""
    sender: Literal["ai", "human-console"]
    actor: str
    """The session or the operator that wrote it."""
    parts: int
    message_ids: list[str]
    """The platform's id for each part sent so far."""
    attempts: int
    created_at: float
    awaits_approval: bool
    approved_by: str | None
    retry_of: str | None
    """The request id of the reply in doubt that this one sends again."""


class Draft(msgspec.Struct, gc=False):
    """A reply that is not stored yet."""

    request_id: str
    actor: str
    text: str
    parts: tuple[Part, ...]
    reply_to: str | None = None
    retry_of: str | None = None
    markdown: bool = False


@attrs.frozen
class Approval:
    by: str
    at: float
    edited: bool


class Reply(msgspec.Struct, gc=False):
    """One row of the outbox. One without a fence is the operator's own."""

    scope: int
    request_id: str
    actor: str
    text: str
    parts: tuple[Part, ...]
    reply_to: str | None
    fence: Fence | None
    created_at: float = 0.0
    state: State = "pending"
    reason: str | None = None
    attempts: int = 0
    message_ids: tuple[str, ...] = ()
    dedup_domain: str | None = None
    in_doubt: bool = False
    """An earlier attempt at the current part may have arrived. Any repeat is deduplicated."""
    awaits_approval: bool = False
    """It is pending, but not yet in its scope's lane."""
    approval: Approval | None = None
    retry_of: str | None = None
    markdown: bool = False
    handle: str = ""
    """What the platform gave for looking up the part in doubt."""
    id: int = 0

    @property
    def settled(self) -> bool:
        return self.state not in ("pending", "dispatching")

    @property
    def awaits_outcome(self) -> bool:
        """Whether news of the current part could still tell us anything."""
        return self.in_doubt or not self.settled or self.state == "result-unknown"

    @property
    def sender(self) -> Literal["ai", "human-console"]:
        return "ai" if self.fence or self.actor == NOTIFIER else "human-console"

    @property
    def is_transmission(self) -> bool:
        return self.fence is not None and self.fence.generation is None

    @property
    def albums(self) -> list[Album]:
        return [part for part in self.parts if not isinstance(part, str)]

    @property
    def current_part(self) -> Part:
        return self.parts[len(self.message_ids)]

    @property
    def key(self) -> str:
        return self.key_of(len(self.message_ids))

    def key_of(self, part: int) -> str:
        # With the time, because a restored backup hands out the same row ids again.
        return f"{self.id}.{part}.{self.created_at * 1e6:.0f}"

    def copy(self) -> "Reply":
        return msgspec.structs.replace(self)

    def delivery(self) -> Delivery:
        return Delivery(
            request_id=self.request_id,
            text=self.text,
            attachments=[attachment for album in self.albums for attachment in album],
            state=self.state,
            reason=self.reason,
            sender=self.sender,
            actor=self.actor,
            parts=len(self.parts),
            message_ids=list(self.message_ids),
            attempts=self.attempts,
            created_at=self.created_at,
            awaits_approval=self.awaits_approval,
            approved_by=self.approval.by if self.approval else None,
            retry_of=self.retry_of,
        )


def row_of(key: str) -> int | None:
    """The id of the row that an idempotency key would belong to."""
    head = key.partition(".")[0]
    return int(head) if head.isdecimal() and len(head) < 19 else None


def void_reason(fence: Fence | None, scope: Scope, setup: Setup | None) -> Reason | None:
    """Why a reply may not leave now or ever. Asked at registration, at begin and at the wire."""
    if setup is None or not setup.account.can_send:
        return Reason.ACCOUNT_UNAVAILABLE
    if fence is None:
        return None
    if setup.account.paused:
        return Reason.ACCOUNT_PAUSED
    if fence.generation and fence.generation != setup.generation_for(
        scope.kind, scope.conversation
    ):
        return Reason.ROUTE_CHANGED
    if fence.revision and fence.revision != setup.account.revision:
        return Reason.ROUTE_CHANGED
    if scope.epoch != fence.epoch or (scope.paused and not fence.is_notice):
        return Reason.HANDLING_PAUSED
    if fence.generation and scope.operator_seq > fence.heard:
        return Reason.OPERATOR_REPLIED
    return None


def is_too_late(reply: Reply, at: float, ttl: float, dedup_domain: str | None) -> bool:
    """Whether an attempt at this time would be useless or, for a repeat, no longer safe."""
    age = at - (reply.approval.at if reply.approval else reply.created_at)
    unsafe = reply.in_doubt and (age > DEDUP_WINDOW or reply.dedup_domain != dedup_domain)
    return unsafe or age > ttl


def begin(reply: Reply, dedup_domain: str | None) -> None:
    reply.state, reply.reason = "dispatching", None
    reply.attempts += 1
    reply.dedup_domain = dedup_domain


def settle(reply: Reply, outcome: Ending) -> float:
    """Move the reply on by one outcome. Returns how long its scope must now keep quiet."""
    match outcome:
        case Sent(message_id):
            reply.message_ids += (message_id or reply.key,)
            reply.in_doubt = False
            if len(reply.message_ids) == len(reply.parts):
                reply.state, reply.reason = "sent", None
            elif reply.state != "result-unknown":  # An unknown part ended the message for good.
                reply.state, reply.handle = "pending", ""
        case Retry(reason, delay):
            reply.state, reply.reason = "pending", reason
            return delay if delay and delay > 0 else _backoff(reply)
        case Postponed():
            reply.state = "pending"
        case Unknown(reason, handle):
            reply.reason, reply.handle = reason, handle or reply.handle
            if reply.dedup_domain:
                reply.state, reply.in_doubt = "pending", True
                return _backoff(reply)
            reply.state = "result-unknown"
        case Refused(reason):
            reply.state = "result-unknown" if reply.in_doubt else "confirmed-failed"
            reply.reason = reason
        case Withheld(reason):
            reply.state = "result-unknown" if reply.in_doubt else "pre-send-failed"
            reply.reason, reply.awaits_approval = str(reason), False
    return 0.0


def settle_doubt(reply: Reply, verdict: Sent | Refused) -> None:
    """Apply what has since been learnt of the part that was in doubt."""
    failure = reply.reason if reply.state == "confirmed-failed" else None
    reply.in_doubt = False
    settle(reply, verdict)
    if failure is not None:  # An earlier part's, which stands.
        fail_afterwards(reply, failure)
    elif reply.state == "result-unknown":  # That part arrived, and the rest will never leave.
        settle(reply, Withheld(Reason.CUT_SHORT))


def fail_afterwards(reply: Reply, reason: str) -> None:
    """The platform took a part, and then could not deliver it. Any parts that remain stay here."""
    reply.in_doubt |= reply.state == "result-unknown"
    reply.state, reply.reason = "confirmed-failed", reason


_OVERRULED = {Reason.HANDLING_PAUSED, Reason.OPERATOR_REPLIED, Reason.REJECTED}


def flag_for(reply: Reply) -> Flag | None:
    """A reply that the operator's own act revoked needs no flag. Any other failure does."""
    if reply.state == "result-unknown":
        return Flag.SEND_UNKNOWN
    if reply.state in ("pre-send-failed", "confirmed-failed") and reply.reason not in _OVERRULED:
        return Flag.SEND_FAILED
    return None


def _backoff(reply: Reply) -> float:
    failures = reply.attempts - len(reply.message_ids)
    return min(0.25 * 2.0 ** min(failures, 10), _LONGEST_BACKOFF)
