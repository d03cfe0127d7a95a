"""A scope: the durable state of one conversation."""

from enum import StrEnum

import attrs
import msgspec

from .messages import Kind, Message

ScopeName = tuple[str, str, str]
"""Account, conversation and thread."""


class Flag(StrEnum):
    """Why a conversation needs a person. A transport may add its own, such as "encrypted"."""

    WAITING = "waiting"
    UNANSWERED = "unanswered"
    APPROVAL = "approval"
    PERMISSION = "permission"
    HANDOFF = "handoff"
    AGENT_FAILED = "agent-failed"
    POLICY_REFUSED = "policy-refused"
    SEND_FAILED = "send-failed"
    SEND_UNKNOWN = "send-unknown"
    UNKNOWN_SENDER = "unknown-sender"
    TURN_CAP = "turn-cap"
    QUARANTINED = "quarantined"


class Scope(msgspec.Struct, gc=False):
    """Enough to tell what is due without reading a message.

    A write loads its own copy, changes it and saves it. Actors only ever read theirs. Fields that
    end in `_seq` or `_from` hold a message's `seq`, or 0 for none.
    """

    id: int
    account: str
    conversation: str
    thread: str
    kind: Kind
    kind_is_known: bool = False
    """False while the platform has delivered nothing from here, and "direct" is a guess."""
    last_seq: int = 0

    epoch: int = 0
    paused: bool = False
    paused_until: float | None = None
    paused_by: str | None = None
    paused_whole: bool = False
    """The pause is of the whole conversation: all its threads, and those yet to start."""

    waiting: int = 0
    waiting_from: int = 0
    waiting_since: float = 0.0
    last_input_at: float = 0.0
    triggered_at: float | None = None
    """When the waiting messages first deserved an agent. Debouncing runs from here."""
    in_album: bool = False
    """The last message to arrive was one of several that were sent together."""
    mention_seq: int = 0
    operator_seq: int = 0
    aside_from: int = 0
    unattributed_from: int = 0
    owed_since: float | None = None
    """When a counterpart began to wait for an answer from anyone."""
    prompts: int = 0
    """Private messages from the operator that no session has taken yet."""

    session: str | None = None
    generation: str | None = None
    """The key of the generation that `session` belongs to."""
    turns: int = 0
    turns_since: float = 0.0

    queued: int = 0
    queued_by_hand: int = 0
    unapproved: int = 0
    quiet_until: float = 0.0
    """No send may start before this: the platform said so, or the last one could not connect."""

    @property
    def has_work(self) -> bool:
        return bool(self.waiting or self.prompts or self.queued or self.paused_until)

    @property
    def name(self) -> ScopeName:
        return self.account, self.conversation, self.thread

    def pause_is_over(self, now: float) -> bool:
        return self.paused_until is not None and self.paused_until <= now

    def start_waiting(self, message: Message, now: float) -> None:
        if not self.waiting or message.seq < self.waiting_from:
            self.waiting_from = message.seq
            self.waiting_since = message.received_at
        self.waiting += 1
        self.last_input_at = now
        if message.mentioned:
            self.mention_seq = max(self.mention_seq, message.seq)

    def stop_waiting(self, count: int, oldest_left: Message | None) -> None:
        """Account for the `count` oldest waiting messages having left that stage."""
        if oldest_left is None:
            self.waiting = self.waiting_from = self.mention_seq = 0
            self.triggered_at = None
            return
        self.waiting -= count
        self.waiting_from = oldest_left.seq
        self.waiting_since = oldest_left.received_at


@attrs.frozen
class GenerationRecord:
    """One scope under one unchanged route, and its one session."""

    session: str
    scope: int
    key: str
    route: str
    workspace: str
    preset: str | None
    controller: str | None
