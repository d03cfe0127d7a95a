"""The API on a real loopback port."""

import contextlib
import functools
import http.client
import json

import h2.connection
import pytest
import structlog.testing
import trio

from tests.api.test_http import BEARER, TOKEN, Recorder
from trilogue.api import server
from trilogue.api.http import asgi_app


@contextlib.asynccontextmanager
async def serving():
    stop, app = trio.Event(), asgi_app(Recorder(), token=TOKEN)
    with server.bind("127.0.0.1", 0) as listener, trio.fail_after(30):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(functools.partial(server.serve, app, listener, until=stop.wait))
            yield listener.getsockname()[1]
            stop.set()


async def post(port, headers, *bodies):
    """Post over one connection, with a client that writes a whole body before it reads."""

    def exchange():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 30)) as connection:
            for body in bodies:
                connection.request("POST", "/api/account_list", body, headers)
                response = connection.getresponse()
                yield response.status, json.load(response)

    return [status for status, _ in await trio.to_thread.run_sync(list, exchange())]


async def send_raw(port, data):
    """Everything that the server says until it hangs up."""
    answer = b""
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        await stream.send_all(data)
        with contextlib.suppress(trio.BrokenResourceError):
            async for chunk in stream:
                answer += chunk
    return answer


@pytest.mark.parametrize(("headers", "statuses"), [(BEARER, [413, 200]), ({}, [401, 401])])
async def test_a_client_that_is_still_writing_gets_its_refusal(headers, statuses):
    async with serving() as port:
        assert await post(port, headers, b" " * 16 * 2**20, b"{}") == statuses


async def test_a_websocket_is_refused():
    async with serving() as port:
        answer = await send_raw(
            port,
            b"GET /api/account_list HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\n"
            b"upgrade: websocket\r\nsec-websocket-version: 13\r\n"
            b"sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
        )
    assert answer.startswith(b"HTTP/1.1 401")


async def test_the_api_comes_back_after_a_request_that_crashes_the_server():
    client = h2.connection.H2Connection()
    client.initiate_connection()
    headers = {":method": "GET", ":scheme": "http", ":authority": "x", ":path": "/not-ascii-é"}
    client.send_headers(1, list(headers.items()), end_stream=True)
    async with serving() as port:
        with structlog.testing.capture_logs() as logs:
            await send_raw(port, client.data_to_send())
            while not logs:  # noqa: ASYNC110
                await trio.sleep(0.01)
        assert logs[0]["event"] == "API server restarted"
        assert await post(port, BEARER, b"{}") == [200]
