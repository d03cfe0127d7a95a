"""The stored change feed: one row for each commit, which lists what that commit touched.

An event is a reference, and is joined with its rows only when a subscriber wants it. That keeps
the feed to a few bytes an event, and nearly free while nobody listens.
"""

import msgspec

from trilogue.domain.changes import EventRef, Published

from .transaction import Reader, Tx, to_json

_PRUNE_EVERY = 64  # Events, and so at most as many rows.
_decode = msgspec.json.Decoder(list[EventRef]).decode


def append(tx: Tx) -> None:
    """Store the transaction's events. Now and then, drop more old rows than have been added."""
    refs, tx.events = tx.events, []
    first = last_position(tx) + 1
    last = first + len(refs) - 1
    tx.run("INSERT INTO events VALUES (?, ?, ?)", last, tx.now, to_json(refs))
    tx.changes.append(Published(first, tx.now, refs))
    if last // _PRUNE_EVERY != (first - 1) // _PRUNE_EVERY:
        sql = """DELETE FROM events WHERE at < ?
                 AND position IN (SELECT position FROM events ORDER BY position LIMIT ?)"""
        cutoff = tx.now - tx.limits.retention
        if tx.value("SELECT at FROM events ORDER BY position LIMIT 1") < cutoff:
            tx.run(sql, cutoff, 2 * _PRUNE_EVERY)


def last_position(db: Reader) -> int:
    return db.value("SELECT max(position) FROM events") or 0


def following(db: Reader, position: int) -> Published | None:
    """The events from just after `position` to the end of their commit, if they are still kept."""
    row = db.row("SELECT * FROM events WHERE position > ? ORDER BY position LIMIT 1", position)
    if row is None:
        return None
    last, at, refs = row[0], row[1], _decode(row[2])
    return (
        Published(position + 1, at, refs[position - last :])
        if last - position <= len(refs)
        else None
    )
