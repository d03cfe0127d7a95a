"""Starting sessions. A parent's limits are checked in the write, so no race gets past them."""

from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import FreeSession
from trilogue.domain.spawning import SessionSettings, Spawn

from .. import free_sessions
from ..transaction import Tx
from . import prompting


def start(tx: Tx, spawn: Spawn, label: str, first: UserMessage | None) -> FreeSession:
    """Start a session that has no parent, for the runtime's own ends."""
    session = prompting.start(tx, spawn, None, label)
    if first:
        prompting.deliver(tx, session, first, "next-turn")
    return session


def check_room(tx: Tx, parent_id: str, settings: SessionSettings) -> None:
    parent = free_sessions.require(tx, parent_id)
    if parent.ended_at is not None:
        raise TrilogueError(Code.FORBIDDEN, "This session has ended.")
    if parent.depth >= settings.max_depth:
        problem = f"This session is at depth {parent.depth}, and max_depth allows none below it."
        raise TrilogueError(Code.TOO_MANY, problem)
    if free_sessions.live_branches(tx, parent_id) >= settings.max_children:
        problem = f"max_children allows a session {settings.max_children} alive: kill one first."
        raise TrilogueError(Code.TOO_MANY, problem)
