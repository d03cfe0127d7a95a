"""A free session's life: started, prompted, interrupted, killed and revived."""

from collections.abc import Iterable

from trilogue.domain.accounts import Setup, without_credentials
from trilogue.domain.entries import Attested, Entry, UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import (
    MOST_QUEUED,
    SESSIONS,
    Author,
    FreeSession,
    Prompted,
    Urgency,
)
from trilogue.domain.mail import lowered
from trilogue.domain.routes import ALL, RouteRecord
from trilogue.domain.scopes import Flag, GenerationRecord
from trilogue.domain.spawning import SessionSettings, Spawn
from trilogue.storage import free_sessions, mail, prompts, scopes, sessions, setups, workspaces
from trilogue.storage.transaction import Tx

from ..transmitter import recalling
from . import mail_reading

STRANDED = "Its session keeps crashing."

_HOUR = 3600
_ROUTE = RouteRecord(id="sessions", account=SESSIONS, kind="direct", target=ALL)


def start(
    tx: Tx, spawn: Spawn, parent: str | None, label: str, session_id: str | None = None
) -> FreeSession:
    workspaces.get(tx, spawn.workspace)
    key, session_id = _setup(tx).generation_of(_ROUTE), session_id or tx.world.new_id("sess")
    scope = scopes.ensure(tx, SESSIONS, session_id, "")
    generation = GenerationRecord(
        session_id, scope.id, key, _ROUTE.id, spawn.workspace, spawn.preset, None
    )
    sessions.open_generation(tx, scope, generation)
    scopes.save(tx, scope)
    session = FreeSession(
        id=session_id,
        scope=scope.id,
        parent=parent,
        depth=free_sessions.require(tx, parent).depth + 1 if parent else 0,
        label=label,
        spawn=spawn,
        started_at=tx.now,
    )
    free_sessions.insert(tx, session)
    tx.events.append(("customer", scope.id, None, None))
    return session


def check_room(tx: Tx, parent_id: str, settings: SessionSettings) -> None:
    """Call it in the write that starts a child, so that no race gets past the limits."""
    parent = free_sessions.require(tx, parent_id)
    if parent.ended_at is not None:
        raise TrilogueError(Code.FORBIDDEN, "This session has ended.")
    if parent.depth >= settings.max_depth:
        problem = f"This session is at depth {parent.depth}, and max_depth allows none below it."
        raise TrilogueError(Code.TOO_MANY, problem)
    if free_sessions.live_branches(tx, parent_id) >= settings.max_children:
        problem = f"max_children allows a session {settings.max_children} alive: kill one first."
        raise TrilogueError(Code.TOO_MANY, problem)


def deliver(tx: Tx, session: FreeSession, entry: UserMessage, urgency: Urgency) -> tuple[int, bool]:
    """Queue input for a live session. Returns the prompt's id, and whether the session was busy."""
    scope = scopes.get(tx, session.scope)
    is_running = bool(sessions.open_turns(tx, scope.id))
    was_busy = is_running or scope.prompts > 0
    scope.epoch += is_running and urgency == "interrupt"
    prompt_id = prompts.queue(tx, scope, entry, urgency if was_busy else "next-turn")
    scopes.clear_flags(tx, scope, [Flag.AGENT_FAILED])
    scopes.save(tx, scope)
    return prompt_id, was_busy


def prompt(
    tx: Tx,
    session_id: str,
    text: str,
    author: Author,
    interrupt: bool = False,
    can_steer: bool = False,
) -> Prompted:
    session = free_sessions.require(tx, session_id)
    _check_reachable(tx, session)
    if author.session:
        entry = UserMessage(text, "session", sender=_attest_parent(tx, session, author))
    else:
        entry = UserMessage(text, "operator")
        free_sessions.forget_waking_turns(tx, session.id)
        lift_quarantine(tx, session)
    urgency, note = lowered(
        "interrupt" if interrupt else "next-turn", author.may_interrupt, can_steer
    )
    _, was_busy = deliver(tx, session, entry, urgency)
    if not was_busy:
        return Prompted(sessionId=session_id, delivery="started")
    if urgency == "next-turn":
        note = note or "It waits for the next turn."
        return Prompted(sessionId=session_id, delivery="queued", note=note)
    is_steer = urgency == "steer"
    return Prompted(
        sessionId=session_id, delivery="steered" if is_steer else "interrupted", note=note
    )


def _attest_parent(tx: Tx, child: FreeSession, author: Author) -> Attested:
    if child.parent is None or child.parent != author.session:
        raise TrilogueError(Code.FORBIDDEN, "A session may prompt only its own children.")
    if problem := stuck_child(tx, child, author):
        raise TrilogueError(Code.CONFLICT, problem)
    if problem := count_waking(tx, author):
        raise TrilogueError(Code.TOO_MANY, problem)
    parent = free_sessions.require(tx, child.parent)
    return Attested(
        relation="parent",
        kind="prompt",
        messageId=tx.world.new_id("prompt"),
        sessionId=parent.id,
        label=parent.label or None,
    )


def stuck_child(tx: Tx, session: FreeSession, author: Author) -> str | None:
    """Why the author would wait in vain for work that it gave to its child now, if it would."""
    is_parent = author.session is not None and author.session == session.parent
    if is_parent and Flag.QUARANTINED in scopes.flags(tx, session.scope):
        return f"The session {session.id} kept crashing: kill it, and start another."
    return None


def count_waking(tx: Tx, author: Author) -> str | None:
    """Why the author may not give work to another session now, if it may not.

    Any loop of sessions needs each of them to do so in turn after turn, so turns are counted.
    Reports from a thousand children, or prompts to them all, count as one each.
    """
    if author.session is None:
        return None
    for turn in sessions.open_turns(tx, free_sessions.require(tx, author.session).scope):
        if free_sessions.count_waking_turn(tx, author.session, turn.start, _HOUR) > author.turn_cap:
            return (
                f"This session has given work to others in {author.turn_cap} turns within an "
                "hour, which looks like a loop. Stop, or wait for a person's prompt."
            )
    return None


def _check_reachable(tx: Tx, session: FreeSession) -> None:
    if session.ended_at is not None:
        raise TrilogueError(Code.CONFLICT, f"The session {session.id} was killed: revive it first.")
    # Messages have a limit of their own, and must not crowd out a person.
    if scopes.get(tx, session.scope).prompts - mail.count(tx, session.id, "queued") >= MOST_QUEUED:
        raise TrilogueError(Code.TOO_MANY, f"{MOST_QUEUED:,} prompts wait for it already.")


def lift_quarantine(tx: Tx, session: FreeSession) -> None:
    scopes.clear_flags(tx, scopes.get(tx, session.scope), [Flag.QUARANTINED])


def kill(tx: Tx, session: FreeSession) -> None:
    if session.ended_at is None:
        scope = scopes.get(tx, session.scope)
        recalling.recall(tx, scope, "Its session was killed before reading it.")
        prompts.drop_all(tx, scope)
        mail.move_all(tx, session.id, "queued", "parked")
        scope.epoch += 1
        scope.paused = True
        scopes.save(tx, scope)
        free_sessions.set_ended(tx, session, tx.now)


def revive(tx: Tx, session: FreeSession) -> FreeSession:
    if session.ended_at is not None:
        scope = scopes.get(tx, session.scope)
        scope.epoch += 1
        scope.paused = False
        mail_reading.requeue(tx, scope)
        scopes.save(tx, scope)
        free_sessions.set_ended(tx, session, None)
    return free_sessions.require(tx, session.id)


def flag_relayed(tx: Tx, entries: Iterable[Entry], detail: str) -> None:
    """A person whose message a session will never answer is left waiting for the operator."""
    for entry in entries:
        if isinstance(entry, UserMessage) and entry.relay:
            scopes.raise_flag(tx, scopes.get(tx, entry.relay.scope), Flag.WAITING, detail)


def _setup(tx: Tx) -> Setup:
    if setups.current(tx, SESSIONS) is None:
        setups.save_account(tx, without_credentials(SESSIONS, "session", tx.now))
        setups.save_route(tx, _ROUTE)
        setups.refresh(tx, SESSIONS)
    return setups.require(tx, SESSIONS)
