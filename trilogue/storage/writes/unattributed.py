"""Messages from our own account that wait to learn whether they are a send's echo."""

from trilogue.domain.messages import Message
from trilogue.domain.outbox import Reason, Reply
from trilogue.domain.scopes import Flag, Scope

from .. import messages, replies, scopes
from ..transaction import Tx


def expects_echo(tx: Tx, scope: Scope) -> bool:
    """Whether a send is under way, or in doubt with a repeat to come that will name its id."""
    if replies.is_sending(tx, scope.id):
        return True
    head = replies.head(tx, scope.id, by_hand=False) if scope.queued else None
    return head is not None and head.in_doubt


def withhold(tx: Tx, scope: Scope, reply: Reply, reason: Reason) -> None:
    """Fail a queued reply. If it was a repeat, its echo can no longer be told."""
    replies.withhold(tx, scope, reply, reason)
    if reply.in_doubt:
        give_up(tx, scope)


def give_up(tx: Tx, scope: Scope) -> None:
    """The send has ended in doubt, so nobody can tell who wrote them."""
    for message in take(tx, scope):
        bar(tx, scope, message.seq)


def take(tx: Tx, scope: Scope) -> list[Message]:
    start, scope.unattributed_from = scope.unattributed_from, 0
    return messages.in_stage(tx, scope.id, "unattributed", start) if start else []


def bar(tx: Tx, scope: Scope, seq: int) -> None:
    messages.reattribute(tx, scope.id, seq, "unknown", "barred")
    flag_unknown_sender(tx, scope)


def flag_unknown_sender(tx: Tx, scope: Scope) -> None:
    scopes.raise_flag(tx, scope, Flag.UNKNOWN_SENDER, "A message's sender could not be told.")
