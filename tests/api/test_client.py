"""The Python client, when the server restarts, loses answers or falls silent."""

import contextlib
import functools
import gc

import httpx
import pytest
import trio

from tests.api.support import TOKEN, next_text, open_site
from trilogue import TrilogueError
from trilogue.api import server
from trilogue.api.client import AnswerLost, Client, _client, _stream
from trilogue.domain.events import Subscription

ANN = {"account": "shop", "conversation": "ann"}


class Lossy:
    """Wraps the app. It does the work of the next `to_lose` requests, and loses their answers."""

    def __init__(self, to_lose):
        self.to_lose = to_lose

    def __call__(self, app):
        async def lose(message):
            self.to_lose -= message["type"] == "http.response.body"

        async def wrapped(scope, receive, send):
            await app(scope, receive, lose if scope["type"] == "http" and self.to_lose else send)

        return wrapped


class Wire:
    """A proxy whose open websockets can go dead without closing, as when a cable is pulled."""

    def __init__(self, url):
        self._port = httpx.URL(url).port
        self._websockets = []

    def go_dead(self):
        for scope in self._websockets:
            scope.cancel()

    async def carry(self, near):
        async def copy(source, target):
            with contextlib.suppress(trio.BrokenResourceError):
                async for data in source:
                    if data.startswith(b"GET /events"):
                        self._websockets.append(alive)
                    await target.send_all(data)
            nursery.cancel_scope.cancel()

        async with await trio.open_tcp_stream("127.0.0.1", self._port) as far:
            with trio.CancelScope() as alive:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(copy, near, far)
                    nursery.start_soon(copy, far, near)
            if alive.cancel_called:
                await trio.sleep_forever()


@pytest.fixture(autouse=True)
def quick_repeats(monkeypatch):
    monkeypatch.setattr(_client, "_REPEAT_DELAYS", (0, 0, 0))


async def test_the_client_follows_a_daemon_across_a_restart_to_another_port(tmp_path, chat):
    async with trio.open_nursery() as nursery:

        async def run(until, task_status):
            async with open_site(tmp_path, chat) as site:
                task_status.started(site)
                await until.wait()
            stopped.set()

        stop, stopped = trio.Event(), trio.Event()
        site = await nursery.start(run, stop)
        async with Client(lambda: site.url, TOKEN) as client, client.subscribe() as frames:
            chat.say("ann", "one")
            assert await next_text(frames) == "one"
            stop.set()
            await stopped.wait()
            with pytest.raises(TrilogueError, match="Cannot reach Trilogue"):
                await client.account_list()
            chat.say("ann", "two")
            site = await nursery.start(run, stop := trio.Event())
            chat.say("ann", "three")
            assert [await next_text(frames), await next_text(frames)] == ["two", "three"]
        stop.set()


async def test_the_client_gives_up_once_its_token_is_revoked(site):
    token = await site.token("staff")
    async with Client(site.url, token) as client, client.subscribe(Subscription()) as frames:
        await site.client.token_revoke(name="a-staff")
        with pytest.raises(TrilogueError) as raised:
            await next_text(frames)
    assert raised.value.code == "IM_UNAUTHORIZED"


async def test_the_client_notices_a_silent_server_and_resumes(site, chat, monkeypatch):
    monkeypatch.setattr(_stream, "_PING_INTERVAL", 0.1)
    wire = Wire(site.url)
    async with trio.open_nursery() as nursery:
        serve = functools.partial(trio.serve_tcp, wire.carry, 0, host="127.0.0.1")
        (listener,) = await nursery.start(serve)
        url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        async with Client(url, TOKEN) as client, client.subscribe() as frames:
            chat.say("ann", "one")
            assert await next_text(frames) == "one"
            wire.go_dead()
            chat.say("ann", "two")
            assert await next_text(frames) == "two"
        nursery.cancel_scope.cancel()


async def test_a_reader_that_is_cut_off_with_frames_unread_gets_each_once(site, chat, monkeypatch):
    monkeypatch.setattr(_stream, "_PING_INTERVAL", 0.05)
    texts = [str(number) for number in range(100)]
    async with Client(site.url, TOKEN) as client, client.subscribe() as frames:
        seen = [await anext(frames)]
        for text in texts:
            chat.say("ann", text)
        seen.append(await anext(frames))
        while seen[-1].type != "resumed":
            await trio.sleep(0.2)  # The answer to a ping waits behind the unread frames.
            seen.append(await anext(frames))
        early = [frame.message.text for frame in seen if frame.type == "message"]
        assert early + [await next_text(frames) for _ in texts[len(early) :]] == texts


async def test_a_call_to_a_server_that_never_answers_ends_at_the_timeout():
    with server.bind("127.0.0.1", 0) as never_accepting:
        async with Client(server.url_of(never_accepting), TOKEN, timeout=0.02) as client:
            with pytest.raises(TrilogueError) as raised:
                await client.account_list()
    assert raised.value.code == "IM_UNREACHABLE"
    assert not isinstance(raised.value, AnswerLost)  # Nothing can have changed.


async def test_a_body_that_is_cut_off_leaves_no_generator_behind():
    with server.bind("127.0.0.1", 0) as never_accepting:
        async with Client(server.url_of(never_accepting), TOKEN, timeout=0.05) as client:
            with pytest.raises(TrilogueError, match="Cannot reach"):
                await client.history_import(lines="x" * 16_000_000, **ANN)  # Fills the buffers.
    gc.collect()  # Trio would warn now, and a warning fails the test.


async def test_a_send_whose_answer_is_lost_is_repeated_and_leaves_once(tmp_path, chat):
    async with open_site(tmp_path, chat, lossy := Lossy(1)) as site:
        await site.client.manual_send(text="By hand", **ANN)
    assert (lossy.to_lose, chat.texts("ann")) == (0, ["By hand"])


async def test_a_send_that_is_never_answered_names_the_id_to_repeat_it_with(tmp_path, chat):
    async with open_site(tmp_path, chat, Lossy(4)) as site:
        with pytest.raises(AnswerLost) as raised:
            await site.client.manual_send(text="By hand", **ANN)
        reply = await site.client.manual_send(text="By hand", **ANN, **raised.value.repeat_with)
    assert raised.value.repeat_with == {"request_id": reply.request_id}
    assert reply.request_id in raised.value.message
    assert (reply.state, chat.texts("ann")) == ("sent", ["By hand"])


async def test_a_change_that_is_never_answered_has_a_receipt_under_its_id(tmp_path, chat):
    async with open_site(tmp_path, chat, Lossy(4)) as site:
        with pytest.raises(AnswerLost) as raised:
            await site.client.workspace_save(name="annex")
        receipt = await site.client.receipt_get(**raised.value.repeat_with)
        workspace = await site.client.workspace_save(name="annex", **raised.value.repeat_with)
    assert (receipt.operation, workspace.revision) == ("workspace_save", 1)
