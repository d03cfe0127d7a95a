"""A served runtime that holds some of everything, at a usual size or at a multiple of it."""

import functools
import itertools
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio

import trilogue
from tests.fakes import dws, harness
from trilogue.api import server
from trilogue.domain.events import Subscription
from trilogue.domain.splitting import utf16_length
from trilogue.stress.workload import answer
from trilogue.supervision import open_plain_nursery
from trilogue.testing import MemoryTransport, ScriptedModel, send
from trilogue.transports.markup import split_rendered
from trilogue.transports.telegram.entities import MAX_LENGTH, measure

from .texts import NEEDLE, chinese

ACCOUNTS, CUSTOMERS, MESSAGES, MEMBERS, TURNS = 10, 500, 500, 100, 50
SESSIONS = BINDINGS = SIMULATIONS = 100
SLOW_MODEL = 0.1
"""Seconds. It answers the messages that start with "Slowly"."""
_IDLE_AFTER = 1  # Or thousands of actors would retire in the middle of some later measurement.
_AT_A_BRANCH = 5


class _Chat(MemoryTransport):
    """It cuts replies as Telegram's transport does, which has to parse their Markdown."""

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split_rendered(text, markdown, MAX_LENGTH, measure if markdown else utf16_length)


@dataclass
class Shop:
    runtime: trilogue.Runtime
    chat: MemoryTransport
    scale: int
    folder: Path
    url: str
    token: str
    dingtalk: dws.FakeDws
    long_session: str = ""
    """A free session with `TURNS` turns, times the scale."""
    chat_session: str = ""
    """That of the conversation "talk", with as many turns."""
    long_events: int = 0
    """The position in the change feed before the messages of the conversation "long"."""
    _numbers: itertools.count = field(default_factory=itertools.count)

    def new(self, prefix: str) -> str:
        return f"{prefix}-{next(self._numbers)}"

    async def new_session(self) -> str:
        return (await self.runtime.agent_start(presetId="helper")).sessionId

    async def new_simulation(self) -> str:
        return (await self.runtime.simulation_start(account="shop", conversation="ann")).id

    async def until_stored(self, last: Any) -> None:
        """Call this straight after `chat.say` or `chat.share`, with what that returned."""
        wanted = Subscription(account="shop", conversation=last.conversation, types=("message",))
        async with self.runtime.subscribe(wanted) as frames:
            page = await self.runtime.history_list(
                account="shop", conversation=last.conversation, limit=1000
            )
            if not any(each.id == last.id for each in page.items):
                async for frame in frames:
                    if frame.type == "message" and frame.message.id == last.id:
                        return


def gist(text: str) -> str:
    """What the models answer: the start of the last message, without its label."""
    return answer(text.rpartition("] ")[2][:24])


async def _support(request: trilogue.ModelRequest) -> trilogue.AssistantMessage | str:
    text = request.messages[-1].text
    if "] Slowly" in text:
        await trio.sleep(SLOW_MODEL)
    return send(gist(text)) if text.startswith("[counterpart") else gist(text)


@asynccontextmanager
async def open_shop(folder: Path, scale: int) -> AsyncIterator[Shop]:
    chat, token, done = _Chat(), secrets.token_urlsafe(), trio.Event()
    others = [MemoryTransport(f"branch-{number}") for number in range(1, ACCOUNTS * scale)]
    accounts = {each.platform: trilogue.Account(each.platform) for each in others}
    routes = [
        trilogue.Route(account=name, kind="direct", preset="support")
        for name in ("shop", *accounts)
    ]
    routes += [trilogue.Route(account="shop", kind="group", preset="support", mention=True)]
    routes += [
        trilogue.Route(
            account="shop", kind="direct", target="dev", preset="coder", allow_from=["dev"]
        )
    ]
    (programs := folder / "programs").mkdir(parents=True)
    coder = trilogue.Harness(command=[sys.executable, "-IS", harness.__file__, str(programs)])
    model, hourly = ScriptedModel(_support), 10 * TURNS * scale
    preset = trilogue.Preset(model=model, max_turns_per_hour=hourly)
    with server.bind("127.0.0.1", 0) as listener:
        async with (
            dws.installed(programs) as dingtalk,
            trilogue.open_runtime(
                folder / "data",
                accounts={"shop": trilogue.Account("memory", owners=["olga"]), **accounts},
                routes=routes,
                presets={
                    "support": preset,
                    "helper": preset,
                    "coder": trilogue.Preset(harness="fake"),
                },
                harnesses={"fake": coder},
                gateway_url=f"{server.url_of(listener)}/mcp",
                transports=[chat, *others],
                limits=trilogue.Limits(idle_after=_IDLE_AFTER),
            ) as runtime,
            open_plain_nursery() as nursery,
        ):
            app = trilogue.asgi_app(runtime, token=token)
            nursery.start_soon(functools.partial(server.serve, app, listener, until=done.wait))
            shop = Shop(runtime, chat, scale, folder, server.url_of(listener), token, dingtalk)
            await _fill_chats(shop)
            await _fill_gateway(shop)
            await _fill_branches(others)
            while runtime.statistics().live_scopes:  # noqa: ASYNC110 - there is no event for this
                await trio.sleep(0.1)
            yield shop
            done.set()


async def each(count: int, work: Callable[[int], Awaitable[object]]) -> None:
    async with open_plain_nursery() as nursery:
        for number in range(count):
            nursery.start_soon(work, number)


async def _fill_chats(shop: Shop) -> None:
    chat, runtime, scale = shop.chat, shop.runtime, shop.scale

    async def ask(conversation: str, text: str, **fields: Any) -> None:
        chat.say(conversation, text, **fields)
        await chat.reply(conversation)

    await ask("oldest", "Hello", title=NEEDLE)
    await each(CUSTOMERS * scale, lambda n: ask(f"c{n}", chinese(40), title=f"顾客 {n}"))
    for _ in range(TURNS * scale):
        await ask("talk", chinese(100))
    [generation] = (await runtime.generation_list(account="shop", conversation="talk")).items
    shop.chat_session = generation.id
    async with runtime.subscribe(Subscription(account="shop")) as frames:
        shop.long_events = (await anext(frames)).position
    for number in range(MESSAGES * scale):
        member = {"sender_id": f"m{number % (MEMBERS * scale)}", "sender_name": f"成员 {number}"}
        last = chat.say("long", chinese(100) if number else NEEDLE, kind="group", **member)
    await shop.until_stored(last)


async def _fill_branches(branches: Sequence[MemoryTransport]) -> None:
    async def ask(number: int) -> None:
        chat, customer = branches[number // _AT_A_BRANCH], f"c{number}"
        chat.say(customer, chinese(40))
        await chat.reply(customer)

    await each(len(branches) * _AT_A_BRANCH, ask)


async def _fill_gateway(shop: Shop) -> None:
    runtime, scale = shop.runtime, shop.scale
    shop.long_session = session = await shop.new_session()
    for _ in range(TURNS * scale):
        await runtime.agent_prompt(sessionId=session, prompt=chinese(100))
        await runtime.agent_output(sessionId=session, waitMs=49_000)
    await each(SESSIONS * scale, lambda _: shop.new_session())
    await each(SIMULATIONS * scale, lambda _: shop.new_simulation())
    bind = functools.partial(runtime.binding_create, alias="shop", sessionId=session)
    await each(BINDINGS * scale, lambda number: bind(contact_ref=f"bound-{number}"))
    await runtime.inbound_endpoint_create(slug="site", provider="native", alias="site")
