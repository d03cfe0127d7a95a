"""Holds: a host's way to stop automatic handling before its own pause is durable."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import trio

from trilogue.domain.scopes import ScopeName


class Hold:
    """Blocks one conversation until its owner clears it."""

    def __init__(self, name: ScopeName, clear: Callable[["Hold"], None]) -> None:
        self.name = name
        self._clear = clear

    def clear(self) -> None:
        self._clear(self)


class Holds:
    """The holds of one runtime. They live in memory.

    A host that restores holds from its own journal makes this object first, and gives it to
    `open_runtime`, so that no turn can start ahead of them.
    """

    def __init__(self) -> None:
        self._held: dict[ScopeName, list[Hold]] = {}
        self._cleared: dict[tuple[str, str], trio.Event] = {}
        self._observers: list[Callable[[ScopeName], None]] = []

    def place(self, account: str, conversation: str, thread: str = "") -> Hold:
        """Block admission, each agent step and every automated send, from this instant.

        Like a pause, a hold with no `thread` covers all the conversation's threads, and a hold
        under one of its ids covers the others.
        """
        hold = Hold((account, conversation, thread), self._clear)
        self._held.setdefault(hold.name, []).append(hold)
        self._notify(hold.name)
        return hold

    def __contains__(self, name: Any) -> bool:
        return name in self._held or (*name[:2], "") in self._held

    @property
    def is_empty(self) -> bool:
        return not self._held

    async def wait_until_clear(self, name: ScopeName) -> None:
        while name in self:
            await self._cleared.setdefault(name[:2], trio.Event()).wait()

    @contextlib.contextmanager
    def observed_by(self, observer: Callable[[ScopeName], None]) -> Iterator[None]:
        self._observers.append(observer)
        try:
            yield
        finally:
            self._observers.remove(observer)

    def _clear(self, hold: Hold) -> None:
        if hold not in (holds := self._held.get(hold.name, [])):
            return
        holds.remove(hold)
        if not holds:
            del self._held[hold.name]
            self._cleared.pop(hold.name[:2], trio.Event()).set()
            self._notify(hold.name)

    def _notify(self, name: ScopeName) -> None:
        for observer in self._observers:
            observer(name)
