"""Reports of failure that wait for the answer to the send under way."""

from . import scopes
from .transaction import Reader, Tx


def keep(tx: Tx, scope_id: int, message_id: str, reason: str) -> None:
    tx.run("INSERT OR IGNORE INTO early_failures VALUES (?, ?, ?)", scope_id, message_id, reason)


def scopes_with_any(db: Reader, account: str) -> list[int]:
    sql = f"SELECT DISTINCT scope FROM {scopes.joined('early_failures', account)} WHERE account = ?"
    return [scope_id for (scope_id,) in db.rows(sql, account)]


def take(tx: Tx, scope_id: int) -> list[tuple[str, str]]:
    """Each message id with its reason."""
    rows = tx.rows("SELECT message_id, reason FROM early_failures WHERE scope = ?", scope_id)
    if rows:
        tx.run("DELETE FROM early_failures WHERE scope = ?", scope_id)
    return rows
