"""Trilogue, through its public API, with default durability. Limits rise to fit the job."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import attrs
import trio

import trilogue
from trilogue.domain.views import Listing
from trilogue.testing import MemoryTransport, ScriptedModel, send

from .workload import INSTRUCTIONS, Model, WrongResult, check

T = TypeVar("T")

_ACCOUNT = "shop"
_LABEL = "[counterpart] "
_SETTLE_TIMEOUT = 60


class TrioLoop:
    event = staticmethod(trio.Event)
    sleep = staticmethod(trio.sleep)

    async def each(
        self, job: Callable[[str], Coroutine[Any, Any, None]], conversations: Sequence[str]
    ) -> None:
        async with trio.open_nursery() as nursery:
            for conversation in conversations:
                nursery.start_soon(job, conversation)


@attrs.frozen
class Trilogue:
    runtime: trilogue.Runtime
    chat: MemoryTransport
    loop = TrioLoop()

    @property
    def commits(self) -> int:
        return self.runtime.statistics().commits

    async def ask(self, conversation: str, text: str) -> str:
        return await self.start(conversation, text)

    def start(self, conversation: str, text: str) -> Awaitable[str]:
        self.chat.say(conversation, text)
        return self.chat.reply(conversation)

    async def settled_at(self, conversations: Sequence[str]) -> float:
        # Reading every outbox is no part of a turn. If they are all settled and nothing was
        # committed while we read, they were settled already when the reading began.
        with trio.move_on_after(_SETTLE_TIMEOUT):
            while True:
                began = perf_counter()
                if await self._settled_with_no_commit(conversations):
                    return began
        raise WrongResult(f"The store was not settled {_SETTLE_TIMEOUT} s after the last reply")

    async def _settled_with_no_commit(self, conversations: Sequence[str]) -> bool:
        commits = self.commits
        for conversation in conversations:
            outbox = await _read_all(self.runtime.outbox_list, conversation)
            if self.commits != commits or any(row.state != "sent" for row in outbox):
                return False
        return True

    async def check_stored(self, conversation: str, transcript: list[str]) -> None:
        history = await _read_all(self.runtime.history_list, conversation)
        outbox = await _read_all(self.runtime.outbox_list, conversation)
        heard = [row.text for row in history if row.sender.kind == "external"]
        said = [row.text for row in history if row.sender.kind != "external"]
        messages, replies = transcript[::2], transcript[1::2]
        check(f"The history of {conversation}", (heard, said), (messages, replies))
        check(
            f"The outbox of {conversation}",
            [(row.text, row.state, row.attempts) for row in outbox],
            [(reply, "sent", 1) for reply in replies],
        )


async def _read_all(operation: Callable[..., Awaitable[Listing[T]]], conversation: str) -> list[T]:
    items: list[T] = []
    cursor = None
    while True:
        page = await operation(account=_ACCOUNT, conversation=conversation, cursor=cursor)
        items[:0] = page.items
        if (cursor := page.next) is None:
            return items


@asynccontextmanager
async def open_trilogue(
    folder: Path,
    model: Model,
    messages: int,
    at_once: int = 1,
    *,
    context_window: int | None = None,
    idle_after: float | None = None,
) -> AsyncIterator[Trilogue]:
    """For up to `at_once` conversations of up to `messages` messages each."""

    async def script(request: trilogue.ModelRequest) -> trilogue.AssistantMessage | str:
        if not request.tools:  # A conversation of hundreds of turns is being compacted.
            return "Each message was answered."
        return send(await model.answer(request.messages[-1].text.removeprefix(_LABEL)))

    preset = trilogue.Preset(model=ScriptedModel(script), instructions=INSTRUCTIONS)
    if messages > preset.max_turns_per_hour:
        preset = attrs.evolve(preset, max_turns_per_hour=messages)
    if context_window:
        preset = attrs.evolve(preset, context_window=context_window)
    chat, usual = MemoryTransport(), trilogue.Limits()
    limits = trilogue.Limits(
        max_live_conversations=max(at_once, usual.max_live_conversations),
        idle_after=idle_after or usual.idle_after,
    )
    async with trilogue.open_runtime(
        folder / "data",
        accounts={_ACCOUNT: trilogue.Account("memory")},
        routes=[trilogue.Route(account=_ACCOUNT, kind="direct", preset="support")],
        presets={"support": preset},
        transports=[chat],
        limits=limits,
    ) as runtime:
        yield Trilogue(runtime, chat)
