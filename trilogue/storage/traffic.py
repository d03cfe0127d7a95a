"""Counts of messages and of how long their answers took, by account and minute."""

import attrs

from trilogue.domain.access import is_internal
from trilogue.domain.changes import Counted
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Scope
from trilogue.domain.views import Tally, Traffic, TrafficBucket

from .transaction import Reader, Tx

_FIELDS = list(attrs.fields_dict(Tally))
_ADD = f"""INSERT INTO traffic VALUES (?, ?, {", ".join("?" * len(_FIELDS))})
           ON CONFLICT DO UPDATE SET {", ".join(f"{f} = {f} + excluded.{f}" for f in _FIELDS)}"""
_MOST_BUCKETS = 96
_ROUND_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)  # Minutes.


def note_message(tx: Tx, scope: Scope, message: Message) -> None:
    """Count a new message whose sender is known."""
    counts, account, kind = tx.counts, scope.account, message.sender.kind
    if kind == "external":
        counts[account, "received"] += 1
        is_owed = message.stage in ("waiting", "aside") and (
            scope.kind == "direct" or message.mentioned
        )
        if is_owed and scope.owed_since is None:
            scope.owed_since = tx.now
    elif kind != "unknown":
        counts[account, "sent_by_agent" if kind == "ai" else "sent_by_hand"] += 1
        if scope.owed_since is not None:
            counts[account, "answers"] += 1
            counts[account, "answer_seconds"] += tx.now - scope.owed_since
            scope.owed_since = None


def add(tx: Tx) -> None:
    """Store the transaction's counts."""
    counts = {key: count for key, count in tx.counts.items() if not is_internal(key[0])}
    tx.counts.clear()
    for account in dict.fromkeys(account for account, what in counts if what in _FIELDS):
        tx.run(_ADD, int(tx.now // 60), account, *[counts.get((account, f), 0) for f in _FIELDS])
    tx.changes.append(Counted(counts))


def series(db: Reader, account: str | None, now: float, window: float) -> Traffic:
    step = next(step for step in _ROUND_STEPS if step * 60 * _MOST_BUCKETS >= window)
    last = int(now // 60) // step
    first = last + 1 - max(round(window / 60 / step), 1)
    rows = db.rows(
        f"""SELECT minute / ?1, {", ".join(f"sum({field})" for field in _FIELDS)} FROM traffic
            WHERE minute >= ?2 AND (?3 IS NULL OR account = ?3) GROUP BY 1""",
        *(step, first * step, account),
    )
    sums = {row[0]: dict(zip(_FIELDS, row[1:], strict=True)) for row in rows}
    buckets = [
        TrafficBucket(start=60.0 * step * number, **sums.get(number, {}))
        for number in range(first, last + 1)
    ]
    return Traffic(step=60.0 * step, buckets=buckets)
