"""Questions to a person, as rows. The outbox has each one's text, and whether it left."""

from collections.abc import Sequence
from typing import Any

from trilogue.domain.asks import Ask
from trilogue.domain.contacts import Contact
from trilogue.domain.errors import Code, TrilogueError

from .contacts import AMONG
from .transaction import Reader, Tx, to_json

_SELECT = """SELECT asks.id, status, answer, answered_by, account, conversation, text, number,
                    actor, created_at, expires_at, state, reply
             FROM asks CROSS JOIN outbox ON outbox.id = reply"""
_UNSENT = ("pre-send-failed", "confirmed-failed")
_OPEN = f"account = ?1 AND conversation {AMONG} AND status = 'pending' AND expires_at > ?3"


def insert(
    tx: Tx, ask_id: str, reply_id: int, contact: Contact, number: int, expires_at: float
) -> None:
    tx.run(
        "INSERT INTO asks VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', NULL, NULL)",
        *(ask_id, reply_id, contact.alias, contact.conversation, contact.sender),
        *(number, expires_at),
    )


def numbers_in_use(tx: Tx, account: str, names: Sequence[str]) -> list[int]:
    sql = f"""SELECT number FROM asks CROSS JOIN outbox ON outbox.id = reply
              WHERE {_OPEN} AND state NOT IN {_UNSENT}"""
    return [number for (number,) in tx.rows(sql, account, to_json(names), tx.now)]


def has_used(db: Reader, account: str, names: Sequence[str], number: int) -> bool:
    """Whether any of a chat's asks, open or not, has had this number."""
    sql = f"SELECT 1 FROM asks WHERE account = ?1 AND conversation {AMONG} AND number = ?3 LIMIT 1"
    return db.row(sql, account, to_json(names), number) is not None


def open_to(tx: Tx, account: str, names: Sequence[str], sender: str) -> list[Ask]:
    """Those that a sender in a chat with these names may have seen, and can answer."""
    sql = f"""{_SELECT} WHERE {_OPEN} AND sender IN ('', ?4)
              AND (state IN ('dispatching', 'sent', 'result-unknown')
                   OR state = 'pending' AND in_doubt) ORDER BY reply"""
    return [_ask(row, tx.now) for row in tx.rows(sql, account, to_json(names), tx.now, sender)]


def pending_for(db: Reader, account: str, names: Sequence[str], person: str) -> list[str]:
    """The ids of those put to one person, whose direct chat has these names."""
    sql = f"""SELECT id FROM asks WHERE account = ?1 AND status = 'pending'
              AND (conversation {AMONG} OR sender = ?3)"""
    return [ask_id for (ask_id,) in db.rows(sql, account, to_json(names), person)]


def close(tx: Tx, ask_id: str, answer: str | None = None, by: str | None = None) -> None:
    """With no answer, it is cancelled."""
    sql = """UPDATE asks SET status = iif(?1 IS NULL, 'cancelled', 'answered'), answer = ?1,
             answered_by = ?2 WHERE id = ?3 AND status = 'pending'"""
    tx.run(sql, answer, by, ask_id)


def require(db: Reader, ask_id: str, asker: str | None, now: float) -> Ask:
    """With an `asker`, anyone else's is as good as missing."""
    row = db.row(f"{_SELECT} WHERE asks.id = ?1 AND (?2 IS NULL OR actor = ?2)", ask_id, asker)
    if row is None:
        raise TrilogueError(Code.ASK_NOT_FOUND, f"There is no ask {ask_id!r}.")
    return _ask(row, now)


def scope_of(db: Reader, ask_id: str) -> int:
    """The scope that its question was sent in."""
    sql = "SELECT scope FROM asks CROSS JOIN outbox ON outbox.id = reply WHERE asks.id = ?"
    return int(db.value(sql, ask_id))


def latest(
    db: Reader, account: str | None, asker: str | None, now: float, before: int, limit: int
) -> list[tuple[int, Ask]]:
    """The last ones made ahead of the reply `before`, oldest first, with their replies' ids."""
    sql = f"""{_SELECT} WHERE (?1 IS NULL OR account = ?1) AND (?2 IS NULL OR actor = ?2)
              AND reply < ?3 ORDER BY reply DESC LIMIT ?4"""
    rows = db.rows(sql, account, asker, before, limit)
    return [(row[-1], _ask(row, now)) for row in reversed(rows)]


def _ask(row: tuple[Any, ...], now: float) -> Ask:
    id_, status, answer, by, account, conversation, text, number, actor, at, until = row[:11]
    if status in ("pending", "expired"):
        status = "failed" if row[11] in _UNSENT else "expired" if until <= now else status
    return Ask(
        id=id_,
        status=status,
        answer=answer,
        answered_by=by,
        alias=account,
        conversation=conversation,
        question=text,
        number=number,
        asker=actor,
        asked_at=at,
        expires_at=until,
    )
