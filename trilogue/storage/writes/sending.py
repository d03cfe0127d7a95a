"""The one way out: storing an intent, granting each attempt, and recording how it ended."""

import attrs

from trilogue.domain import outbox
from trilogue.domain.accounts import Setup
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.outbox import Delivery, Fence, Reason, Reply, Withheld
from trilogue.domain.scopes import Flag, GenerationRecord, Scope, ScopeName
from trilogue.domain.sends import Outcome, Sent, Unknown

from .. import replies, scopes, sessions, setups
from ..sessions import Entries
from ..transaction import Tx
from . import echoes, handling


def register(tx: Tx, reply: Reply, entries: Entries) -> tuple[Reply, bool]:
    """Store an agent's reply with the log entries that led to it.

    If nothing stands before it, its first attempt is granted too: that saves a commit, and the
    caller is told by `True`. A request id that is already stored gives the stored row.
    """
    sessions.append(tx, reply.actor, entries)
    scope = scopes.get(tx, reply.scope)
    return _register(tx, scope, reply)


def hand_off(
    tx: Tx,
    generation: GenerationRecord,
    fence: Fence,
    reason: str,
    notice: Reply | None,
    entries: Entries,
) -> tuple[bool, Reply | None]:
    """Pause and flag a scope for its agent, and queue the one notice that crosses this pause."""
    session, scope = generation.session, scopes.get(tx, generation.scope)
    sessions.append(tx, session, entries)
    if scope.epoch != fence.epoch or scope.paused:
        is_repeat = scope.epoch == fence.epoch + 1 and scope.paused_by == session
        return is_repeat, notice and replies.by_request(tx, scope.id, notice.request_id)
    handling.pause(tx, scope, session)
    scopes.raise_flag(tx, scope, Flag.HANDOFF, reason)
    scopes.save(tx, scope)
    if notice:
        notice.fence = attrs.evolve(fence, epoch=scope.epoch, is_notice=True)
        notice, _ = _register(tx, scope, notice, may_begin=False)
    return True, notice


def register_manual(tx: Tx, name: ScopeName, reply: Reply) -> Delivery:
    setup = setups.require(tx, name[0])
    account = setup.account
    if not account.can_send:
        raise TrilogueError(
            Code.ACCOUNT_UNAVAILABLE,
            f"The account {account.name!r} cannot send: it is {account.connection}, and its "
            f"authorization is {account.authorization.state}. Nothing was sent.",
        )
    scope = scopes.ensure(tx, *name)
    reply.scope = scope.id
    if replies.by_request(tx, scope.id, reply.request_id):
        raise TrilogueError(Code.OPERATION_REUSED, "An agent's reply has that request id.")
    route = setup.route_for(scope.kind, scope.conversation)
    handling.pause_for_human_reply(tx, scope, route, reply.actor)
    handling.revoke_void_replies(tx, scope, overruled=True)
    scopes.save(tx, scope)
    return _register(tx, scope, reply, may_begin=False)[0].delivery()


def _register(tx: Tx, scope: Scope, reply: Reply, may_begin: bool = True) -> tuple[Reply, bool]:
    setup = setups.require(tx, scope.account)
    reply.created_at = tx.now
    if reason := _obstacle(tx, scope, setup, reply):
        outbox.settle(reply, Withheld(reason))
    elif may_begin and not scope.queued and _is_free(tx, scope):
        outbox.begin(reply, _dedup_domain(setup))
    if not replies.insert(tx, scope, reply):
        stored = replies.by_request(tx, scope.id, reply.request_id)
        assert stored is not None
        return stored, False
    if reply.state == "pending":
        replies.count_queued(tx, scope)
        scopes.save(tx, scope)
    return reply, reply.state == "dispatching"


def begin_next(tx: Tx, scope_id: int, held: bool) -> Reply | None:
    """Grant one attempt to the first reply in the scope's lane, if it may leave now."""
    scope = scopes.get(tx, scope_id)
    begun = _advance_lane(tx, scope, setups.require(tx, scope.account), by_hand=held)
    scopes.save(tx, scope)
    return begun


def settle(tx: Tx, attempt: Reply, outcome: Outcome | Withheld, go_on: bool) -> Reply | None:
    """Record an attempt's outcome and, with `go_on`, grant the next attempt."""
    scope = scopes.get(tx, attempt.scope)
    setup = setups.require(tx, scope.account)
    reply = replies.get(tx, attempt.id)
    # Its echo may have settled it already.
    if reply and reply.state == "dispatching" and reply.attempts == attempt.attempts:
        _record(tx, scope, setup, reply, outcome)
    begun = _advance_lane(tx, scope, setup, by_hand=False) if go_on and scope.queued else None
    scopes.save(tx, scope)
    return begun


def rescue(tx: Tx, scope_id: int) -> None:
    """Settle an attempt whose task is gone. Nobody can tell how far it got."""
    if reply := replies.dispatching(tx, scope_id):
        settle(tx, reply, Unknown("The runtime stopped during the send"), False)


def _record(tx: Tx, scope: Scope, setup: Setup, reply: Reply, outcome: Outcome | Withheld) -> None:
    if delay := outbox.settle(reply, outcome):
        scope.quiet_until = tx.now + delay
    replies.save(tx, scope, reply)
    if reply.state == "pending":
        replies.count_queued(tx, scope)
    if isinstance(outcome, Sent):
        echoes.record_sent(tx, scope, setup, reply)
    echoes.attribute_held(
        tx, scope, setup, "unknown" if isinstance(outcome, Unknown) else "human-native"
    )


def _advance_lane(tx: Tx, scope: Scope, setup: Setup, by_hand: bool) -> Reply | None:
    """Fail the replies at the lane's head that will never leave, and begin the first that may."""
    begun = None
    while begun is None and (head := replies.pending(tx, scope.id, by_hand, 1)):
        (reply,) = head
        if reason := _obstacle(tx, scope, setup, reply):
            outbox.settle(reply, Withheld(reason))
        elif _is_free(tx, scope):
            outbox.begin(reply, _dedup_domain(setup))
            begun = reply
        else:
            break
        replies.save(tx, scope, reply)
    replies.count_queued(tx, scope)
    return begun


def _is_free(tx: Tx, scope: Scope) -> bool:
    return scope.quiet_until <= tx.now and replies.dispatching(tx, scope.id) is None


def _obstacle(tx: Tx, scope: Scope, setup: Setup, reply: Reply) -> Reason | None:
    if reason := outbox.void_reason(reply.fence, scope, setup):
        return reason
    earliest = max(tx.now, scope.quiet_until)
    too_late = outbox.is_too_late(reply, earliest, tx.limits.reply_ttl, _dedup_domain(setup))
    return Reason.EXPIRED if too_late else None


def _dedup_domain(setup: Setup) -> str | None:
    identity = setup.account.identity
    return identity.dedup_domain if identity else None
