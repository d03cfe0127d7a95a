"""Whole turns over HTTP, with a fake Telegram and a fake model, against a bare script."""

import functools
import os
from pathlib import Path
from typing import Any
from unittest import mock

import trilogue
from trilogue.stress.turns import Figures
from trilogue.stress.workload import INSTRUCTIONS
from trilogue.supervision import open_plain_nursery

from . import duel
from .bare_bot import BareBot

_TOKEN = "1:for-this-benchmark-on-loopback"


async def measure(folder: Path, conversations: int, messages: int, runs: int) -> dict[str, Any]:
    ours, bare = (functools.partial(side, conversations, messages) for side in (_ours, _bare))
    sizes = {"conversations": conversations, "messages": messages}
    with mock.patch.dict(os.environ, BENCH_TOKEN=_TOKEN):
        return {"benchmark": "http-turns"} | sizes | await duel.compare(folder, ours, bare, runs)


async def _ours(conversations: int, messages: int, folder: Path) -> Figures:
    async with duel.outside("town", conversations, messages) as town:
        url = await town.hear()
        preset = trilogue.Preset(
            model="openai:any", base_url=f"{url}/v1", instructions=INSTRUCTIONS
        )
        async with trilogue.open_runtime(
            folder,
            accounts={"shop": trilogue.Account("telegram", token_env="BENCH_TOKEN", base_url=url)},
            presets={"support": preset},
            routes=[trilogue.Route(account="shop", kind="direct", preset="support")],
        ):
            return await town.time(conversations * messages)


async def _bare(conversations: int, messages: int, folder: Path) -> Figures:
    async with (
        duel.outside("town", conversations, messages) as town,
        open_plain_nursery() as nursery,
    ):
        url = await town.hear()
        nursery.start_soon(BareBot(f"{url}/bot{_TOKEN}", f"{url}/v1").run)
        figures = await town.time(conversations * messages)
        nursery.cancel_scope.cancel()
    return figures


def show(summary: dict[str, Any]) -> None:
    title = "Turns over HTTP: {conversations:,} conversations of {messages} messages"
    duel.show(title, "a bare script", summary)
