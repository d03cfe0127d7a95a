"""Input that is addressed to a session and not said in its chat, until a turn takes it."""

from collections.abc import Iterable

import msgspec

from trilogue.domain.entries import UserMessage
from trilogue.domain.free_sessions import Urgency
from trilogue.domain.scopes import Scope

from . import scopes
from .transaction import Reader, Tx, to_json

_decode = msgspec.json.Decoder(UserMessage).decode


def queue(tx: Tx, scope: Scope, entry: UserMessage, urgency: Urgency) -> int:
    """Returns the id by which it can be withdrawn."""
    origin = (entry.relay.scope, entry.relay.seq) if entry.relay else (None, None)
    sql = "INSERT INTO prompts VALUES (NULL, ?, ?, ?, ?, ?)"
    tx.run(sql, scope.id, urgency, *origin, to_json(entry))
    scope.prompts += 1
    return tx.connection.last_insert_rowid()


def take(tx: Tx, scope: Scope, mid_turn: bool) -> tuple[UserMessage, Urgency] | None:
    """The next one, and how it enters.

    An interrupt goes first, and only a steer enters a turn that is running.
    """
    sql = """DELETE FROM prompts WHERE id = coalesce(
                 (SELECT min(id) FROM prompts WHERE scope = ?1 AND urgency = ?2),
                 (SELECT min(id) FROM prompts WHERE scope = ?1 AND NOT ?3))
             RETURNING entry, urgency"""
    first: Urgency = "steer" if mid_turn else "interrupt"
    if (row := tx.row(sql, scope.id, first, mid_turn)) is None:
        return None
    scope.prompts -= 1
    return _decode(row[0]), first if row[1] == first else "next-turn"


def withdraw(tx: Tx, scope: Scope, prompt_id: int) -> None:
    scope.prompts -= tx.run("DELETE FROM prompts WHERE id = ? AND scope = ?", prompt_id, scope.id)


def queued(db: Reader, scope_id: int) -> list[UserMessage]:
    rows = db.rows("SELECT entry FROM prompts WHERE scope = ?", scope_id)
    return [_decode(entry) for (entry,) in rows]


def scopes_with_any(db: Reader, account: str) -> list[int]:
    sql = f"SELECT DISTINCT scope FROM {scopes.joined('prompts', account)} WHERE account = ?"
    return [scope_id for (scope_id,) in db.rows(sql, account)]


def take_relayed(tx: Tx, scope: Scope) -> list[tuple[int, int]]:
    """Take out those that are contacts' messages. Returns the scope and `seq` of each."""
    sql = "DELETE FROM prompts WHERE scope = ? AND origin IS NOT NULL RETURNING origin, origin_seq"
    taken = tx.rows(sql, scope.id)
    scope.prompts -= len(taken)
    return taken


def relayed_from(db: Reader, scope_ids: Iterable[int]) -> list[tuple[int, int, int, int]]:
    """These scopes' queued messages: each one's id and target, and its own scope and `seq`."""
    sql = "SELECT id, scope, origin, origin_seq FROM prompts WHERE origin = ?"
    return sorted(row for scope_id in scope_ids for row in db.rows(sql, scope_id))


def drop_all(tx: Tx, scope: Scope) -> None:
    scope.prompts = 0
    tx.run("DELETE FROM prompts WHERE scope = ?", scope.id)
