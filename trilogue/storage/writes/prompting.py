"""A free session's life: started, prompted, interrupted, killed and revived."""

from collections.abc import Iterable

from trilogue.domain.accounts import AccountRecord, Authorization, Identity, Setup
from trilogue.domain.entries import Entry, TurnEnd, UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import MOST_QUEUED, SESSIONS, FreeSession, Prompted, Urgency
from trilogue.domain.routes import ALL, RouteRecord
from trilogue.domain.scopes import Flag, GenerationRecord, generation_key
from trilogue.domain.spawning import Spawn

from .. import free_sessions, prompts, scopes, sessions, setups, workspaces
from ..transaction import Tx

_ROUTE = RouteRecord(id="sessions", account=SESSIONS, kind="direct", target=ALL)


def start(tx: Tx, spawn: Spawn, parent: str | None, label: str) -> FreeSession:
    workspaces.get(tx, spawn.workspace)
    key, session_id = generation_key(_ROUTE, _setup(tx)), tx.world.new_id("sess")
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


def deliver(tx: Tx, session: FreeSession, entry: UserMessage, urgency: Urgency) -> tuple[int, bool]:
    """Queue input for a live session. Returns the prompt's id, and whether the session was busy."""
    scope = scopes.get(tx, session.scope)
    is_running = bool(sessions.open_turns(tx, scope.id))
    was_busy = is_running or scope.prompts > 0
    scope.epoch += is_running and urgency == "interrupt"
    prompt_id = prompts.queue(tx, scope, entry, urgency)
    scopes.clear_flags(tx, scope, [Flag.AGENT_FAILED])
    scopes.save(tx, scope)
    return prompt_id, was_busy


def prompt(tx: Tx, session_id: str, entry: UserMessage, interrupt: bool) -> Prompted:
    session = free_sessions.require(tx, session_id)
    check_reachable(tx, session)
    _, was_busy = deliver(tx, session, entry, "interrupt" if interrupt else "next-turn")
    if not was_busy:
        return Prompted(sessionId=session_id, delivery="started")
    if interrupt:
        return Prompted(sessionId=session_id, delivery="interrupted")
    return Prompted(sessionId=session_id, delivery="queued", note="It waits for the next turn.")


def check_reachable(tx: Tx, session: FreeSession) -> None:
    if session.ended_at is not None:
        raise TrilogueError(Code.CONFLICT, f"The session {session.id} was killed: revive it first.")
    if scopes.get(tx, session.scope).prompts >= MOST_QUEUED:
        raise TrilogueError(Code.TOO_MANY, f"{MOST_QUEUED:,} prompts wait for it already.")


def kill(tx: Tx, session: FreeSession) -> None:
    if session.ended_at is None:
        scope = scopes.get(tx, session.scope)
        flag_relayed(tx, prompts.take_all(tx, scope), "Its session was killed before reading it.")
        scope.epoch += 1
        scope.paused = True
        scopes.save(tx, scope)
        free_sessions.set_ended(tx, session, tx.now)


def revive(tx: Tx, session: FreeSession) -> FreeSession:
    if session.ended_at is not None:
        scope = scopes.get(tx, session.scope)
        scope.epoch += 1
        scope.paused = False
        scopes.save(tx, scope)
        free_sessions.set_ended(tx, session, None)
    return free_sessions.require(tx, session.id)


def note_turn_end(tx: Tx, scope_id: int, entries: Iterable[Entry], end: TurnEnd) -> None:
    """Wake those who wait for a session to finish, and flag those whom it has failed."""
    if end.result == "failed":
        flag_relayed(tx, entries, f"Its session failed. {end.detail}")
    scopes.save(tx, scopes.get(tx, scope_id))


def flag_relayed(tx: Tx, entries: Iterable[Entry], detail: str) -> None:
    """A person whose message a session will never answer is left waiting for the operator."""
    for entry in entries:
        if isinstance(entry, UserMessage) and entry.relay:
            scopes.raise_flag(tx, scopes.get(tx, entry.relay.scope), Flag.WAITING, detail)


def _setup(tx: Tx) -> Setup:
    if setups.current(tx, SESSIONS) is None:
        account = AccountRecord(
            name=SESSIONS,
            platform="session",
            options={},
            declared=False,
            receive_only=True,
            identity=Identity(""),
            authorization=Authorization("ready"),
            created_at=tx.now,
        )
        setups.save_account(tx, account)
        setups.save_route(tx, _ROUTE)
        setups.refresh(tx, SESSIONS)
    return setups.require(tx, SESSIONS)
