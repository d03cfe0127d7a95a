"""What the peers share: asyncio, `sqlite3`, and a call that returns once its turn is stored."""

import asyncio
import functools
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from time import perf_counter
from typing import Any

from bench.job import Job
from trilogue.stress.turns import Figures
from trilogue.stress.workload import Model, check


class AsyncioLoop:
    event = staticmethod(asyncio.Event)
    sleep = staticmethod(asyncio.sleep)

    async def each(
        self, job: Callable[[str], Coroutine[Any, Any, None]], conversations: Sequence[str]
    ) -> None:
        async with asyncio.TaskGroup() as group:
            for conversation in conversations:
                group.create_task(job(conversation))


class _CountingConnection(sqlite3.Connection):
    commits = 0

    def commit(self) -> None:
        _CountingConnection.commits += self.in_transaction
        super().commit()


def count_commits() -> None:
    """Neither peer reports its commits, so have every later connection count them."""
    connect: Any = functools.partial(sqlite3.connect, factory=_CountingConnection)
    sqlite3.connect = connect


class Peer(ABC):
    loop = AsyncioLoop()

    async def measure(self, job: Job, model: Model) -> Figures:
        async with asyncio.TaskGroup() as self._turns:
            return await job.drive(self, model)

    @abstractmethod
    async def ask(self, conversation: str, text: str) -> str: ...

    @abstractmethod
    async def stored(self, conversation: str) -> list[str]: ...

    @property
    def commits(self) -> int:
        return _CountingConnection.commits

    def start(self, conversation: str, text: str) -> Awaitable[str]:
        return self._turns.create_task(self.ask(conversation, text))

    async def settled_at(self, conversations: Sequence[str]) -> float:
        return perf_counter()

    async def check_stored(self, conversation: str, transcript: list[str]) -> None:
        check(f"The history of {conversation}", await self.stored(conversation), transcript)
