"""The handle that a host holds on a running Trilogue."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import trio

from trilogue.domain.access import HOST, Caller
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.operations import OPERATIONS, Operations
from trilogue.domain.shapes import build
from trilogue.storage import scopes, setups
from trilogue.supervision import Node, Supervisor
from trilogue.transports import Transport

from .accounts import Accounts
from .context import Services
from .handlers import HANDLERS, Call


@attrs.frozen
class Statistics:
    commits: int


class Runtime(Operations):
    """Made by `open_runtime`. Each operation is a method: `await runtime.account_list()`."""

    def __init__(
        self,
        data_dir: Path,
        services: Services,
        accounts: Accounts,
        supervisor: Supervisor,
        declared_in: str,
        digest_key: bytes,
    ) -> None:
        self.data_dir = data_dir
        self.holds = services.holds
        self._services, self._accounts, self._supervisor = services, accounts, supervisor
        self._declared_in, self._digest_key = declared_in, digest_key

    async def call(self, name: str, arguments: Mapping[str, Any], *, caller: Caller = HOST) -> Any:
        await trio.lowlevel.checkpoint()
        if name not in OPERATIONS:
            problem = f"There is no operation {name[:100]!r}. {suggest(name, OPERATIONS)}"
            raise TrilogueError(Code.OPERATION_NOT_FOUND, problem)
        operation = OPERATIONS[name]
        caller.check_role(operation.roles, name)
        request = build(operation.request, arguments)
        if account := getattr(request, "account", None):
            caller.check_account(account)
        call = Call(
            operation=name,
            request=request,
            caller=caller,
            services=self._services,
            accounts=self._accounts,
            declared_in=self._declared_in,
            digest_key=self._digest_key,
        )
        return await HANDLERS[name](call, call.request)

    def is_blocked(self, account: str, conversation: str, thread: str = "") -> bool:
        """Whether a hold, a pause or its account's pause blocks automatic handling there."""
        store = self._services.store
        setup = store.read(setups.get, account)
        scope = store.read(scopes.find, account, conversation, thread)
        is_paused = setup.account.paused or bool(scope and scope.paused)
        return is_paused or (account, conversation, thread) in self.holds

    @contextlib.contextmanager
    def observe(self, account: str) -> Iterator[None]:
        """Keep an account's history flowing for the length of a block, even with no route."""
        self._services.store.read(setups.get, account)
        with self._accounts.leased(account):
            yield

    async def add_transport(self, transport: Transport) -> None:
        """Register a platform's transport, and start that platform's accounts on it."""
        self._accounts.transports.add(transport)
        await self._accounts.restart(transport.platform)

    async def remove_transport(self, platform: str) -> None:
        """Stop a platform's accounts until it has a transport again. Their work stays stored."""
        self._accounts.transports.remove(platform)
        await self._accounts.restart(platform)

    @property
    def healthy(self) -> bool:
        """Whether writes are getting through."""
        return self._services.store.fault is None

    def tree(self) -> Node:
        """The live actors, with their restarts."""
        return self._supervisor.tree()

    def statistics(self) -> Statistics:
        return Statistics(commits=self._services.store.commits)
