"""The bytes of the files that replies carry. They are kept for `retention`."""

from .transaction import Reader, Tx

PIECE = 2**19
"""The most that one write stores, so that a large file does not hold up the event loop."""


def put(tx: Tx, digest: str, piece: int, data: bytes) -> None:
    """Store one piece, and drop more old ones than that."""
    tx.run("REPLACE INTO files VALUES (?, ?, ?, ?)", digest, piece, tx.now, data)
    sql = """DELETE FROM files WHERE rowid IN
             (SELECT rowid FROM files WHERE stored_at < ? ORDER BY stored_at LIMIT 4)"""
    tx.run(sql, tx.now - max(tx.limits.retention, tx.limits.reply_ttl))


def get(db: Reader, digest: str, size: int) -> bytes | None:
    rows = db.rows("SELECT data FROM files WHERE digest = ? ORDER BY piece", digest)
    data = b"".join(piece for (piece,) in rows)
    return data if len(data) == size else None
