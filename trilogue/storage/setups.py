"""Accounts, routes and cursors, as rows."""

from typing import NoReturn

import msgspec

from trilogue.domain.accounts import AccountRecord, Setup
from trilogue.domain.changes import NextExpiry, SetupChanged
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.routes import RouteRecord

from . import contacts, endpoints, transmissions
from .transaction import Reader, Tx, to_json

_REAL = "NOT GLOB '/*'"  # As `is_internal` has it.
REAL_ACCOUNTS = f"SELECT name FROM accounts WHERE NOT deleted AND name {_REAL}"
_decode_account = msgspec.json.Decoder(AccountRecord).decode
_decode_route = msgspec.json.Decoder(RouteRecord).decode


def record_of(db: Reader, name: str) -> AccountRecord | None:
    record = db.value("SELECT record FROM accounts WHERE name = ? AND NOT deleted", name)
    return _decode_account(record) if record else None


def load(db: Reader, name: str) -> Setup | None:
    if (account := record_of(db, name)) is None:
        return None
    actors = db.rows("SELECT actor FROM echo_actors WHERE account = ?", name)
    by_target = {(route.kind, route.target): route for route in routes(db, name)}
    owners = frozenset({*account.owners, *(each.id for each in contacts.paired_owners(db, name))})
    return Setup(
        account,
        by_target,
        frozenset(actor for (actor,) in actors),
        dict(db.rows("SELECT new, old FROM moves WHERE account = ?", name)),
        any(e.enabled and e.provider == account.platform for e in endpoints.listed(db, name)),
        owners,
        bool(owners) or contacts.is_attended(db, name),
        bool(db.value("SELECT 1 FROM watched WHERE account = ?", name)),
    )


def current(tx: Tx, name: str) -> Setup | None:
    if name not in tx.setups:
        tx.setups[name] = load(tx, name)
    return tx.setups[name]


def require(tx: Tx, name: str) -> Setup:
    return current(tx, name) or _not_found(tx, name)


def get(db: Reader, name: str) -> Setup:
    return load(db, name) or _not_found(db, name)


def can_send(db: Reader, name: str) -> bool:
    account = record_of(db, name)
    return account is not None and account.can_send


def check_known(db: Reader, name: str) -> None:
    """A deleted account passes, since its history can still be read."""
    if not db.value("SELECT 1 FROM accounts WHERE name = ?", name):
        _not_found(db, name)


def _not_found(db: Reader, name: str) -> NoReturn:
    hint = suggest(name, (account.name for account in accounts(db)))
    raise TrilogueError(Code.ACCOUNT_NOT_FOUND, f"There is no account {name!r}. {hint}")


def refresh(tx: Tx, name: str) -> None:
    """Publish an account's setup. Every write to it ends with this."""
    setup = load(tx, name)
    if name not in tx.setups or tx.setups[name] != setup:
        tx.events.append(("account", 0, name, None))
    tx.setups[name] = setup
    tx.changes.append(SetupChanged(name, setup))


def drop_expired(tx: Tx, name: str) -> None:
    """No quote may lead to a session whose binding has run out."""
    for contact in contacts.expire(tx, name):
        transmissions.disown(tx, contact)


def review_contacts(tx: Tx, name: str) -> None:
    """Drop what has expired, and publish the setup if it gained its first contact or has none."""
    drop_expired(tx, name)
    tx.changes.append(NextExpiry(name, contacts.next_expiry(tx, name)))
    setup = tx.setups.get(name)  # Not `current`, which would load what the actors have not seen.
    if not setup or not (setup.owners or setup.attended == contacts.is_attended(tx, name)):
        refresh(tx, name)


def set_watched(tx: Tx, name: str, watched: bool) -> None:
    add, remove = "REPLACE INTO watched VALUES (?)", "DELETE FROM watched WHERE account = ?"
    tx.run(add if watched else remove, name)
    refresh(tx, name)


def accounts(db: Reader, deleted: bool = False) -> list[AccountRecord]:
    sql = f"SELECT record FROM accounts WHERE deleted = ? AND name {_REAL} ORDER BY name"
    return [_decode_account(record) for (record,) in db.rows(sql, deleted)]


def names_to_run(db: Reader) -> list[str]:
    """Of every account, the internal ones included."""
    return [name for (name,) in db.rows("SELECT name FROM accounts WHERE NOT deleted ORDER BY 1")]


def save_account(tx: Tx, record: AccountRecord, deleted: bool = False) -> None:
    tx.run("REPLACE INTO accounts VALUES (?, ?, ?)", record.name, to_json(record), deleted)


def add_echo_actor(tx: Tx, account: str, actor: str) -> None:
    tx.run("INSERT OR IGNORE INTO echo_actors VALUES (?, ?)", account, actor)
    refresh(tx, account)


def add_move(tx: Tx, account: str, old: str, new: str) -> None:
    tx.run("INSERT INTO moves VALUES (?, ?, ?)", account, new, old)
    refresh(tx, account)


def routes(db: Reader, account: str | None) -> list[RouteRecord]:
    if account is None:
        rows = db.rows(f"SELECT record FROM routes WHERE account {_REAL} ORDER BY rowid")
    else:
        rows = db.rows("SELECT record FROM routes WHERE account = ? ORDER BY rowid", account)
    return [_decode_route(record) for (record,) in rows]


def route(db: Reader, route_id: str) -> RouteRecord:
    record = db.value(f"SELECT record FROM routes WHERE id = ? AND account {_REAL}", route_id)
    if record is None:
        raise TrilogueError(Code.ROUTE_NOT_FOUND, f"There is no route {route_id!r}.")
    return _decode_route(record)


def save_route(tx: Tx, record: RouteRecord) -> None:
    tx.run(
        """INSERT INTO routes VALUES (?, ?, ?, ?, ?, NULL)
           ON CONFLICT (id) DO UPDATE SET record = excluded.record""",
        *(record.id, record.account, record.kind, record.target, to_json(record)),
    )


def declare_enabled(tx: Tx, route_id: str, enabled: bool) -> bool:
    """Record what the config says of a route's `enabled`, and tell whether that is news."""
    sql = "UPDATE routes SET declared_enabled = ?1 WHERE id = ?2 AND declared_enabled IS NOT ?1"
    return bool(tx.run(sql, enabled, route_id))


def delete_route(tx: Tx, route_id: str) -> None:
    tx.run("DELETE FROM routes WHERE id = ?", route_id)


def cursor(db: Reader, account: str, stream: str) -> str | None:
    sql = "SELECT cursor FROM cursors WHERE account = ? AND stream = ?"
    position: str | None = db.value(sql, account, stream)
    return position


def save_cursor(tx: Tx, account: str, stream: str, position: str) -> None:
    tx.run("REPLACE INTO cursors VALUES (?, ?, ?)", account, stream, position)
