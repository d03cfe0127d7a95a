"""Keeping a scope's account of its waiting messages in step with their rows."""

import itertools

from trilogue.domain.messages import Message
from trilogue.domain.routes import Route
from trilogue.domain.scopes import Scope
from trilogue.domain.triggers import immediate_triggers

from .. import messages, setups
from ..transaction import Tx


def enqueue(tx: Tx, scope: Scope, route: Route, message: Message) -> None:
    scope.start_waiting(message, tx.now)
    note_triggers(tx, scope, route)


def note_triggers(tx: Tx, scope: Scope, route: Route) -> None:
    if scope.triggered_at is None and immediate_triggers(scope, route):
        scope.triggered_at = tx.now


def review_triggers(scope: Scope, route: Route) -> None:
    """Some have stopped waiting, and the rest are due only on their own account."""
    if not immediate_triggers(scope, route):
        scope.triggered_at = None


def make_due(tx: Tx, scope: Scope) -> None:
    """What the operator hands over needs no mention."""
    if scope.triggered_at is None:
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
    if route := setups.require(tx, scope.account).route_for(scope.kind, scope.conversation):
        review_triggers(scope, route)


def hand_over(tx: Tx, scope: Scope, route: Route, again: bool) -> None:
    """Have the messages that nobody has answered wait for the agent."""
    for message in left_unanswered(tx, scope, again):
        requeue(tx, scope, route, message)
        make_due(tx, scope)


def requeue(tx: Tx, scope: Scope, route: Route, message: Message) -> None:
    messages.move(tx, scope.id, message.seq, message.seq, message.stage, "waiting")
    enqueue(tx, scope, route, message)


def left_unanswered(tx: Tx, scope: Scope, again: bool) -> list[Message]:
    """What was set aside since the operator last wrote.

    If there is none and an answer was lost, it is `again` the counterparts' last run of messages.
    """
    start, size = scope.operator_seq + 1, tx.limits.admission_batch_size
    if scope.aside_from:
        start = max(start, scope.aside_from)
        aside = messages.latest_in_stage(tx, scope.id, "aside", start, size)
        if theirs := [message for message in aside if message.sender.kind == "external"]:
            return theirs
    recent = reversed(messages.latest_live(tx, scope.id, messages.LAST, size)) if again else ()
    for is_theirs, run in itertools.groupby(recent, lambda each: each.sender.kind == "external"):
        if is_theirs:
            return [message for message in run if message.stage in ("submitted", "aside")][::-1]
    return []
