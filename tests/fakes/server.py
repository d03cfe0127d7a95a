"""Serves an ASGI app on a free loopback port."""

import contextlib
import functools
import logging

import hypercorn.trio
import trio


@contextlib.asynccontextmanager
async def serve(app, *, port=0):
    """Yield the app's URL. Leaving cancels the requests that are still open."""
    config = hypercorn.Config()
    config.bind = [f"127.0.0.1:{port}"]
    config.backlog = 1024
    config.errorlog = logging.getLogger("tests.server")
    try:
        async with trio.open_nursery() as nursery:
            urls = await nursery.start(functools.partial(hypercorn.trio.serve, _http(app), config))
            yield urls[0]
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        failure = group.exceptions[0]
    else:
        return
    raise failure  # Bare, so that `pytest.raises` and `pytest.skip` work through this block.


def _http(app):
    """Answers the lifespan protocol, so that a fake can be a single function."""

    async def wrapped(scope, receive, send):
        if scope["type"] != "lifespan":
            return await app(scope, receive, send)
        while True:
            await send({"type": (await receive())["type"] + ".complete"})

    return wrapped
