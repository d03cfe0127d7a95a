"""Free sessions, as rows."""

from typing import Any

import msgspec

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import FreeSession, SessionSummary
from trilogue.domain.scopes import Flag
from trilogue.domain.spawning import Spawn

from . import scopes
from .transaction import Reader, Tx, to_json

_SELECT = "SELECT * FROM free_sessions"
_BUSY = """FROM free_sessions AS free JOIN scopes ON scopes.id = free.scope WHERE ended_at IS NULL
           AND (prompts OR EXISTS (SELECT 1 FROM open_turns WHERE scope = scopes.id))"""
_WORKING = f"""{_BUSY} AND NOT EXISTS (
               SELECT 1 FROM flags WHERE scope = scopes.id AND flag = '{Flag.QUARANTINED}')"""
_decode_spawn = msgspec.json.Decoder(Spawn).decode


def insert(tx: Tx, session: FreeSession) -> None:
    tx.run(
        "INSERT INTO free_sessions VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
        *(session.id, session.scope, session.parent, session.depth, session.label),
        *(to_json(session.spawn), session.started_at),
    )


def set_ended(tx: Tx, session: FreeSession, at: float | None) -> None:
    tx.run("UPDATE free_sessions SET ended_at = ? WHERE scope = ?", at, session.scope)


def get(db: Reader, session: str) -> FreeSession | None:
    row = db.row(f"{_SELECT} WHERE id = ?", session)
    return _session(row) if row else None


def require(db: Reader, session: str) -> FreeSession:
    if found := get(db, session):
        return found
    raise TrilogueError(Code.SESSION_NOT_FOUND, f"There is no free session {session!r}.")


def live_branches(db: Reader, parent: str) -> int:
    """A killed child counts while anything under it lives, or kills would make endless room."""
    sql = """WITH RECURSIVE tree (id, branch, ended_at) AS (
                 SELECT id, id, ended_at FROM free_sessions WHERE parent = ?
                 UNION ALL
                 SELECT below.id, branch, below.ended_at FROM tree
                 JOIN free_sessions below ON below.parent = tree.id WHERE tree.ended_at IS NOT NULL
             ) SELECT count(DISTINCT branch) FROM tree WHERE ended_at IS NULL"""
    return int(db.value(sql, parent))


def is_busy(db: Reader, session: str) -> bool:
    return bool(db.value(f"SELECT 1 {_BUSY} AND free.id = ?", session))


def is_working(db: Reader, session: str) -> bool:
    """Whether it is busy, and will get to the end of that without help."""
    return bool(db.value(f"SELECT 1 {_WORKING} AND free.id = ?", session))


def working_children(db: Reader, parent: str) -> list[str]:
    sql = f"SELECT free.id {_WORKING} AND parent = ? ORDER BY free.scope"
    return [child for (child,) in db.rows(sql, parent)]


def count_waking_turn(tx: Tx, session: str, turn: int, window: float) -> int:
    """Note that a session gives work to another in a turn. Returns how many turns have, lately."""
    sql = """INSERT INTO waking_turns VALUES (?1, ?2, 1, ?3) ON CONFLICT DO UPDATE SET
                 turns = iif(since + ?4 <= ?3, 1, turns + (latest != ?2)),
                 since = iif(since + ?4 <= ?3, ?3, since), latest = ?2
             RETURNING turns"""
    return int(tx.value(sql, session, turn, tx.now, window))


def forget_waking_turns(tx: Tx, session: str) -> None:
    tx.run("DELETE FROM waking_turns WHERE session = ?", session)


def is_within(db: Reader, session: str, ancestor: str) -> bool:
    """Whether a session is `ancestor`, or descends from it."""
    current: str | None = session
    while current and current != ancestor:
        current = db.value("SELECT parent FROM free_sessions WHERE id = ?", current)
    return current is not None


def latest(
    db: Reader, near: FreeSession | None, parent: str | None, alive: bool, before: int, limit: int
) -> list[FreeSession]:
    """The last ones started ahead of the scope `before`, oldest first."""
    sql = f"""{_SELECT} WHERE scope < ?1 AND (?2 IS NULL OR parent = ?2)
              AND NOT (?3 AND ended_at IS NOT NULL)
              AND (?4 IS NULL OR ?4 IN (id, parent) OR id IS ?5) ORDER BY scope DESC LIMIT ?6"""
    own = (near.id, near.parent) if near else (None, None)
    return [_session(row) for row in reversed(db.rows(sql, before, parent, alive, *own, limit))]


def summary(db: Reader, session: FreeSession) -> SessionSummary:
    scope, spawn = scopes.read(db, session.scope), session.spawn
    is_killed = session.ended_at is not None
    flags = scopes.flags(db, scope.id)
    return SessionSummary(
        sessionId=session.id,
        label=session.label,
        status="killed" if is_killed else "busy" if is_busy(db, session.id) else "idle",
        parentSessionId=session.parent,
        depth=session.depth,
        role=spawn.role,
        preset=spawn.preset,
        harness=spawn.harness,
        model=spawn.model,
        workspace=spawn.workspace,
        cwd=spawn.cwd,
        queued=scope.prompts,
        error=flags.get(Flag.QUARANTINED) or flags.get(Flag.AGENT_FAILED),
        started_at=session.started_at,
        ended_at=session.ended_at,
    )


def _session(row: tuple[Any, ...]) -> FreeSession:
    id_, scope, parent, depth, label, spawn, started_at, ended_at = row
    return FreeSession(
        id=id_,
        scope=scope,
        parent=parent,
        depth=depth,
        label=label,
        spawn=_decode_spawn(spawn),
        started_at=started_at,
        ended_at=ended_at,
    )
