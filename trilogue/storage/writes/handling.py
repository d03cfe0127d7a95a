"""Pausing and resuming a scope, and what becomes of the messages caught in between."""

import itertools

from trilogue.domain import outbox
from trilogue.domain.messages import Message
from trilogue.domain.outbox import Reason, Withheld
from trilogue.domain.routes import Route
from trilogue.domain.scopes import Flag, Scope, ScopeName
from trilogue.domain.triggers import immediate_triggers, is_stranded
from trilogue.domain.views import Handling

from .. import messages, replies, scopes, sessions, setups
from ..transaction import Tx

_ANSWER_LOST = frozenset({Flag.WAITING, Flag.UNANSWERED, Flag.AGENT_FAILED, Flag.SEND_FAILED})


def set_paused(
    tx: Tx, name: ScopeName, paused: bool, duration: float | None, actor: str
) -> Handling:
    setups.require(tx, name[0])
    scope = scopes.ensure(tx, *name)
    covered = [scope, *scopes.threads_of(tx, scope)]
    for each in covered:
        if paused and (each is scope or each.paused_whole or not each.paused):
            take_over(tx, each, actor, None if duration is None else tx.now + duration)
            each.paused_whole = not scope.thread
        elif paused:  # The thread has a pause of its own, which must not end first.
            take_over(
                tx,
                each,
                each.paused_by or actor,
                _later(each.paused_until, duration and tx.now + duration),
            )
        elif each is scope or each.paused_whole:
            resume(each)
    return _conclude(tx, covered)


def _later(one: float | None, other: float | None) -> float | None:
    """The later of two ends of a pause, where `None` is never."""
    return None if one is None or other is None else max(one, other)


def resolve(tx: Tx, name: ScopeName, hand_over: bool) -> Handling:
    setup = setups.require(tx, name[0])
    scope = scopes.ensure(tx, *name)
    flags = scopes.flags(tx, scope.id)
    scopes.clear_flags(tx, scope, [flag for flag in flags if flag != Flag.APPROVAL])
    covered = [scope, *(each for each in scopes.threads_of(tx, scope) if each.paused_whole)]
    for each in covered:
        resume(each)
    if hand_over and (route := setup.route_for(scope.kind, scope.conversation)):
        for message in _left_unanswered(tx, scope, again=not _ANSWER_LOST.isdisjoint(flags)):
            messages.move(tx, scope.id, message.seq, message.seq, message.stage, "waiting")
            enqueue(tx, scope, route, message)
    return _conclude(tx, covered)


def _left_unanswered(tx: Tx, scope: Scope, again: bool) -> list[Message]:
    """What was set aside since the operator last wrote.

    If there is none and an answer was lost, it is `again` what the agent has had since its last.
    """
    start, size = scope.operator_seq + 1, tx.limits.admission_batch_size
    if scope.aside_from:
        start = max(start, scope.aside_from)
        aside = messages.latest_in_stage(tx, scope.id, "aside", start, size)
        if theirs := [message for message in aside if message.sender.kind == "external"]:
            return theirs
    recent = reversed(messages.latest_live(tx, scope.id, messages.LAST, size)) if again else ()
    since_reply = itertools.takewhile(lambda message: message.sender.kind == "external", recent)
    return [message for message in since_reply if message.stage == "submitted"][::-1]


def tidy(tx: Tx, scope_id: int) -> None:
    """End a pause whose time is up, and flag messages that have lost their route."""
    scope = scopes.get(tx, scope_id)
    if scope.pause_is_over(tx.now):
        resume(scope)
    if is_stranded(scope, setups.require(tx, scope.account)):
        if scope.triggered_at is not None:
            scopes.raise_flag(tx, scope, Flag.WAITING, "Its route was disabled or deleted.")
        set_aside(tx, scope)
    scopes.save(tx, scope)


def flag(tx: Tx, scope_id: int, name: Flag, detail: str) -> None:
    scopes.raise_flag(tx, scopes.get(tx, scope_id), name, detail)


def pause(tx: Tx, scope: Scope, by: str, until: float | None = None) -> bool:
    """Pause a scope. Tells whether that left behind a due message or an unsent reply."""
    scope.epoch += 1
    scope.paused, scope.paused_until, scope.paused_by = True, until, by
    was_due = scope.triggered_at is not None
    set_aside(tx, scope)
    return revoke_void_replies(tx, scope) or was_due


def take_over(tx: Tx, scope: Scope, by: str, until: float | None) -> None:
    """A person's pause. If it cuts an answer short, the counterpart is now waiting for them."""
    cut_short = pause(tx, scope, by, until)
    if not cut_short and sessions.open_turns(tx, scope.id):
        last = messages.latest_live(tx, scope.id, messages.LAST, 1)
        cut_short = any(message.sender.kind == "external" for message in last)
    if cut_short and scope.operator_seq != scope.last_seq:
        scopes.raise_flag(tx, scope, Flag.WAITING, "It was paused before the agent had answered.")


def resume(scope: Scope) -> None:
    if scope.paused:
        scope.epoch += 1
        scope.paused, scope.paused_until, scope.paused_by = False, None, None
        scope.paused_whole, scope.turns = False, 0


def pause_for_human_reply(tx: Tx, scope: Scope, route: Route | None, by: str) -> None:
    """Apply the route's `pause_on_human_reply`. It never shortens a pause already in force."""
    length = route.pause_on_human_reply if route else False
    if length and not (scope.paused and scope.paused_until is None):
        until = None if length is True else max(tx.now + length, scope.paused_until or 0)
        take_over(tx, scope, by, until)


def note_input(tx: Tx, scope: Scope, route: Route | None, message: Message) -> None:
    """Bring the scope up to date with a message that was just stored as waiting or aside."""
    if message.stage == "aside":
        scope.aside_from = min(scope.aside_from or message.seq, message.seq)
    if message.sender.is_operator:
        scope.operator_seq = max(scope.operator_seq, message.seq)
        revoke_void_replies(tx, scope)
        scopes.clear_flags(tx, scope, (Flag.WAITING, Flag.UNANSWERED))
    elif message.stage == "aside" and message.sender.kind == "external":
        scopes.raise_flag(tx, scope, Flag.WAITING, "A message came during the pause.")
    if message.stage == "waiting" and route:
        enqueue(tx, scope, route, message)


def enqueue(tx: Tx, scope: Scope, route: Route, message: Message) -> None:
    scope.start_waiting(message, tx.now)
    note_triggers(tx, scope, route)


def note_triggers(tx: Tx, scope: Scope, route: Route) -> None:
    if scope.triggered_at is None and immediate_triggers(scope, route):
        scope.triggered_at = tx.now


def set_aside(tx: Tx, scope: Scope) -> None:
    if scope.waiting:
        messages.move(tx, scope.id, scope.waiting_from, messages.LAST, "waiting", "aside")
        scope.aside_from = min(scope.aside_from or scope.waiting_from, scope.waiting_from)
        scope.stop_waiting(scope.waiting, None)


def recount_waiting(tx: Tx, scope: Scope, gone: int) -> None:
    """Account for `gone` messages having left the waiting stage, wherever they stood in it."""
    left = messages.in_stage(tx, scope.id, "waiting", scope.waiting_from, 1)
    scope.stop_waiting(gone, left[0] if left else None)


def revoke_void_replies(tx: Tx, scope: Scope, overruled: bool = False) -> bool:
    """Fail each queued reply that may no longer leave: if `overruled`, every automated one."""
    setup = setups.current(tx, scope.account)
    has_automated = scope.unapproved or scope.queued > scope.queued_by_hand
    if not has_automated and setup and setup.account.can_send:
        return False
    before = scope.queued + scope.unapproved
    for reply in replies.pending(tx, scope.id):
        reason = outbox.void_reason(reply.fence, scope, setup)
        if overruled and reply.fence:
            reason = reason or Reason.OPERATOR_REPLIED
        if reason:
            outbox.settle(reply, Withheld(reason))
            replies.save(tx, scope, reply)
    replies.count_queued(tx, scope)
    return scope.queued + scope.unapproved < before


def publish_setup(tx: Tx, account: str) -> None:
    """Revoke at once what a change has voided, so that undoing the change cannot revive it."""
    setups.refresh(tx, account)
    for scope_id in replies.unsettled_scopes(tx, account):
        scope = scopes.get(tx, scope_id)
        if revoke_void_replies(tx, scope):
            scopes.save(tx, scope)


def _conclude(tx: Tx, covered: list[Scope]) -> Handling:
    for each in covered:
        scopes.save(tx, each)
    scope, attempts = covered[0], [replies.dispatching(tx, each.id) for each in covered]
    return Handling(
        paused=bool(scope.paused),
        paused_until=scope.paused_until,
        paused_by=scope.paused_by,
        epoch=scope.epoch,
        in_flight=[reply.request_id for reply in attempts if reply],
    )
