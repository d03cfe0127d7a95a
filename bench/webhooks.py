"""Signed webhooks, stored before the 200, against an empty handler on the same server."""

import functools
from pathlib import Path
from typing import Any

import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

import trilogue
from trilogue.api import server
from trilogue.stress.turns import Figures
from trilogue.stress.workload import check
from trilogue.supervision import open_plain_nursery

from . import duel
from .outside.pusher import ANSWER, CONNECTIONS, CONVERSATIONS, SECRET


async def measure(folder: Path, pushes: int, runs: int) -> dict[str, Any]:
    sides = functools.partial(_ours, pushes), functools.partial(_empty, pushes)
    sizes = {"pushes": pushes, "connections": CONNECTIONS}
    return {"benchmark": "webhooks"} | sizes | await duel.compare(folder, *sides, runs)


async def _ours(pushes: int, folder: Path) -> Figures:
    async with trilogue.open_runtime(folder) as runtime:
        await runtime.inbound_endpoint_create(
            slug="shop", provider="generic", alias="shop", secret=SECRET
        )
        figures = await _load(trilogue.inbound_app(runtime), pushes)
        customers = (await runtime.customer_list(account="shop", limit=CONVERSATIONS)).items
        check("The number of stored messages", sum(each.unread for each in customers), pushes)
    return figures


async def _empty(pushes: int, folder: Path) -> Figures:
    async def handle(request: Request) -> Response:
        await request.body()  # Left unread, it would cost the server more.
        return Response(ANSWER)

    return await _load(Router([Route("/inbound/{slug}", handle, methods=["POST"])]), pushes)


async def _load(app: ASGIApp, pushes: int) -> Figures:
    done = trio.Event()
    with server.bind("127.0.0.1", 0) as listener:
        async with (
            open_plain_nursery() as nursery,
            duel.outside("pusher", listener.getsockname()[1], pushes) as pusher,
        ):
            nursery.start_soon(functools.partial(server.serve, app, listener, until=done.wait))
            await pusher.hear()
            figures = await pusher.time(pushes)
            done.set()
    return figures


def show(summary: dict[str, Any]) -> None:
    title = "Webhooks: {pushes:,} signed pushes over {connections} connections"
    duel.show(title, "an empty handler", summary)
