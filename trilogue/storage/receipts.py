"""Receipts, which make a repeated operation return its first result and change nothing."""

import hmac
from collections.abc import Callable
from typing import Any, TypeVarTuple

import attrs
import msgspec

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.views import Receipt, Refusal

from .transaction import Reader, Tx, to_json

Ts = TypeVarTuple("Ts")


@attrs.frozen
class Call:
    operation_id: str
    operation: str
    actor: str
    digest: bytes
    """Keyed, so that the database alone gives no way to guess at a request."""


def once(tx: Tx, call: Call, write: Callable[[Tx, *Ts], Any], *args: *Ts) -> Receipt:
    """Run the write unless this call has run before. A refusal is stored too."""
    sql = "SELECT digest, receipt FROM receipts WHERE operation_id = ?"
    if row := tx.row(sql, call.operation_id):
        if not hmac.compare_digest(row[0], call.digest):
            raise TrilogueError(
                Code.OPERATION_REUSED,
                f"The id {call.operation_id!r} belongs to a different request: use a new one.",
            )
        return msgspec.json.decode(row[1], type=Receipt)
    result = refusal = None
    try:
        made = write(tx, *args) if tx.is_first_pass else tx.atomically(write, *args)
        result = msgspec.to_builtins(made)
    except TrilogueError as error:
        if tx.is_first_pass:  # Only the second has a savepoint to go back to.
            raise
        if error.code == Code.ACCOUNT_UNAVAILABLE:  # This passes, so the id stays free to retry.
            raise
        refusal = Refusal(error.code.value, error.message)
    receipt = Receipt(
        operation_id=call.operation_id,
        operation=call.operation,
        actor=call.actor,
        at=tx.now,
        result=result,
        error=refusal,
    )
    tx.run(
        "INSERT INTO receipts VALUES (?, ?, ?)", call.operation_id, call.digest, to_json(receipt)
    )
    return receipt


def exists(db: Reader, operation_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM receipts WHERE operation_id = ?", operation_id))


def get(db: Reader, operation_id: str) -> Receipt:
    receipt = db.value("SELECT receipt FROM receipts WHERE operation_id = ?", operation_id)
    if receipt is None:
        raise TrilogueError(
            Code.RECEIPT_NOT_FOUND,
            f"No operation has the id {operation_id!r}, so it is safe to make the call again.",
        )
    return msgspec.json.decode(receipt, type=Receipt)
