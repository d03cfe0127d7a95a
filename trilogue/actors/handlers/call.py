"""One call of an operation: who makes it, and what its handler can reach."""

import hmac
from collections.abc import Callable
from typing import Any, TypeVarTuple

import attrs
import msgspec

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import OPERATIONS
from trilogue.storage import receipts
from trilogue.storage.transaction import Tx

from ..accounts import Accounts
from ..context import Services

Ts = TypeVarTuple("Ts")


@attrs.frozen(kw_only=True)
class Call:
    operation: str
    request: Any
    caller: Caller
    services: Services
    accounts: Accounts
    declared_in: str
    digest_key: bytes

    async def change(
        self,
        operation_id: str | None,
        write: Callable[[Tx, *Ts], Any],
        *args: *Ts,
        urgent: bool = False,
    ) -> Any:
        """Run a write and store its receipt with it. A repeat gets the first result or refusal."""
        given = attrs.asdict(self.request, filter=lambda _, value: value is not msgspec.UNSET)
        content = msgspec.json.encode([self.operation, given])
        call = receipts.Call(
            operation_id=operation_id or self.services.world.new_id("op"),
            operation=self.operation,
            actor=self.caller.name,
            digest=hmac.digest(self.digest_key, content, "sha256"),
        )
        receipt = await self.services.store.write(
            lambda tx: receipts.once(tx, call, write, *args), urgent=urgent
        )
        if receipt.error:
            raise TrilogueError(Code(receipt.error.code), receipt.error.message)
        return msgspec.convert(receipt.result or {}, OPERATIONS[self.operation].reply)
