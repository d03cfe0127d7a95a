"""Bindings, as rows."""

from collections.abc import Sequence
from typing import Any

from trilogue.domain.contacts import Binding, Contact

from .contacts import AMONG
from .transaction import Reader, Tx, to_json

_ONE = "account = ? AND conversation = ? AND sender = ?"
_TO_SCOPE = "session IN (SELECT session FROM generations WHERE scope = ?)"


def save(tx: Tx, binding: Binding) -> None:
    # Each message that a session transmits binds anew, which is no news.
    sql = f"SELECT session, expires_at FROM bindings WHERE {_ONE}"
    if binding.expiresTs or tx.row(sql, *_key(binding)) != (binding.sessionId, None):
        _announce(tx, binding)
    tx.run(
        "REPLACE INTO bindings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *_key(binding),
        *(binding.source, binding.contact_ref, binding.sessionId, binding.provider),
        *(binding.by_operator, binding.createdTs / 1000, binding.lastSeenTs / 1000),
        *(binding.expiresTs and binding.expiresTs / 1000, binding.request_id),
    )


def get(db: Reader, contact: Contact) -> Binding | None:
    row = db.row(f"SELECT * FROM bindings WHERE {_ONE}", *_key(contact))
    return _binding(row) if row else None


def delete(tx: Tx, contact: Contact) -> bool:
    if existed := bool(tx.run(f"DELETE FROM bindings WHERE {_ONE}", *_key(contact))):
        _announce(tx, contact)
    return existed


def _announce(tx: Tx, contact: Contact | Binding) -> None:
    tx.events.append(("account", 0, contact.alias, None))


def match(tx: Tx, account: str, names: Sequence[str], sender: str) -> Binding | None:
    """The one in force for a sender in a chat with these names. A person's own beats the chat's."""
    sql = f"""SELECT * FROM bindings WHERE account = ?1 AND conversation {AMONG}
              AND sender IN ('', ?3) AND coalesce(expires_at > ?4, 1)
              ORDER BY sender = '', id DESC LIMIT 1"""
    row = tx.row(sql, account, to_json(names), sender, tx.now)
    return _binding(row) if row else None


def contacts_of(db: Reader, account: str, names: Sequence[str], person: str) -> list[Contact]:
    """Whatever is bound of one person: their direct chat, by these names, and them in a group."""
    sql = f"""SELECT account, source, contact_ref, conversation, sender FROM bindings
              WHERE account = ?1 AND (conversation {AMONG} OR sender = ?3)"""
    return [Contact(*row) for row in db.rows(sql, account, to_json(names), person)]


def note_seen(tx: Tx, binding: Binding, session: str) -> None:
    """`session` is the one that it points to from now on."""
    sql = f"UPDATE bindings SET seen_at = ?, session = ? WHERE {_ONE}"
    tx.run(sql, tx.now, session, *_key(binding))


def lead_to(db: Reader, scope_id: int) -> bool:
    """Whether any points to a session that this scope has or had."""
    return bool(db.value(f"SELECT 1 FROM bindings WHERE {_TO_SCOPE} LIMIT 1", scope_id))


def repoint(tx: Tx, scope_id: int, session: str) -> None:
    """Those that lead to this scope point to `session` from now on."""
    sql = f"UPDATE bindings SET session = ? WHERE {_TO_SCOPE} RETURNING *"
    for row in tx.rows(sql, session, scope_id):
        _announce(tx, _binding(row))


def latest(
    db: Reader, account: str | None, session: str | None, now: float, before: int, limit: int
) -> list[tuple[int, Binding]]:
    """The last ones made ahead of the id `before`, oldest first, with their ids."""
    sql = """SELECT * FROM bindings WHERE (?1 IS NULL OR account = ?1)
             AND (?2 IS NULL OR session = ?2) AND coalesce(expires_at > ?3, 1) AND id < ?4
             ORDER BY id DESC LIMIT ?5"""
    rows = db.rows(sql, account, session, now, before, limit)
    return [(row[0], _binding(row)) for row in reversed(rows)]


def _key(of: Contact | Binding) -> tuple[str, str, str]:
    return of.alias, of.conversation, of.sender


def _binding(row: tuple[Any, ...]) -> Binding:
    account, conversation, sender, source, contact_ref, session, provider = row[1:8]
    by_operator, created_at, seen_at, expires_at, request_id = row[8:]
    return Binding(
        alias=account,
        source=source,
        contact_ref=contact_ref,
        conversation=conversation,
        sender=sender,
        sessionId=session,
        provider=provider,
        by_operator=bool(by_operator),
        createdTs=round(created_at * 1000),
        lastSeenTs=round(seen_at * 1000),
        expiresTs=expires_at and round(expires_at * 1000),
        request_id=request_id,
    )
