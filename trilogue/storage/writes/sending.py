"""The one way out: storing an intent, granting each attempt, and recording how it ended."""

from msgspec.structs import replace

from trilogue.domain import outbox
from trilogue.domain.accounts import Setup
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.notices import Bookmark
from trilogue.domain.outbox import Delivery, Draft, Ending, Fence, Reason, Reply, Withheld
from trilogue.domain.scopes import Flag, GenerationRecord, Scope, ScopeName
from trilogue.domain.sends import Refused, Sent

from .. import early_failures, notices, replies, scopes, sessions, setups
from ..sessions import Entries
from ..transaction import Reader, Tx
from . import echoes, page_extras, pauses, revoking, unattributed
from .transmitter import binding

_NO_EPOCH = -1


def register(
    tx: Tx, scope_id: int, draft: Draft, fence: Fence, entries: Entries
) -> tuple[Reply, bool]:
    """Store an agent's reply with the log entries that led to it.

    If nothing stands before it, its first attempt is granted too: that saves a commit, and the
    caller is told by `True`. A request id that is already stored gives the stored row.
    """
    sessions.append(tx, scope_id, draft.actor, entries)
    return _register(tx, scopes.get(tx, scope_id), draft, fence, may_begin=True)


def hand_off(
    tx: Tx,
    generation: GenerationRecord,
    fence: Fence,
    reason: str,
    notice: Draft | None,
    entries: Entries,
) -> tuple[bool, Reply | None]:
    """Pause and flag a scope for its agent, and queue the one notice that crosses this pause."""
    session, scope = generation.session, scopes.get(tx, generation.scope)
    sessions.append(tx, scope.id, session, entries)
    if scope.epoch != fence.epoch or scope.paused:
        is_repeat = scope.epoch == fence.epoch + 1 and scope.paused_by == session
        return is_repeat, replies.by_request(tx, scope.id, notice.request_id) if notice else None
    pauses.pause(tx, scope, session)
    scope.aside_from = scope.aside_from or scope.last_seq + 1  # So it is told when it is back.
    scopes.raise_flag(tx, scope, Flag.HANDOFF, reason)
    scopes.save(tx, scope)
    fence = replace(fence, epoch=scope.epoch, is_notice=True)
    return True, _register(tx, scope, notice, fence)[0] if notice else None


def register_manual(tx: Tx, name: ScopeName, draft: Draft | None, take_over: bool) -> Delivery:
    """Store the operator's own reply. There is no draft while no transport is there to split it."""
    setup = setups.require(tx, name[0])
    account = setup.account
    if draft is None:
        raise TrilogueError(
            Code.ACCOUNT_UNAVAILABLE,
            f"The account {account.name!r} is not running. Nothing was sent.",
        )
    if not account.can_send:
        raise TrilogueError(
            Code.ACCOUNT_UNAVAILABLE,
            f"The account {account.name!r} cannot send: it is {account.connection}, and its "
            f"authorization is {account.authorization.state}. Nothing was sent.",
        )
    scope = scopes.ensure(tx, *name)
    if replies.by_request(tx, scope.id, draft.request_id):
        raise TrilogueError(Code.OPERATION_REUSED, "An agent's reply has that request id.")
    route = setup.route_for(scope.kind, scope.conversation)
    if take_over:
        pauses.take_over(tx, scope, draft.actor, None)
    pauses.pause_for_human_reply(tx, scope, route, draft.actor)
    revoking.revoke_void_replies(tx, scope, overruled=True)
    pauses.overrule_elsewhere(tx, scope)
    scopes.save(tx, scope)
    return _register(tx, scope, draft, None)[0].delivery()


def register_notice(tx: Tx, name: ScopeName, draft: Draft, target: str, mark: Bookmark) -> bool:
    """Queue a notice to an operator's chat, if its account can send. No agent hears of it.

    The target's bookmark moves in the same write, so that no crash loses or repeats a notice.
    """
    if not setups.can_send(tx, name[0]):
        return False
    _register(tx, scopes.ensure(tx, *name), draft, None)
    notices.save(tx, target, mark)
    return True


def register_transmission(tx: Tx, scope: Scope, draft: Draft, is_overtaken: bool = False) -> Reply:
    """Queue an automated message that is no conversation's reply. Pauses still stop it.

    It `is_overtaken` if it answers something from before a pause, and then it fails at once.
    """
    if scope.pause_is_over(tx.now):
        pauses.resume(scope)
        scopes.save(tx, scope)
    epoch = _NO_EPOCH if is_overtaken else scope.epoch
    fence = Fence(None, epoch, 0, revision=setups.require(tx, scope.account).account.revision)
    return _register(tx, scope, draft, fence)[0]


def withdraw(tx: Tx, reply_id: int) -> None:
    """Fail a reply that is still queued, so that its writer can be told that it did not leave."""
    if (reply := replies.get(tx, reply_id)) and reply.state == "pending":
        scope = scopes.get(tx, reply.scope)
        unattributed.withhold(tx, scope, reply, Reason.WITHDRAWN)
        replies.count_queued(tx, scope)
        scopes.save(tx, scope)


def _register(
    tx: Tx, scope: Scope, draft: Draft, fence: Fence | None, may_begin: bool = False
) -> tuple[Reply, bool]:
    setup = setups.require(tx, scope.account)
    reply = Reply(
        scope.id,
        draft.request_id,
        draft.actor,
        draft.text,
        draft.parts,
        draft.reply_to,
        fence,
        tx.now,
    )
    reply.retry_of, reply.markdown = draft.retry_of, draft.markdown
    if reason := _obstacle(tx, scope, setup, reply):
        outbox.settle(reply, Withheld(reason))
    elif fence and fence.generation and _needs_approval(scope, setup):
        reply.awaits_approval = True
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
    if not scope.queued:
        return None
    setup = setups.require(tx, scope.account)
    head = _clear_head(tx, scope, setup, by_hand=held)
    begun = head if head and _is_free(tx, scope) else None
    if begun:
        outbox.begin(begun, _dedup_domain(setup))
        replies.save(tx, scope, begun)
    replies.count_queued(tx, scope)
    scopes.save(tx, scope)
    return begun


def keep_handle(tx: Tx, attempt: Reply) -> None:
    """Store what a lookup will need, in case the attempt never ends."""
    if replies.is_under_way(tx, attempt):
        replies.save_handle(tx, attempt)


def settle(tx: Tx, attempt: Reply, outcome: Ending) -> None:
    """Record an attempt's outcome, unless its echo has settled it already."""
    scope = scopes.get(tx, attempt.scope)
    if replies.is_under_way(tx, attempt):
        _record(tx, scope, setups.require(tx, scope.account), attempt.copy(), outcome)
    scopes.save(tx, scope)
    page_extras.apply_early_failures(tx, scope.id)


def scopes_to_rescue(db: Reader, account: str) -> list[int]:
    unsettled = replies.unsettled_scopes(db, account)
    return sorted({*unsettled, *early_failures.scopes_with_any(db, account)})


def rescue(tx: Tx, scope_id: int) -> None:
    """Settle an attempt whose task is gone. Nobody can tell how far it got."""
    if reply := replies.dispatching(tx, scope_id):
        settle(tx, reply, outbox.CUT_OFF)
    else:  # A report or an echo may have settled it, ahead of its own answer.
        page_extras.apply_early_failures(tx, scope_id)


def _record(tx: Tx, scope: Scope, setup: Setup, reply: Reply, outcome: Ending) -> None:
    if delay := outbox.settle(reply, outcome):
        scope.quiet_until = tx.now + delay
    replies.save(tx, scope, reply)
    if reply.state == "pending":
        _clear_head(tx, scope, setup, by_hand=False)
        replies.count_queued(tx, scope)
    if isinstance(outcome, Sent):
        echoes.record_sent(tx, scope, setup, reply)
    elif isinstance(outcome, Refused) and reply.is_transmission:
        binding.note_refusal(tx, reply, outcome)
    echoes.attribute_held(tx, scope, setup, reply)


def _clear_head(tx: Tx, scope: Scope, setup: Setup, by_hand: bool) -> Reply | None:
    """Fail the replies at the lane's head that will never leave, and return the first that may."""
    while reply := replies.head(tx, scope.id, by_hand):
        if (reason := _obstacle(tx, scope, setup, reply)) is None:
            return reply
        unattributed.withhold(tx, scope, reply, reason)
    return None


def _needs_approval(scope: Scope, setup: Setup) -> bool:
    route = setup.route_for(scope.kind, scope.conversation)
    return route is not None and route.approve


def _is_free(tx: Tx, scope: Scope) -> bool:
    return scope.quiet_until <= tx.now and not replies.is_sending(tx, scope.id)


def _obstacle(tx: Tx, scope: Scope, setup: Setup, reply: Reply) -> Reason | None:
    if reason := outbox.void_reason(reply.fence, scope, setup):
        return reason
    earliest = max(tx.now, scope.quiet_until)
    too_late = outbox.is_too_late(reply, earliest, tx.limits.reply_ttl, _dedup_domain(setup))
    return Reason.EXPIRED if too_late else None


def _dedup_domain(setup: Setup) -> str | None:
    identity = setup.account.identity
    return identity.dedup_domain if identity else None
