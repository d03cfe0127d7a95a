"""Ends bindings, asks and pairings when their time is up, and flags messages held too long."""

import functools

from trilogue.domain.settings import World
from trilogue.storage import contacts, setups
from trilogue.storage.store import Store
from trilogue.storage.writes.transmitter import relaying
from trilogue.supervision import Timers

_RETRY = 5.0


class Expiries:
    def __init__(self, store: Store, world: World) -> None:
        self._store, self._now = store, world.now
        self._timers: Timers[str] = Timers(self._expire, world.now)

    async def run(self) -> None:
        for account in self._store.read(setups.accounts):
            self.notice(account.name, self._store.read(contacts.next_expiry, account.name))
        await self._timers.run()

    def notice(self, account: str, due: float | None) -> None:
        if due is None:
            self._timers.cancel(account)
        else:
            self._timers.set(account, due)

    def _expire(self, account: str) -> None:
        self._store.post(relaying.expire, account, on_error=functools.partial(self._retry, account))

    def _retry(self, account: str, _: Exception) -> None:
        self._timers.set(account, self._now() + _RETRY)
