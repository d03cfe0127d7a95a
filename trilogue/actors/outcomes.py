"""Waiting for what becomes of a reply or of a scope, or for a session's messages."""

import contextlib
import itertools
from collections.abc import Iterator

import trio

from trilogue.domain.free_sessions import FreeSession
from trilogue.domain.mail import Filter, Mail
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
        self._mail_waits: dict[str, dict[int, Filter]] = {}
        """By session, and then by the key under which each stands by in the store."""
        self._mail_scopes: dict[int, str] = {}
        self._keys = itertools.count(-1, -1)  # Positive keys are scopes' own.

    def notice_scope(self, scope_id: int) -> None:
        if scope_id in self._awaited:
            self._awaited[scope_id].unpark_all()
        if scope_id in self._mail_scopes:
            for key in self._mail_waits[self._mail_scopes[scope_id]]:
                self._store.trigger(key)

    @contextlib.contextmanager
    def awaiting_mail(self, session: FreeSession, wanted: Filter) -> Iterator[int]:
        """Gives a key to stand by under. Each commit that saves the session's scope triggers it."""
        key, waits = next(self._keys), self._mail_waits.setdefault(session.id, {})
        waits[key], self._mail_scopes[session.scope] = wanted, session.id
        try:
            yield key
        finally:
            del waits[key]
            if not waits:
                del self._mail_waits[session.id], self._mail_scopes[session.scope]

    def wait_for(self, message: Mail) -> int | None:
        """The key of the oldest wait that a message matches."""
        waits = self._mail_waits.get(message.to, {})
        return next((key for key, wanted in waits.items() if wanted.matches(message)), None)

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
        if not watcher.reply.settled:  # It may have moved on before the watch began.
            watcher.reply = self._store.read(replies.get, watcher.reply.id) or watcher.reply
        reply = watcher.reply
        if reply.state == "pending" and not reply.awaits_approval:
            return self._store.read(scopes.read, reply.scope).quiet_until > self._world.now()
        return reply.settled or reply.awaits_approval
