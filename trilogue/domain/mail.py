"""Messages between sessions: their records, who may send one, and how urgently.

Records are structs, since they have a key named `from` and leave out what is absent.
"""

from collections.abc import Sequence
from typing import Any, Literal

import attrs
import msgspec

from .entries import Entry, Relation, ToolResult, TurnEnd
from .free_sessions import FreeSession, Urgency
from .token_estimates import CUT

MOST_FROM_ONE = 200
"""Undelivered messages from one sender to one recipient."""
MOST_UNDELIVERED = 10_000
_LARGEST_DATA = 16_384  # Bytes of JSON.
_DEEPEST_DATA = 64  # So that no later reader of it runs out of stack.

Kind = Literal["report", "question", "blocker", "done", "notice"]
Level = Literal["fyi", Urgency]
Via = Literal["wait", "steer", "turn", "interrupt", "inbox"]
Failure = Literal[
    "no_caller_identity",
    "from_not_settable",
    "no_such_session",
    "forbidden_recipient",
    "no_parent",
    "invalid_message",
    "not_delivered",
    "unknown_message",
    "no_reply_route",
]


class Record(msgspec.Struct, frozen=True, omit_defaults=True, rename={"sender": "from"}):
    pass


class Origin(Record, frozen=True):
    relation: Relation
    """The sender, as the recipient sees it."""
    sessionId: str | None = None
    label: str | None = None
    role: str | None = None
    adapter: str | None = None


class Delivered(Record, frozen=True):
    via: Via
    at: float
    turnSeq: int | None = None
    """The log position at which that turn began."""


class Mail(Record, frozen=True):
    id: str
    ts: float
    to: str
    sender: Origin
    kind: Kind
    urgency: Level
    """As it was asked for."""
    text: str
    correlationId: str
    data: Any = None
    replyTo: str | None = None
    delivered: Delivered | None = None
    ackedAt: float | None = None


class Answer(Record, frozen=True):
    ok: bool
    error: Failure | None = None
    message: str | None = None


class Sent(Answer, frozen=True):
    messageId: str | None = None
    to: str | None = None
    relation: Relation | None = None
    delivered: Delivered | None = None
    """Absent while it is queued behind a busy turn."""
    queued: bool | None = None
    urgencyApplied: Level | None = None
    note: str | None = None


class SentToParent(Answer, frozen=True):
    parentSessionId: str | None = None
    messageId: str | None = None
    urgencyApplied: Level | None = None
    delivery: Literal["enqueued", "queued-next-turn", "steered", "interrupted", "waited"] | None = (
        None
    )
    note: str | None = None


class Inbox(Answer, frozen=True):
    messages: list[Mail] | None = None
    timedOut: bool | None = None
    pendingChildren: list[str] | None = None


class Acked(Answer, frozen=True):
    acked: list[str] | None = None


class Refused(Exception):
    """Becomes an answer whose `ok` is false. It is raised before anything is changed."""

    def __init__(self, error: Failure, message: str) -> None:
        super().__init__(message)
        self.error, self.message = error, message


@attrs.frozen
class Filter:
    senders: Sequence[str] | Literal["children"] | None = None
    kinds: Sequence[Kind] | None = None
    correlation: str | None = None

    def matches(self, mail: Mail) -> bool:
        if self.senders == "children":
            is_theirs = mail.sender.relation in ("child", "system")  # That speaks only of them.
        else:
            is_theirs = not self.senders or mail.sender.sessionId in self.senders
        is_of_kind = not self.kinds or mail.kind in self.kinds
        return is_theirs and is_of_kind and self.correlation in (None, mail.correlationId)


def origin(sender: FreeSession | None, recipient: FreeSession, allow_siblings: bool) -> Origin:
    """Attest a sender, or refuse one that may not write to the recipient. `None` is a person."""
    if sender is None:
        return Origin("human")
    relation: Relation
    if sender.parent == recipient.id:
        relation = "child"
    elif recipient.parent == sender.id:
        relation = "parent"
    elif allow_siblings and sender.parent and sender.parent == recipient.parent:
        relation = "sibling"
    else:
        family = "parent, children and siblings" if allow_siblings else "parent and children"
        raise Refused("forbidden_recipient", f"A session may write only to its {family}.")
    if sender.id == recipient.id:
        raise Refused("forbidden_recipient", "A session cannot write to itself.")
    return Origin(
        relation, sender.id, sender.label or None, sender.spawn.role, sender.spawn.harness
    )


def default_level(kind: Kind) -> Level:
    return "steer" if kind in ("question", "blocker") else "next-turn"


def lowered(level: Urgency, may_interrupt: bool, can_steer: bool) -> tuple[Urgency, str | None]:
    """The urgency that applies, and why if it is not the one asked for."""
    reasons = []
    if level == "interrupt" and not may_interrupt:
        level = "steer"
        reasons.append("sessions may not interrupt each other")
    if level == "steer" and not can_steer:
        level = "next-turn"
        reasons.append("its agent cannot be steered")
    return level, f"Lowered to {level}: {', and '.join(reasons)}." if reasons else None


def reached_agent(message_id: str, turn: Sequence[Entry], end: TurnEnd | None) -> bool:
    """Whether a message that `inbox_wait` handed over in a turn got through. `None` is a crash.

    A logged result that names it is proof. Not every agent's results are logged, so a turn that
    ran to its end, with no result lost or cut, will do as well.
    """
    results = [entry for entry in turn if isinstance(entry, ToolResult)]
    if any(message_id in result.text and not result.failed for result in results):
        return True
    is_whole = not any(result.failed or result.text.endswith(CUT) for result in results)
    return is_whole and end is not None and end.result == "answered"


def checked_data(data: Any) -> Any:
    try:
        encoded = msgspec.json.encode(data)
    except (TypeError, ValueError, RecursionError):
        raise Refused("invalid_message", "`data` must be JSON.") from None
    if len(encoded) > _LARGEST_DATA:
        raise Refused("invalid_message", f"`data` may take {_LARGEST_DATA:,} bytes at most.")
    if _depth(data) > _DEEPEST_DATA:
        raise Refused("invalid_message", f"`data` may be nested {_DEEPEST_DATA} deep at most.")
    return data


def _depth(data: Any) -> int:
    depth, level = 0, [data]
    while containers := [each for each in level if isinstance(each, dict | list | tuple)]:
        depth += 1
        level = [
            item
            for each in containers
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    return depth
