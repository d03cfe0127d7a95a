"""How much each of the `notify` targets has been told."""

import msgspec

from trilogue.domain.notices import Bookmark, Notice

from .transaction import Reader, Tx, to_json


def bookmark(db: Reader, target: str) -> Bookmark:
    row = db.row("SELECT position, down, unsent FROM notice_positions WHERE target = ?", target)
    if row is None:
        return Bookmark()
    position, down, unsent = row
    notice = msgspec.json.decode(unsent, type=Notice) if unsent else None
    return Bookmark(position, msgspec.json.decode(down), notice)


def save(tx: Tx, target: str, mark: Bookmark) -> None:
    unsent = to_json(mark.unsent) if mark.unsent else None
    sql = "REPLACE INTO notice_positions VALUES (?, ?, ?, ?)"
    tx.run(sql, target, mark.position, to_json(mark.down), unsent)


def count_flagged(db: Reader) -> int:
    count: int = db.value("""SELECT count(DISTINCT scope) FROM flags CROSS JOIN scopes ON id = scope
                             WHERE account NOT GLOB '/sim/*'""")
    return count
