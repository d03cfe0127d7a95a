"""Whom an account attends to: its owners, its pairings, and where each person writes from."""

import hashlib

from trilogue.domain.accounts import Setup
from trilogue.domain.contacts import Contact, Owner, Pairing
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Kind, Sender

from .transaction import Reader, Tx, to_json

AMONG = "IN (SELECT value FROM json_each(?2))"
# A room may have gained members since its person last wrote in it.
_STILL_DIRECT = """direct_chats AS chat WHERE account = ? AND NOT EXISTS (
    SELECT 1 FROM scopes WHERE account = chat.account AND conversation = chat.conversation
    AND kind = 'group' AND kind_is_known)"""
_TABLES = ("bindings", "direct_chats", "owners", "pairings", "watched")


def is_attended(db: Reader, account: str) -> bool:
    """Whether it has a binding, an open ask or a pairing."""
    sql = """SELECT EXISTS (SELECT 1 FROM bindings WHERE account = ?1)
             OR EXISTS (SELECT 1 FROM asks WHERE account = ?1 AND status = 'pending')
             OR EXISTS (SELECT 1 FROM pairings WHERE account = ?1 AND hash IS NOT NULL)"""
    return bool(db.value(sql, account))


def expects(
    db: Reader, setup: Setup, kind: Kind, conversation: str, sender: str, now: float
) -> bool:
    """Whether a message here could be an owner's, a bound contact's, an answer or a code."""
    account, names = setup.account.name, {conversation}
    if kind == "direct":
        names |= {sender, *names_of(db, account, conversation)}
    sql = f"""SELECT EXISTS (SELECT 1 FROM bindings WHERE account = ?1 AND conversation {AMONG}
                             AND coalesce(expires_at > ?3, 1))
              OR EXISTS (SELECT 1 FROM asks WHERE account = ?1 AND conversation {AMONG}
                         AND status = 'pending' AND expires_at > ?3)
              OR ?4 AND EXISTS (SELECT 1 FROM pairings WHERE account = ?1 AND hash IS NOT NULL
                                AND expires_at > ?3)"""
    is_owners = not setup.owners.isdisjoint(names)
    return is_owners or bool(db.value(sql, account, to_json(names), now, kind == "direct"))


def next_expiry(db: Reader, account: str) -> float | None:
    sql = """SELECT min(due) FROM (
        SELECT min(expires_at) AS due FROM bindings WHERE account = ?1 AND expires_at IS NOT NULL
        UNION ALL SELECT expires_at FROM asks WHERE account = ?1 AND status = 'pending'
        UNION ALL SELECT expires_at FROM pairings WHERE account = ?1 AND hash IS NOT NULL
        UNION ALL SELECT due_at FROM parked CROSS JOIN scopes ON id = scope
                  WHERE due_at IS NOT NULL AND account = ?1)"""
    due: float | None = db.value(sql, account)
    return due


def expire(tx: Tx, account: str) -> list[Contact]:
    """Returns those whose bindings have ended."""
    for sql in (
        "UPDATE asks SET status = 'expired' WHERE account = ? AND status = 'pending'",
        "UPDATE pairings SET hash = NULL WHERE account = ? AND hash IS NOT NULL",
    ):
        tx.run(f"{sql} AND expires_at <= ?", account, tx.now)
    sql = """DELETE FROM bindings WHERE account = ? AND expires_at <= ?
             RETURNING account, source, contact_ref, conversation, sender"""
    return [Contact(*row) for row in tx.rows(sql, account, tx.now)]


def forget(tx: Tx, account: str) -> None:
    for table in _TABLES:
        tx.run(f"DELETE FROM {table} WHERE account = ?", account)
    tx.run("UPDATE asks SET status = 'cancelled' WHERE account = ? AND status = 'pending'", account)


def note_direct_chat(tx: Tx, account: str, person: str, conversation: str) -> bool:
    """Tells whether it is news."""
    sql = """INSERT INTO direct_chats VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET conversation = ?3 WHERE conversation != ?3"""
    return bool(tx.run(sql, account, person, conversation))


def chat_of(db: Reader, account: str, name: str) -> str:
    """The conversation that an id stands for: a person's direct chat, or else itself."""
    sql = f"SELECT conversation FROM {_STILL_DIRECT} AND person = ?"
    return str(db.value(sql, account, name) or name)


def names_of(db: Reader, account: str, conversation: str) -> list[str]:
    """A conversation's id, and that of the person whose direct chat it is."""
    sql = f"SELECT person FROM {_STILL_DIRECT} AND conversation = ?"
    return [conversation, *(person for (person,) in db.rows(sql, account, conversation))]


def paired_owners(db: Reader, account: str | None) -> list[Owner]:
    """The latest first."""
    sql = """SELECT account, person, owners.name, paired_at FROM owners
             JOIN accounts ON accounts.name = account AND NOT deleted
             WHERE ?1 IS NULL OR account = ?1 ORDER BY owners.rowid DESC"""
    return [Owner(alias=a, id=id_, name=n, paired_at=at) for a, id_, n, at in db.rows(sql, account)]


def delete_owner(tx: Tx, account: str, person: str) -> bool:
    return bool(tx.run("DELETE FROM owners WHERE account = ? AND person = ?", account, person))


def add_pairing(tx: Tx, pairing: Pairing, code: str) -> None:
    values = pairing.id, pairing.alias, _hash(code), pairing.expires_at
    tx.run("INSERT INTO pairings VALUES (?, ?, ?, ?, NULL)", *values)


def spend_code(tx: Tx, account: str, code: str, by: Sender | None) -> bool:
    """Use a code up, and tell whether it was good. Whoever it was sent `by` becomes an owner."""
    sql = """UPDATE pairings SET hash = NULL, person = ?
             WHERE account = ? AND hash = ? AND expires_at > ?"""
    was_good = bool(tx.run(sql, by and by.id, account, _hash(code), tx.now))
    if was_good and by:
        tx.run("REPLACE INTO owners VALUES (?, ?, ?, ?)", account, by.id, by.name, tx.now)
    return was_good


def pairing(db: Reader, pairing_id: str, now: float) -> Pairing:
    sql = "SELECT account, hash IS NOT NULL, expires_at, person FROM pairings WHERE id = ?"
    if (row := db.row(sql, pairing_id)) is None:
        raise TrilogueError(Code.NOT_FOUND, f"There is no pairing {pairing_id!r}.")
    account, is_unspent, expires_at, person = row
    owner = next((each for each in paired_owners(db, account) if each.id == person), None)
    return Pairing(
        id=pairing_id,
        alias=account,
        status="paired" if owner else "pending" if is_unspent and expires_at > now else "expired",
        expires_at=expires_at,
        owner=owner,
    )


def _hash(code: str) -> bytes:
    return hashlib.sha256(code.encode()).digest()
