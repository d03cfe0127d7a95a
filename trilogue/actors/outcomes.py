"""Waiting for what becomes of a reply, or of a scope."""

import trio

from trilogue.domain.outbox import Reply
from trilogue.domain.settings import World
from trilogue.storage import replies, scopes
from trilogue.storage.store import Store
from trilogue.supervision import Mailbox


class _Watcher:
    __slots__ = ("bell", "reply")

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.bell: Mailbox[None] = Mailbox(1)


class Outcomes:
    def __init__(self, store: Store, world: World) -> None:
        self._store, self._world = store, world
        self._watchers: dict[int, list[_Watcher]] = {}
        self._awaited: dict[int, trio.lowlevel.ParkingLot] = {}

    def notice_scope(self, scope_id: int) -> None:
        if scope_id in self._awaited:
            self._awaited[scope_id].unpark_all()

    async def change_in(self, scope_id: int) -> None:
        """Wait for the next commit that saves the scope."""
        waiters = self._awaited.setdefault(scope_id, trio.lowlevel.ParkingLot())
        try:
            await waiters.park()
        finally:
            if not waiters and self._awaited.get(scope_id) is waiters:
                del self._awaited[scope_id]

    def notice(self, reply: Reply) -> None:
        for watcher in self._watchers.get(reply.scope, ()):
            if watcher.reply.id == reply.id:
                watcher.reply = reply
                watcher.bell.offer(None)
            elif reply.state == "pending":  # One ahead of it may have been told to wait.
                watcher.bell.offer(None)

    async def wait(self, reply: Reply) -> Reply:
        """The reply once it is settled, or has to wait for an approval or for a delay to pass."""
        watcher = _Watcher(reply)
        watchers = self._watchers.setdefault(reply.scope, [])
        watchers.append(watcher)
        try:
            while not self._has_stopped(watcher):
                await watcher.bell.receive()
            return watcher.reply
        finally:
            watchers.remove(watcher)
            if not watchers:
                del self._watchers[reply.scope]

    def _has_stopped(self, watcher: _Watcher) -> bool:
        if watcher.reply.state == "pending":
            # Only a begun reply is sure not to have changed before the watch began.
            watcher.reply = self._store.read(replies.get, watcher.reply.id) or watcher.reply
        reply = watcher.reply
        if reply.state == "pending" and not reply.awaits_approval:
            return self._store.read(scopes.read, reply.scope).quiet_until > self._world.now()
        return reply.settled or reply.awaits_approval
