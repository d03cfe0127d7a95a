"""Stores of a given size, filled through the real inbox.

There are ten messages for each conversation. One conversation is long, and holds a tenth of them.
"""

import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import trio

import trilogue
from trilogue.domain.history_lines import line_of
from trilogue.domain.messages import Message, Sender
from trilogue.stress.workload import message
from trilogue.testing import MemoryTransport
from trilogue.transports import Inbox, Incoming, Page, Plan

ACCOUNT = "shop"
LONG = "chat-0"
MESSAGES_EACH = 10
NEEDLE, CHINESE = "needle", "退款"
"""Only the oldest conversation's title and first message have these, so a search reads all."""

_ROUNDS = _BURST = 3
_PAGE = 1000


class _Backlog(MemoryTransport):
    """Delivers its messages as fast as they are stored."""

    def __init__(self, conversations: int) -> None:
        super().__init__()
        self.stored = trio.Event()
        self._conversations = conversations

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        backlog = _messages(self._conversations)
        while page := list(itertools.islice(backlog, _PAGE)):
            await inbox.store(Page(page))
        self.stored.set()
        await super().listen(plan, inbox)


def open_store(
    folder: Path, platform: MemoryTransport | None = None
) -> AbstractAsyncContextManager[trilogue.Runtime]:
    return trilogue.open_runtime(
        folder,
        accounts={ACCOUNT: trilogue.Account("memory", observe=True)},
        transports=[platform or MemoryTransport()],
    )


async def fill(folder: Path, conversations: int) -> None:
    total, started = conversations * MESSAGES_EACH, time.perf_counter()
    print(f"Storing {total:,} messages in {conversations:,} conversations", file=sys.stderr)
    backlog = _Backlog(conversations)
    async with open_store(folder, backlog):
        await backlog.stored.wait()
    print(f"That took {time.perf_counter() - started:.1f} s", file=sys.stderr)


def history_file(lines: int) -> str:
    sender = Sender("external", "old", "Old")
    rows = (Message(0, str(n), sender, message(CHINESE, n), n, 0, "kept") for n in range(lines))
    return "".join(f"{line_of(row)}\n" for row in rows)


def _messages(conversations: int) -> Iterator[Incoming]:
    """Conversations take turns, so that the rows of each are spread over the file."""
    in_long = conversations * MESSAGES_EACH - (conversations - 1) * _ROUNDS * _BURST
    turns = (n for _ in range(_ROUNDS) for n in range(1, conversations) for _ in range(_BURST))
    start = time.time()
    for serial, number in enumerate(itertools.chain(itertools.repeat(0, in_long), turns)):
        name, rare = f"chat-{number}", f"{NEEDLE} {CHINESE}"
        yield Incoming(
            conversation=name,
            title=f"Customer {number} 顾客" if number else rare,
            id=str(serial),
            sender_id=name,
            occurred_at=start + serial / 1e6,
            text=message(name, serial) if serial else rare,
        )
