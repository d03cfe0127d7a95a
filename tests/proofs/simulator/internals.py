"""The only place where the simulator reaches past a public interface, trio's or Trilogue's."""

import contextlib
import functools
import random
from importlib import metadata
from unittest import mock

import trio
from trio._core import _run

from trilogue.actors.account_actor import AccountActor
from trilogue.actors.conversation.scope import ScopeActor
from trilogue.storage.store import Store

_entry_points = functools.cache(metadata.entry_points)


class InjectedCrash(Exception):
    pass


@contextlib.contextmanager
def seeded_scheduler(seed):
    with mock.patch.multiple(_run, _ALLOW_DETERMINISTIC_SCHEDULING=True, _r=random.Random(seed)):
        yield


def remembered_entry_points():
    """Scanning the installed packages at every start would take a tenth of the time."""
    return mock.patch.object(metadata, "entry_points", _entry_points)


@contextlib.contextmanager
def slow_commits(linger):
    """Let other tasks run on both sides of a commit, as they do while its thread is at work."""
    commit = Store._commit

    async def slow_commit(store):
        with trio.CancelScope(shield=True):
            await linger()
            await commit(store)
            await linger()

    with mock.patch.object(Store, "_commit", slow_commit):
        yield


class Saboteur:
    """Crashes an actor wherever it stands. Each is named by its conversation or its account."""

    def __init__(self):
        self.poisoned = set()
        """These crash whenever they start."""
        self._running = {}

    def crash(self, name):
        if name in self._running:
            self._running[name].cancel()

    def is_running(self, name):
        return name in self._running

    @contextlib.contextmanager
    def installed(self):
        with (
            self._wrapping(ScopeActor, lambda actor: actor._context.scope.conversation),
            self._wrapping(AccountActor, lambda actor: actor.name),
        ):
            yield

    def _wrapping(self, kind, name_of):
        run = kind.run

        async def run_until_crashed(actor):
            name = name_of(actor)
            if name not in self.poisoned:
                try:
                    with trio.CancelScope() as self._running[name]:
                        return await run(actor)
                finally:
                    del self._running[name]
            raise InjectedCrash

        return mock.patch.object(kind, "run", run_until_crashed)
