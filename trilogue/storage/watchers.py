"""Watchers, the messages that wait for their sessions, and the sessions that they started."""

import msgspec

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Scope
from trilogue.domain.watchers import WatcherRecord

from . import messages
from .transaction import Reader, Tx, to_json

_decode = msgspec.json.Decoder(WatcherRecord).decode
_OF_SOURCE = "WHERE account = ? AND source = ?"


def listed(db: Reader) -> list[WatcherRecord]:
    return [_decode(record) for (record,) in db.rows("SELECT record FROM watchers ORDER BY rowid")]


def running(db: Reader, alias: str | None = None) -> list[WatcherRecord]:
    return [each for each in listed(db) if each.running and alias in (None, each.alias)]


def get(db: Reader, watcher_id: str) -> WatcherRecord:
    if record := db.value("SELECT record FROM watchers WHERE id = ?", watcher_id):
        return _decode(record)
    raise TrilogueError(Code.WATCHER_NOT_FOUND, f"There is no watcher {watcher_id!r}.")


def polling(db: Reader, scope: Scope) -> tuple[WatcherRecord, str] | None:
    """The running one that polls a conversation, and what it calls the contact."""
    for each in running(db, scope.account):
        if scope.conversation.startswith(each.prefix):
            return each, scope.conversation.removeprefix(each.prefix)
    return None


def save(tx: Tx, record: WatcherRecord) -> None:
    sql = "INSERT INTO watchers VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2"
    tx.run(sql, record.id, to_json(record))


def queue(tx: Tx, of: WatcherRecord, scope: Scope, seq: int, contact: str, event: str) -> None:
    sql = "INSERT OR IGNORE INTO watched_messages VALUES (?, ?, ?, ?, ?, ?, ?)"
    tx.run(sql, scope.id, seq, scope.epoch, of.alias, of.source, contact, event)


def count_queued(db: Reader, of: WatcherRecord) -> int:
    return int(db.value(f"SELECT count(*) FROM watched_messages {_OF_SOURCE}", of.alias, of.source))


def waiting_contacts(db: Reader, of: WatcherRecord, limit: int) -> list[tuple[int, str]]:
    """The scope and name of each, whoever has waited longest first."""
    sql = f"SELECT scope, contact FROM watched_messages {_OF_SOURCE} GROUP BY scope"
    return db.rows(f"{sql} ORDER BY min(rowid) LIMIT ?", of.alias, of.source, limit)


def unflagged(db: Reader, of: WatcherRecord, flag: str, detail: str) -> list[int]:
    """The scopes that wait, and do not bear this flag yet."""
    sql = f"""SELECT DISTINCT scope FROM watched_messages AS waiting {_OF_SOURCE} AND NOT EXISTS
              (SELECT 1 FROM flags WHERE scope = waiting.scope AND flag = ? AND detail = ?)"""
    return [scope for (scope,) in db.rows(sql, of.alias, of.source, str(flag), detail)]


def queued(db: Reader, of: WatcherRecord, scope: int, limit: int) -> list[tuple[int, str]]:
    sql = f"SELECT seq, event FROM watched_messages {_OF_SOURCE} AND scope = ? ORDER BY seq LIMIT ?"
    return db.rows(sql, of.alias, of.source, scope, limit)


def dequeue(tx: Tx, of: WatcherRecord, scope: int, through: int) -> None:
    sql = f"DELETE FROM watched_messages {_OF_SOURCE} AND scope = ? AND seq <= ?"
    tx.run(sql, of.alias, of.source, scope, through)


def take_revoked(tx: Tx, scope: Scope) -> list[Message]:
    """Take out of the queue those that a pause has overtaken."""
    return _take(tx, scope, scope.epoch)


def take_all(tx: Tx, scope: Scope) -> list[Message]:
    return _take(tx, scope, None)


def _take(tx: Tx, scope: Scope, spared_epoch: int | None) -> list[Message]:
    sql = """DELETE FROM watched_messages WHERE account = ? AND scope = ? AND epoch IS NOT ?
             RETURNING seq"""
    seqs = [seq for (seq,) in tx.rows(sql, scope.account, scope.id, spared_epoch)]
    return messages.by_seq(tx, scope.id, seqs)


def counted_sessions(db: Reader, of: WatcherRecord) -> list[tuple[str, int, float]]:
    """Each with its contact's scope and its start."""
    sql = f"SELECT session, scope, started_at FROM watched_sessions {_OF_SOURCE}"
    return db.rows(sql, of.alias, of.source)


def count_session(tx: Tx, of: WatcherRecord, session: str, scope: Scope) -> None:
    sql = "INSERT INTO watched_sessions VALUES (?, ?, ?, ?, ?, ?)"
    tx.run(sql, session, of.alias, of.source, scope.id, scope.epoch, tx.now)


def answered_chat(db: Reader, session: str) -> tuple[int, int] | None:
    """For a watcher's session: its contact's scope, and the epoch that it started in."""
    row = db.row("SELECT scope, epoch FROM watched_sessions WHERE session = ?", session)
    return (row[0], row[1]) if row else None


def forget_session(tx: Tx, session: str) -> None:
    tx.run("DELETE FROM watched_sessions WHERE session = ?", session)
