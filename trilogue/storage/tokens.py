"""Named tokens. Each is 256 random bits, so a plain hash of it is safe to keep."""

import hashlib

from trilogue.domain.access import RESERVED_NAMES, Caller
from trilogue.domain.changes import TokenRevoked
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.requests.administration import TokenCreate
from trilogue.domain.views import NewToken, Token

from . import setups
from .transaction import Reader, Tx


def create(tx: Tx, holder: TokenCreate, token: str) -> NewToken:
    """The result leaves the token out, since it goes into a receipt."""
    if holder.account:
        setups.require(tx, holder.account)
    if holder.name.lower() in RESERVED_NAMES or holder.name.startswith("sess_"):
        raise TrilogueError(Code.INVALID, f"The name {holder.name!r} is reserved.")
    sql = "INSERT INTO tokens VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO NOTHING"
    if not tx.run(sql, holder.name, holder.role, holder.account, tx.now, _hash(token)):
        raise TrilogueError(
            Code.CONFLICT, f"There is a token named {holder.name!r}: revoke it first."
        )
    return NewToken(
        name=holder.name, role=holder.role, account=holder.account, created_at=tx.now, token=None
    )


def revoke(tx: Tx, name: str) -> None:
    if not tx.run("DELETE FROM tokens WHERE name = ?", name):
        hint = suggest(name, (token.name for token in listed(tx)))
        raise TrilogueError(Code.TOKEN_NOT_FOUND, f"There is no token {name!r}. {hint}")
    tx.changes.append(TokenRevoked(name))


def holder_of(db: Reader, token: str) -> Caller | None:
    row = db.row("SELECT name, role, account FROM tokens WHERE hash = ?", _hash(token))
    return Caller(*row) if row else None


def listed(db: Reader) -> list[Token]:
    rows = db.rows("SELECT name, role, account, created_at FROM tokens ORDER BY name")
    return [Token(name=n, role=role, account=a, created_at=at) for n, role, a, at in rows]


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
