"""Harnesses' sessions, and their permission requests."""

import attrs
import msgspec

from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.harnesses import Permission, PermissionAnswer, Standing
from trilogue.domain.scopes import Flag

from . import prompts, scopes
from .transaction import Reader, Tx, to_json

_MOST_CARRIED = 20


def standing(db: Reader, session: str) -> Standing:
    row = db.row("SELECT * FROM harness_sessions WHERE session = ?", session)
    return Standing(*row[1:]) if row else Standing()


def save_standing(tx: Tx, session: str, new: Standing) -> None:
    sql = "INSERT OR REPLACE INTO harness_sessions VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, session, *attrs.astuple(new))


def inputs(db: Reader, session: str, start: int) -> list[tuple[int, UserMessage]]:
    """The latest from a position on. There are several if turns failed before giving theirs."""
    sql = """SELECT position, entry FROM entries WHERE session = ? AND position >= ?
             AND kind = 'user' ORDER BY position DESC LIMIT ?"""
    rows = reversed(db.rows(sql, session, start, _MOST_CARRIED))
    return [(position, msgspec.json.decode(entry, type=UserMessage)) for position, entry in rows]


def wake(tx: Tx, scope_id: int, session: str, text: str) -> None:
    scope = scopes.get(tx, scope_id)
    if scope.session == session and not scope.paused:
        prompts.queue(tx, scope, UserMessage(text, "runtime"), "next-turn")
        scopes.save(tx, scope)


def ask(tx: Tx, scope_id: int, request: Permission) -> None:
    sql = "INSERT INTO permissions VALUES (?, ?, ?, ?, NULL)"
    tx.run(sql, request.id, scope_id, request.sessionId, to_json(request))
    _show(tx, scope_id)


def waiting(db: Reader, session: str | None) -> list[Permission]:
    sql = """SELECT request FROM permissions WHERE answer IS NULL AND (?1 IS NULL OR session = ?1)
             ORDER BY rowid"""
    return [msgspec.json.decode(request, type=Permission) for (request,) in db.rows(sql, session)]


def require(db: Reader, request_id: str) -> Permission:
    request = db.value(
        "SELECT request FROM permissions WHERE id = ? AND answer IS NULL", request_id
    )
    if request is None:
        problem = f"No request {request_id!r} is waiting. It may have been answered or cancelled."
        raise TrilogueError(Code.PERMISSION_NOT_FOUND, problem)
    return msgspec.json.decode(request, type=Permission)


def respond(tx: Tx, given: PermissionAnswer) -> None:
    sql = "UPDATE permissions SET answer = ? WHERE id = ? RETURNING scope"
    scope_id = tx.value(sql, to_json(given), given.id)
    _show(tx, scope_id)
    scopes.wake_waiters(tx, scope_id)


def answer(db: Reader, request_id: str) -> PermissionAnswer | None:
    given = db.value("SELECT answer FROM permissions WHERE id = ?", request_id)
    return msgspec.json.decode(given, type=PermissionAnswer) if given else None


def withdraw(tx: Tx, scope_id: int, session: str, request_id: str | None) -> None:
    """One request of the session's, or all."""
    sql = "DELETE FROM permissions WHERE session = ?1 AND (?2 IS NULL OR id = ?2)"
    if tx.run(sql, session, request_id):
        _show(tx, scope_id)


def _show(tx: Tx, scope_id: int) -> None:
    """The flag names the oldest request that waits."""
    sql = """SELECT request ->> 'title' FROM permissions WHERE scope = ? AND answer IS NULL
             ORDER BY rowid LIMIT 1"""
    if title := tx.value(sql, scope_id):
        detail = f"The agent asks leave for: {title}"
        scopes.raise_flag(tx, scopes.get(tx, scope_id), Flag.PERMISSION, detail)
    else:
        scopes.clear_flags(tx, scopes.get(tx, scope_id), [Flag.PERMISSION])
