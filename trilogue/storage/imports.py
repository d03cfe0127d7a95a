"""The aliases of imported servers. How each is reached is in the credentials file."""

from .transaction import Reader, Tx


def aliases(db: Reader) -> list[str]:
    return [alias for (alias,) in db.rows("SELECT alias FROM imported_servers")]


def add_server(tx: Tx, alias: str) -> None:
    tx.run("INSERT OR IGNORE INTO imported_servers VALUES (?)", alias)


def delete_server(tx: Tx, alias: str) -> bool:
    return bool(tx.run("DELETE FROM imported_servers WHERE alias = ?", alias))
