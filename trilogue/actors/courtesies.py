"""What an account does on the side, and may fail at: showing that it types, and finding titles."""

import contextlib
from collections.abc import Callable

import trio

from trilogue.domain.scopes import Scope
from trilogue.storage import customers, messages
from trilogue.storage.store import Store
from trilogue.supervision import Mailbox, Timers
from trilogue.transports.capabilities import ShowsTyping, Titles, traits_of

_TYPING_DELAY = 0.3  # A turn that is quicker than this costs the platform no call.
_PATIENCE = 10.0
_MOST_UNTITLED = 1000


class Typist:
    _nursery: trio.Nursery

    def __init__(self, connection: ShowsTyping, store: Store, now: Callable[[], float]) -> None:
        self._connection, self._store, self._now = connection, store, now
        self._timers = Timers(self._due, now)
        self._turns: dict[int, tuple[Scope, Callable[[], bool]]] = {}

    def start(self, scope: Scope, is_answering: Callable[[], bool]) -> None:
        self._turns[scope.id] = scope, is_answering
        self._timers.set(scope.id, self._now() + _TYPING_DELAY)

    def stop(self, scope: Scope, is_answering: Callable[[], bool]) -> None:
        if scope.id in self._turns and self._turns[scope.id][1] == is_answering:
            del self._turns[scope.id]
            self._timers.cancel(scope.id)

    async def run(self) -> None:
        async with trio.open_nursery() as self._nursery:
            await self._timers.run()

    def _due(self, scope_id: int) -> None:
        self._timers.set(scope_id, self._now() + traits_of(self._connection).typing_period)
        self._nursery.start_soon(self._show, *self._turns[scope_id])

    async def _show(self, scope: Scope, is_answering: Callable[[], bool]) -> None:
        if not is_answering():
            return
        with contextlib.suppress(Exception), trio.move_on_after(_PATIENCE):
            recent = self._store.read(messages.latest_live, scope.id, messages.LAST, 10)
            theirs = [message.id for message in recent if message.sender.kind == "external"]
            await self._connection.show_typing(scope.conversation, scope.thread, theirs[-1])


class Titler:
    def __init__(self, connection: Titles, store: Store) -> None:
        self.untitled: Mailbox[Scope] = Mailbox(_MOST_UNTITLED)
        self._connection, self._store = connection, store

    async def run(self) -> None:
        while True:
            scope = await self.untitled.receive()
            with contextlib.suppress(Exception), trio.move_on_after(_PATIENCE):
                if found := await self._connection.conversation(scope.conversation):
                    await self._store.write(customers.retitle, scope.id, found.title)
