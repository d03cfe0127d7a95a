"""The features that are not one call: turns, events, pushes and starting up."""

import functools
import json
from collections.abc import Callable
from time import perf_counter
from typing import Any

from trilogue.domain.events import Subscription
from trilogue.stress.workload import check

from . import console
from .case import Case
from .shop import ACCOUNTS, MEMBERS, MESSAGES, SLOW_MODEL, Shop, gist
from .texts import chinese
from .ways import Cli, Http, Python

Say = Callable[[Shop, int], dict[str, str]]
"""Has counterparts write. Returns the reply that each conversation is owed."""


def _long_message(shop: Shop, length: int) -> dict[str, str]:
    said = shop.chat.say(shop.new("new"), chinese(length))
    return {said.conversation: gist(said.text)}


def _crowd(shop: Shop, members: int) -> dict[str, str]:
    group = shop.new("new")
    for number in range(members):
        member = {"sender_id": f"m{number}", "sender_name": f"成员 {number}", "size": members}
        shop.chat.say(group, chinese(20), kind="group", mentioned=number == members - 1, **member)
    return {group: gist(chinese(20))}


def _slow_turns(shop: Shop, count: int) -> dict[str, str]:
    said = [shop.chat.say(name := shop.new("new"), f"Slowly, to {name}") for _ in range(count)]
    return {each.conversation: gist(each.text) for each in said}


async def _until_replies(say: Say, shop: Shop, way: Python | Http, size: int) -> float:
    """From the counterparts' messages until a subscriber has seen every reply."""
    async with way.subscribe(Subscription(account="shop", types=("message",))) as frames:
        await anext(frames)
        started, owed = perf_counter(), say(shop, size)
        while owed:
            frame = await anext(frames)
            if frame.message.sender.kind == "ai":
                check("A reply", frame.message.text, owed.pop(frame.conversation))
        return perf_counter() - started


async def _snapshot(shop: Shop, way: Python | Http, size: int) -> float:
    started = perf_counter()
    async with way.subscribe(Subscription()) as frames:
        check("Whether it has every account", len((await anext(frames)).accounts) > size, True)
        return perf_counter() - started


async def _catch_up(shop: Shop, way: Python | Http, size: int) -> float:
    wanted = {"account": "shop", "conversation": "long", "types": ("message",)}
    started = perf_counter()
    async with way.subscribe(Subscription(**wanted, after=shop.long_events)) as frames:
        await anext(frames)
        found = [(await anext(frames)).message.seq for _ in range(size)]
        seconds = perf_counter() - started
    check("The order of events", found, [*range(1, size + 1)])
    return seconds


async def _tail(shop: Shop, cli: Cli, size: int) -> float:
    flags = ["--account=shop", "--conversation=long", "--type=message", f"--url={shop.url}"]
    flags += [f"--after={shop.long_events}", *["--json"] * cli.as_json]
    started = perf_counter()
    async with cli.lines("tail", *flags) as lines:
        last = [await anext(lines) for _ in range(size + cli.as_json)][-1].decode()
        seconds = perf_counter() - started
    name = json.loads(last)["message"]["sender"]["name"] if cli.as_json else last
    check("Whether the last line is the last event", f"成员 {size - 1}" in name, True)
    return seconds


async def _push(shop: Shop, way: Http, length: int) -> float:
    body = {"source": "sms", "contact_ref": shop.new("new"), "text": chinese(length)}
    started = perf_counter()
    answer = await way.http.post("/inbound/site", json=body)
    seconds = perf_counter() - started
    check("The answer to a push", answer.json()["action"], "skipped")
    return seconds


async def _help(shop: Shop, cli: Cli, size: int) -> float:
    started = perf_counter()
    check("Whether the help names a command", b"serve" in await cli.run("--help"), True)
    return perf_counter() - started


async def _status(shop: Shop, cli: Cli, accounts: int) -> float:
    started = perf_counter()
    check(
        "The branches shown",
        (await cli.run("status", f"--url={shop.url}")).count(b"\nbranch-"),
        accounts - 1,
    )
    return perf_counter() - started


async def _serve(shop: Shop, cli: Cli, accounts: int) -> float:
    """Until the daemon prints its link. Its accounts only receive, and its model is never asked."""
    config = shop.folder / f"{(name := shop.new('daemon'))}.toml"
    top = f'data_dir = "{name}"\nserver.listen = "127.0.0.1:0"\n'
    preset = 'presets.support = {model = "openai:any", base_url = "http://127.0.0.1:1/v1"}\n'
    account = 'accounts.a{} = {{platform = "generic", secret_env = "TRILOGUE_TOKEN"}}\n'
    config.write_text(top + preset + "".join(map(account.format, range(accounts))))
    started = perf_counter()
    async with cli.lines("serve", f"--config={config}") as lines:
        check("The daemon's first words", (await anext(lines))[:7], b"Sign in")
        return perf_counter() - started


def followed(say: Say) -> dict[str, Any]:
    return dict.fromkeys(("Python", "websocket"), functools.partial(_until_replies, say))


_SLOW = f"{{}} turns at once, with a model of {1000 * SLOW_MODEL:g} ms"
CASES = [
    Case("--help", 1, {"CLI": _help}, grows=False),
    Case("serve, {} accounts", ACCOUNTS, {"CLI": _serve}),
    Case("status, {} accounts", ACCOUNTS, {"CLI": _status}),
    Case("loading the console, {} accounts", ACCOUNTS, {"console": console.inbox}),
    Case(
        "a turn, {} Chinese characters", 2000, followed(_long_message) | {"console": console.turn}
    ),
    Case("a turn, after {} members of a group", MEMBERS, followed(_crowd)),
    Case(_SLOW, 50, followed(_slow_turns)),
    Case("a webhook, {} Chinese characters", 2000, {"HTTP": _push}),
    Case(
        "events, the snapshot of {} accounts",
        ACCOUNTS,
        {"Python": _snapshot, "websocket": _snapshot},
    ),
    Case(
        "events, catching up on {}",
        MESSAGES,
        {"Python": _catch_up, "websocket": _catch_up, "CLI": _tail, "CLI --json": _tail},
    ),
]
