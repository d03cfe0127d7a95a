"""Who wrote a message, judged from evidence and never from its text, and what becomes of it."""

from .accounts import Setup
from .messages import Incoming, Sender, SenderKind, Stage
from .routes import Route

BACKLOG_GRACE = 300.0
"""A message older than this when its account was set up is history, and gets no answer."""


def could_be_echo(message: Incoming, setup: Setup) -> bool:
    """Whether a send that is still under way could turn out to have made this message."""
    return message.origin == "echo" or (
        message.origin != "native" and setup.is_own(message.sender_id)
    )


def attribute(message: Incoming, setup: Setup) -> SenderKind:
    """The sender of a message that matches none of our sends."""
    if message.origin in ("echo", "unknown"):
        return "unknown"
    if message.origin == "native" or setup.is_own(message.sender_id):
        return "human-native"
    return "external"


def is_history(message: Incoming, setup: Setup) -> bool:
    return message.passive or message.occurred_at < setup.account.created_at - BACKLOG_GRACE


def may_reach_agent(sender: Sender, route: Route | None) -> bool:
    if sender.kind == "external":
        return route is None or route.allows(sender.id)
    return sender.kind != "unknown"


def live_stage(route: Route | None, paused: bool) -> Stage:
    """The stage of a fresh message from a sender whom an agent may hear."""
    if route is None:
        return "kept"
    return "aside" if paused else "waiting"


def first_stage(
    message: Incoming, sender: Sender, setup: Setup, route: Route | None, paused: bool
) -> Stage:
    is_other_bot = message.origin == "bot" and sender.kind == "external"
    if is_other_bot or not may_reach_agent(sender, route):
        return "barred"
    return "kept" if is_history(message, setup) else live_stage(route, paused)


def page_order(message: Incoming) -> tuple[float, int, str]:
    """By time, then by id, with "9" before "10"."""
    return message.occurred_at, len(message.id), message.id
