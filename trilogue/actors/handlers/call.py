"""One call of an operation: who makes it, and what its handler can reach."""

import hmac
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, TypeVarTuple

import attrs
import msgspec
import trio

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import FreeSession
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.requests.common import InScope
from trilogue.domain.scopes import Scope, ScopeName
from trilogue.domain.settings import Notify
from trilogue.storage import free_sessions, receipts, scopes, sessions, setups, workspaces
from trilogue.storage.transaction import Reader, Tx
from trilogue.supervision import Supervisor
from trilogue.transports.protocol import describe_fault

from ..account_actor import AccountActor
from ..accounts import Accounts
from ..context import Services
from ..inbound.pushes import Pushes
from ..inbound.watchers import Watchers
from ..sessions.spawner import Spawner
from ..setup.keyring import Keyring
from ..setup.logins import Logins
from ..setup.onboarding import Onboarding

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


@attrs.define(kw_only=True)  # A frozen one is slow to make, and each call makes one.
class Parts:
    """The parts of a runtime that operations work with."""

    services: Services
    accounts: Accounts
    onboarding: Onboarding
    keyring: Keyring
    logins: Logins
    pushes: Pushes
    watchers: Watchers
    spawner: Spawner
    supervisor: Supervisor
    data_dir: Path
    declared_in: str
    notify: Sequence[Notify]
    public_url: str | None
    started_at: float
    digest_key: bytes = attrs.field(repr=False)


@attrs.define(kw_only=True)
class Call(Parts):
    operation: str
    request: Any
    caller: Caller

    async def change(
        self,
        operation_id: str | None,
        write: Callable[[Tx, *Ts], Any],
        *args: *Ts,
        urgent: bool = False,
    ) -> Any:
        """Run a write and store its receipt with it. A repeat gets the first result or refusal."""
        try:
            content = msgspec.json.encode([self.operation, self.request], order="sorted")
        except UnicodeError:
            raise TrilogueError(Code.INVALID, "The request is not valid Unicode.") from None
        call = receipts.Call(
            operation_id=self.receipt_id(operation_id)
            if operation_id
            else self.services.world.new_id("op"),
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

    def may_name(self, db: Reader, what: Literal["workspace", "preset"], name: str) -> bool:
        """A caller limited to one account has only the default, and what that account uses."""
        if self.caller.account is None:
            return True
        default = workspaces.DEFAULT if what == "workspace" else self.services.roster.default_preset
        in_use = (getattr(route, what) for route in setups.routes(db, self.caller.account))
        return name == default or name in in_use

    def is_repeat(self, operation_id: str | None) -> bool:
        """Whether `change` will answer from a receipt, so that any preparing should be skipped."""
        return operation_id is not None and self.services.store.read(
            receipts.exists, self.receipt_id(operation_id)
        )

    def receipt_id(self, operation_id: str) -> str:
        """A session's ids are its own, so that it can neither read nor block another's receipt."""
        session = self.caller.session
        return f"{session}:{operation_id}" if session else operation_id

    def find(self, request: InScope) -> Scope | None:
        self.services.store.read(setups.check_known, request.account)
        return self.services.store.read(scopes.find, *request.name)

    def scope_of(self, session: str) -> Scope:
        generation = self.services.store.read(sessions.generation, session)
        if generation is None:
            raise TrilogueError(Code.SESSION_NOT_FOUND, f"There is no session {session!r}.")
        scope = self.services.store.read(scopes.read, generation.scope)
        self.caller.check_account(scope.account)
        return scope

    def free_session(self, session: str) -> FreeSession:
        """One that the caller may reach. For a session, that is itself and its descendants."""
        self.caller.check_account(None)
        store, own = self.services.store, self.caller.session
        if own and not store.read(free_sessions.is_within, session, own):
            raise TrilogueError(Code.FORBIDDEN, f"This session did not start {session!r}.")
        return store.read(free_sessions.require, session)

    def running(self, account: str) -> AccountActor:
        if actor := self.accounts.get(account):
            return actor
        status = self.accounts.listener_status(
            self.services.store.read(setups.get, account).account
        )
        problem = f"The account is not running ({status.reason or status.state})."
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, problem)

    async def ask_platform(self, question: Awaitable[T], timeout: float = 30.0) -> T:
        """A transport's exception becomes an error that is safe to show."""
        cause = "It did not answer in time"
        try:
            with trio.move_on_after(timeout):
                return await question
        except TrilogueError:
            raise
        except Exception as error:
            cause = describe_fault(error, self.services.secrets).rstrip(".")
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, f"The platform could not be asked: {cause}.")

    def release(self, name: ScopeName) -> None:
        """An operator has acted on the scope, so lift its quarantine if it is in one."""
        scope, actor = self.services.store.read(scopes.find, *name), self.accounts.get(name[0])
        if scope and actor:
            actor.release(scope.id)
