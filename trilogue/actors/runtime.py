"""The handle that a host holds on a running Trilogue."""

import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

import attrs
import trio

from trilogue.domain.access import EVERYONE, HOST, Caller, is_internal
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.events import Subscription
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.operations import Operations, operation_named
from trilogue.domain.shapes import build
from trilogue.domain.simulations import (
    CONVERSATION_OPERATIONS,
    ONLINE_OPERATIONS,
    PREFIX,
    is_simulated,
)
from trilogue.domain.views import Tally
from trilogue.storage import chat_ids, scopes, setups, tokens
from trilogue.supervision import Node
from trilogue.transports import Transport

from .events.feed import Subscriber
from .events.frames import Frames
from .handlers import HANDLERS, Call, Handler, Parts


@attrs.frozen(kw_only=True)
class Statistics:
    """Counts since the runtime started. The pairs are an account and a name."""

    commits: int
    live_scopes: int
    subscribers: int
    traffic: dict[str, Tally]
    turns: dict[tuple[str, str], int]
    """By result."""
    replies: dict[tuple[str, str], int]
    """By the state that they settled in."""
    tokens: dict[tuple[str, str], int]
    """By "input", "output" and "cached"."""


class Runtime(Operations):
    """Made by `open_runtime`. Each operation is a method: `await runtime.account_list()`."""

    def __init__(
        self, parts: Parts, totals: Mapping[tuple[str, str], float], more: Mapping[str, Handler]
    ) -> None:
        self._handlers = {**HANDLERS, **more}
        self.data_dir = parts.data_dir
        self.holds = parts.services.holds
        # These two are for the ASGI apps. A host has no use for them, and they may change.
        self.pushes = parts.pushes
        self.gateway = parts.services.gateway
        self.gateway.dispatch = lambda name, given, caller: self.call(name, given, caller=caller)
        self._parts = attrs.asdict(parts, recurse=False)
        self._services, self._accounts = parts.services, parts.accounts
        self._supervisor, self._totals = parts.supervisor, totals

    async def call(self, name: str, arguments: Mapping[str, Any], *, caller: Caller = HOST) -> Any:
        """Run an operation by name, with the rights of `caller` and in that name."""
        await trio.lowlevel.checkpoint()
        operation = operation_named(name)
        operation.check(caller)
        request = build(operation.request, arguments)
        if account := getattr(request, "account", None) or getattr(request, "alias", None):
            caller.check_account(account)
            is_open = is_simulated(account) and name in CONVERSATION_OPERATIONS
            if is_internal(account) and not is_open:
                raise TrilogueError(Code.ACCOUNT_NOT_FOUND, f"There is no account {account!r}.")
        if self._accounts.offline and name in ONLINE_OPERATIONS and not is_simulated(account or ""):
            problem = f"This runtime is offline, and {name} would reach a platform."
            raise TrilogueError(Code.UNSUPPORTED, problem)
        call = Call(**self._parts, operation=name, request=request, caller=caller)
        return await self._handlers[name](call, request)

    def authenticate(self, token: str) -> Caller | None:
        """The holder of a token made by `token_create`, or of a session's own."""
        if "." in token:
            return self.gateway.holder_of(token)
        return self._services.store.read(tokens.holder_of, token)

    @contextlib.asynccontextmanager
    async def subscribe(
        self, wanted: Subscription | None = None, *, caller: Caller = HOST
    ) -> AsyncIterator[Frames]:
        """Follow the change feed for the length of a block."""
        feed, store = self._services.feed, self._services.store
        caller.check_role(EVERYONE, "The change feed")
        wanted = build(Subscription, attrs.asdict(wanted or Subscription()))
        if wanted.account:
            caller.check_account(wanted.account)
            # One comes into being with the first session. The other stands for all simulations.
            if wanted.account not in (SESSIONS, PREFIX):
                store.read(setups.check_known, wanted.account)
        elif wanted.conversation:
            raise TrilogueError(Code.INVALID, "A filter on a conversation needs its account.")
        subscriber = Subscriber(wanted, caller)
        feed.subscribers[subscriber] = None
        try:
            frames = Frames(feed, store, subscriber)
            await frames.open(wanted.after, self._accounts.statuses)
            yield frames
        finally:
            feed.remove(subscriber)

    def is_blocked(self, account: str, conversation: str, thread: str = "") -> bool:
        """Whether a hold, a pause or its account's pause blocks automatic handling there."""
        store = self._services.store
        setup = store.read(setups.get, account)
        names = [
            (account, each, thread) for each in store.read(chat_ids.named, setup, conversation)
        ]
        return setup.account.paused or any(
            name in self.holds or store.read(scopes.is_paused, *name) for name in names
        )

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

    async def problems(self) -> list[str]:
        """Why work is not progressing: the store, a listener, or a message that waits too long."""
        return await self._accounts.problems()

    def tree(self) -> Node:
        """The live actors, with their restarts."""
        return self._supervisor.tree()

    def statistics(self) -> Statistics:
        traffic: dict[str, Tally] = {}
        groups: dict[str, dict[tuple[str, str], int]] = {"turns": {}, "replies": {}, "tokens": {}}
        for (account, what), total in self._totals.items():
            group, _, name = what.partition(":")
            if name:
                groups[group][account, name] = int(total)
            else:
                setattr(traffic.setdefault(account, Tally()), what, total)
        return Statistics(
            commits=self._services.store.commits,
            live_scopes=sum(actor.live_scopes for actor in self._accounts.actors()),
            subscribers=len(self._services.feed.subscribers),
            traffic=traffic,
            **groups,
        )
