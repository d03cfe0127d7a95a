"""The shared websocket, against real servers on loopback."""

import contextlib
import functools

import pytest
import trio
import trio_websocket

from tests.transports.support import dead_url, wired
from trilogue.transports import sockets
from trilogue.transports.protocol import TransportError
from trilogue.transports.sockets import open_socket

TICKET = "ticket-that-is-secret"


@contextlib.asynccontextmanager
async def serving(serve, *arguments, **options):
    async with trio.open_nursery() as nursery:
        server = await nursery.start(functools.partial(serve, *arguments, **options))
        [listener] = getattr(server, "_listeners", server)
        yield f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        nursery.cancel_scope.cancel()
    await trio.aclose_forcefully(listener)


def speaking(*frames, then_close=False):
    """A server that sends the frames, and then echoes."""

    async def handle(request):
        link = await request.accept()
        with contextlib.suppress(trio_websocket.ConnectionClosed):
            for frame in frames:
                await link.send_message(frame)
            while not then_close:
                await link.send_message(await link.get_message())
            await link.aclose(1011, TICKET)

    return serving(trio_websocket.serve_websocket, handle, "127.0.0.1", 0, None)


def socket_at(url):
    return open_socket(f"{url.replace('http', 'ws')}/link?ticket={TICKET}", hosts=[url])


@contextlib.contextmanager
def failing(match):
    with pytest.raises(TransportError, match=match) as caught, trio.fail_after(20):
        yield
    assert TICKET not in str(caught.value)


async def test_json_goes_both_ways_and_other_frames_are_skipped():
    async with speaking("hello", b"\xff", "[" * 5000, b'{"n": 1}') as url, socket_at(url) as socket:
        assert (await socket.receive())["n"].integer == 1
        await socket.send({"text": "好\ud800"})
        assert (await socket.receive())["text"].text == "好\ud800"


async def test_frames_before_a_close_are_received():
    heard = []
    async with speaking("1", "2", then_close=True) as url:
        with failing("closed"):
            async with socket_at(url) as socket:
                await trio.sleep(0.05)
                while True:
                    heard.append((await socket.receive()).integer)
    assert heard == [1, 2]


async def test_an_oversized_frame_ends_the_link(monkeypatch):
    monkeypatch.setattr(sockets, "MAX_FRAME", 1000)
    async with speaking("1" * 2000) as url:
        with failing("closed"):
            async with socket_at(url) as socket:
                await socket.receive()


async def test_another_host_is_not_visited():
    async with speaking() as url, wired(url) as wire:
        with failing("own hosts"):
            async with open_socket(wire.url.replace("http", "ws"), hosts=[url]):
                pass
    assert wire.connections == 0


async def test_a_refused_connection_is_a_transport_error():
    with dead_url() as url, failing("Could not connect"):
        async with socket_at(url):
            pass


@pytest.mark.parametrize(
    "answer", [b"HTTP/1.1 403 No\r\ncontent-length: 2\r\n\r\nno", b"not HTTP\r\n\r\n", b""]
)
async def test_a_failed_handshake_is_a_transport_error(answer):
    async def handle(stream):
        await stream.receive_some()
        await stream.send_all(answer)

    async with serving(trio.serve_tcp, handle, 0, host="127.0.0.1") as url:
        with failing("refused|closed"):
            async with socket_at(url) as socket:
                await socket.receive()


async def test_a_half_open_link_is_noticed(monkeypatch):
    monkeypatch.setattr(sockets, "PING_INTERVAL", 0.01)
    async with speaking() as url, wired(url) as wire:
        with failing("silent"):
            async with socket_at(wire.url) as socket:
                wire.half_open = True
                monkeypatch.setattr(sockets, "PATIENCE", 0.05)
                await socket.receive()


async def test_the_callers_own_error_comes_out_as_it_is():
    async with speaking() as url:
        with pytest.raises(OSError, match="disk"):
            async with socket_at(url):
                raise OSError("disk")
