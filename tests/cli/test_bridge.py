"""`trilogue mcp`, as a child of the official client."""

import contextlib
import functools

import mcp
import pytest
import trio

import trilogue
from tests.api.mcp_support import Hanging, call, lend, names, start_session
from tests.api.support import TOKEN, open_site
from tests.fakes.daemon import COMMAND, DEADLINE
from trilogue.api import server
from trilogue.cli import folder
from trilogue.testing import MemoryTransport


@pytest.fixture
async def site(tmp_path):
    async with open_site(tmp_path, MemoryTransport()) as opened:
        yield opened


@contextlib.asynccontextmanager
async def bridge(*flags, mode="auto", **env):
    arguments = [*COMMAND[1:], "mcp", *map(str, flags)]
    child = mcp.StdioServerParameters(command=COMMAND[0], args=arguments, env=env)
    with trio.fail_after(DEADLINE):
        async with mcp.Client(child, mode=mode) as client:
            yield client


@contextlib.asynccontextmanager
async def announced(data_dir, app):
    """Serve on a new port, and say so in the data folder."""
    with server.bind("127.0.0.1", 0) as listener:
        folder.announce(data_dir, folder.Address(server.url_of(listener), TOKEN, ""))
        async with trio.open_nursery() as nursery:
            serve = functools.partial(server.serve, until=trio.sleep_forever)
            nursery.start_soon(serve, app, listener)
            yield
            nursery.cancel_scope.cancel()


async def test_it_outlives_the_daemon_and_never_repeats_a_call(site, tmp_path):
    (config := tmp_path / "trilogue.toml").write_text('data_dir = "data"')
    data_dir, app = tmp_path / "data", trilogue.asgi_app(site.runtime, token=TOKEN)
    requests = []

    async def cutting_short(scope, receive, send):
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        requests.append(await receive())
        length = [(b"content-length", b"10")]
        return await send({"type": "http.response.start", "status": 200, "headers": length})

    token = await site.token("messenger")
    async with bridge("--config", config, TRILOGUE_TOKEN=token) as client:
        before = await names(client)
        assert "trilogue serve" in (await call(client, "caller_get"))["message"]
        async with announced(data_dir, app):
            assert await names(client) == before
            assert (await call(client, "caller_get"))["role"] == "messenger"
        assert "nothing was sent" in (await call(client, "caller_get"))["message"]
        async with announced(data_dir, cutting_short):
            assert "may have taken effect" in (await call(client, "caller_get"))["message"]
        assert len(requests) == 1
        async with announced(data_dir, app):
            assert (await call(client, "token_list"))["error"] == "IM_FORBIDDEN"
            await site.runtime.token_revoke(name="a-messenger")
            refusal = await call(client, "caller_get")
            assert refusal["error"] == "IM_UNAUTHORIZED"
            assert "TRILOGUE_TOKEN" in refusal["message"]


async def test_it_carries_a_body_as_large_as_the_operation_allows(site, tmp_path):
    app = trilogue.asgi_app(site.runtime, token=TOKEN)
    async with announced(tmp_path, app), bridge("--data-dir", tmp_path) as client:
        arguments = {"account": "nobody", "conversation": "ann", "lines": "\n" * 1_100_000}
        assert (await call(client, "history_import", **arguments))["error"] != "IM_TOO_LARGE"
        assert (await call(client, "history_list", **arguments))["error"] == "IM_TOO_LARGE"


async def test_it_takes_a_url_and_passes_a_cancellation_on(site):
    session, token = await start_session(site)
    lend(site, session, hang=(hanging := Hanging()))
    env = {"TRILOGUE_URL": site.url, "TRILOGUE_TOKEN": token}
    async with bridge("--deferred", mode="legacy", **env) as client:
        assert {"hang", "tool_search"} <= await names(client)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.call_tool, "hang")
            await hanging.began.wait()
            nursery.cancel_scope.cancel()
        await hanging.ended.wait()
        assert (await call(client, "session_list"))["items"][0]["sessionId"] == session
