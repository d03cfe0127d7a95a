"""What a measurement needs from a contender, whichever event loop it runs on."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Protocol

from .workload import Event


class Loop(Protocol):
    """The little in which trio and asyncio differ here."""

    def event(self) -> Event: ...

    async def sleep(self, seconds: float) -> None: ...

    async def each(
        self, job: Callable[[str], Coroutine[Any, Any, None]], conversations: Sequence[str]
    ) -> None:
        """Run `job` for every conversation at once, each in a task of its own."""


class Contender(Protocol):
    """An agent with durable history, started on a fresh database."""

    @property
    def loop(self) -> Loop: ...

    @property
    def commits(self) -> int:
        """A running count of the transactions written."""

    async def ask(self, conversation: str, text: str) -> str:
        """Write a message and wait for the reply."""

    def start(self, conversation: str, text: str) -> Awaitable[str]:
        """Like `ask`, but the turn begins now, with no task other than those that it needs."""

    async def settled_at(self, conversations: Sequence[str]) -> float:
        """Wait until the replies so far are on disk. Return when that was, by `perf_counter`."""

    async def check_stored(self, conversation: str, transcript: list[str]) -> None:
        """Raise `WrongResult` unless the store holds exactly this."""
