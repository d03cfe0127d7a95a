"""Serves an ASGI app on a free loopback port."""

import contextlib
import functools
import logging
from collections.abc import AsyncIterator
from typing import Any

import hypercorn.trio
from starlette.types import ASGIApp, Receive, Scope, Send

from trilogue.supervision import open_plain_nursery


@contextlib.asynccontextmanager
async def serve(app: ASGIApp, *, port: int = 0) -> AsyncIterator[str]:
    """Yield the app's URL. Leaving cancels the requests that are still open."""
    config = hypercorn.Config()
    config.bind = [f"127.0.0.1:{port}"]
    config.backlog = 1024
    config.errorlog = logging.getLogger("tests.server")
    async with open_plain_nursery() as nursery:
        run = functools.partial(hypercorn.trio.serve, _with_lifespan(app), config)
        [url] = await nursery.start(run)
        yield url
        nursery.cancel_scope.cancel()


def _with_lifespan(app: ASGIApp) -> Any:
    """Answers the lifespan protocol, so that a fake can be a single function."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            return await app(scope, receive, send)
        while True:
            await send({"type": (await receive())["type"] + ".complete"})

    return wrapped
