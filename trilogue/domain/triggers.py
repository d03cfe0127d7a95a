"""When a scope's waiting messages, and its queued replies, are due."""

from .accounts import Setup
from .entries import Trigger
from .routes import Route
from .scopes import Scope

DEBOUNCE_DEADLINE = 5
"""A burst that never ends is cut after this many debounce periods."""
ALBUM_PAUSE = 1.0
"""The debounce that an album gets in any case, since nothing marks its end."""


def immediate_triggers(scope: Scope, route: Route) -> list[Trigger]:
    """The reasons to admit the waiting messages that do not depend on the time."""
    if not scope.waiting:
        return []
    reasons: list[Trigger] = []
    if scope.kind == "direct":
        reasons.append("direct")
    if route.mention and scope.mention_seq >= scope.waiting_from:
        reasons.append("mention")
    if route.every_n and scope.waiting >= route.every_n:
        reasons.append("every-n")
    if scope.operator_seq >= scope.waiting_from:
        reasons.append("operator")
    return reasons


def triggers(scope: Scope, route: Route, now: float) -> tuple[Trigger, ...]:
    reasons = immediate_triggers(scope, route)
    if scope.waiting and route.interval and scope.waiting_since + route.interval <= now:
        reasons.append("fixed-interval")
    if not reasons and scope.triggered_at is not None:
        # They were handed over, or became due under other triggers or in another kind of chat.
        reasons.append("carried-over")
    return tuple(reasons)


def admission_due(scope: Scope, setup: Setup) -> float | None:
    """When the waiting messages go to an agent, if no more arrive."""
    if not scope.waiting or scope.paused or setup.account.paused or not setup.account.can_send:
        return None
    route = setup.route_for(scope.kind, scope.conversation)
    if route is None:
        return None
    interval_ends = scope.waiting_since + route.interval if route.interval else None
    reasons = immediate_triggers(scope, route)
    if not reasons and scope.triggered_at is None:
        return interval_ends
    debounce = route.debounce or ALBUM_PAUSE * scope.in_album
    if not debounce or "operator" in reasons:  # No reply can leave until that is read.
        return 0.0
    deadline = (scope.triggered_at or scope.waiting_since) + DEBOUNCE_DEADLINE * debounce
    return min(scope.last_input_at + debounce, deadline, interval_ends or deadline)


def is_stranded(scope: Scope, setup: Setup) -> bool:
    """Messages are waiting for a route that has since been disabled or deleted."""
    return bool(scope.waiting) and setup.route_for(scope.kind, scope.conversation) is None


def sending_due(scope: Scope, held: bool) -> float | None:
    return scope.quiet_until if (scope.queued_by_hand if held else scope.queued) else None


def next_due(scope: Scope, setup: Setup) -> float | None:
    """When a scope with no actor next needs one."""
    if scope.prompts or is_stranded(scope, setup):
        return 0.0
    times = (admission_due(scope, setup), sending_due(scope, False), scope.paused_until)
    return min((time for time in times if time is not None), default=None)


def is_due(time: float | None, now: float) -> bool:
    return time is not None and time <= now
