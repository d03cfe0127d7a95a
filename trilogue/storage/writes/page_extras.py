"""What a page may bring besides messages: the fate of a send, a new id, or an alert."""

import attrs

from trilogue.domain import outbox
from trilogue.domain.batches import CONTEXT_ROWS
from trilogue.domain.messages import Alert, Move, Report
from trilogue.domain.outbox import Reply
from trilogue.domain.scopes import Scope
from trilogue.domain.sends import Refused, Sent

from .. import customers, early_failures, messages, replies, scopes, setups
from ..transaction import Tx
from . import echoes, pauses
from .transmitter import binding


def apply_report(tx: Tx, account: str, report: Report) -> None:
    """Reports come in any order, and may beat the send's own answer. A failure is final."""
    reply = replies.by_key(tx, report.key)
    if reply is None:
        if report.failure and (named := scopes.find(tx, account, report.conversation, "")):
            _fail_part(tx, named.id, report.message_id, report.failure)
        return
    scope = scopes.get(tx, reply.scope)
    if scope.account != account:
        return
    if report.key != reply.key:
        if report.failure and reply.message_ids:
            _fail_reply(tx, scope, reply, report.failure)
    elif reply.awaits_outcome:
        verdict = Refused(report.failure) if report.failure else Sent(report.message_id)
        echoes.settle_doubt(tx, scope, setups.require(tx, account), reply, verdict)
        _conclude(tx, scope, reply)


def apply_early_failures(tx: Tx, scope_id: int) -> None:
    """Call it once an attempt has ended, and its message id is known if it ever will be."""
    for message_id, reason in early_failures.take(tx, scope_id):
        _fail_part(tx, scope_id, message_id, reason)


def _fail_part(tx: Tx, scope_id: int, message_id: str, reason: str) -> None:
    if reply := replies.by_message_id(tx, scope_id, message_id):
        _fail_reply(tx, scopes.get(tx, scope_id), reply, reason)
    elif replies.is_sending(tx, scope_id):
        early_failures.keep(tx, scope_id, message_id, reason)


def _fail_reply(tx: Tx, scope: Scope, reply: Reply, reason: str) -> None:
    """A part that the platform took was not delivered."""
    if reply.state == "dispatching":  # The next part is on its way, and keeps its real outcome.
        early_failures.keep(tx, scope.id, reply.message_ids[0], reason)
    elif reply.state not in ("pre-send-failed", "confirmed-failed"):
        outbox.fail_afterwards(reply, reason)
        replies.save(tx, scope, reply)
        replies.count_queued(tx, scope)
        echoes.clear_doubt_flag(tx, scope)
        binding.note_undelivered(tx, reply)
        _conclude(tx, scope, reply)


def _conclude(tx: Tx, scope: Scope, reply: Reply) -> None:
    if not replies.is_sending(tx, scope.id):
        echoes.attribute_held(tx, scope, setups.require(tx, scope.account), reply)
    scopes.save(tx, scope)


def apply_move(tx: Tx, account: str, move: Move) -> None:
    """The old scope keeps its history, since message ids start afresh under the new id."""
    setup = setups.require(tx, account)
    if move.old == move.new or move.new in setup.former_ids:
        return
    if (old := scopes.find(tx, account, move.old, "")) is None and move.if_known:
        return
    has_route = any(target == move.old for _, target in setup.routes)
    routed_as = move.old if has_route else setup.former_ids.get(move.old, move.old)
    setups.add_move(tx, account, routed_as, move.new)
    if old is None:
        return
    new = scopes.ensure(tx, account, move.new, "", old.kind)
    if not new.last_seq:  # So that its agent and its operator can read on from where it was.
        for message in messages.latest_live(tx, old.id, messages.LAST, CONTEXT_ROWS):
            seq, id_ = new.last_seq + 1, f"{move.old}:{message.id}"
            messages.append(tx, new, attrs.evolve(message, seq=seq, id=id_, stage="imported"))
    binding.follow_move(tx, old, new)
    scopes.save(tx, new)
    pauses.carry_over(tx, old, move.new)
    pauses.carry_over(tx, new, move.old)


def raise_alert(tx: Tx, account: str, alert: Alert) -> None:
    scope = scopes.ensure(tx, account, alert.conversation, "", alert.kind)
    customers.note_chat(tx, scope.id, alert.title)
    scopes.raise_flag(tx, scope, alert.flag, alert.detail)
