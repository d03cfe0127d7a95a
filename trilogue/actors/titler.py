"""Asks the platform for the titles that messages came without. Failures are ignored."""

import contextlib

import trio

from trilogue.domain.scopes import Scope
from trilogue.storage import customers
from trilogue.storage.store import Store
from trilogue.supervision import Mailbox
from trilogue.transports.capabilities import Titles

_PATIENCE = 10.0
_MOST_UNTITLED = 1000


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
