"""The websocket: its endings, its limits, and peers that do not read."""

import time

import pytest
import trio
import trio_websocket

from tests.api.support import TOKEN, bearer, next_text, open_site
from trilogue import TrilogueError
from trilogue.actors.events import feed
from trilogue.api import events, signin


def connect(site, token=TOKEN):
    return site.events(bearer(token))


async def close_code(socket):
    try:
        while True:
            await socket.get_message()
    except trio_websocket.ConnectionClosed as closed:
        return closed.reason.code


async def test_each_ending_has_its_code(site):
    async with connect(site, await site.token("staff")) as socket:
        await site.client.token_revoke(name="a-staff")
        assert await close_code(socket) == 4401
    async with connect(site, signin.issue("console", TOKEN, time.time() - 7 * 86400 + 2)) as socket:
        assert await close_code(socket) == 4401
    async with connect(site) as socket:
        await socket.send_message("x" * (events.MAX_INPUT + 1))
        assert await close_code(socket) == 1009
    async with connect(site) as socket:
        await socket.send_message("ignored")
        site.stop.set()
        assert await close_code(socket) == 1001


async def test_a_subscriber_that_stops_reading_is_dropped_with_a_reason(site, chat, monkeypatch):
    monkeypatch.setattr(feed, "MOST_BEHIND", 50)
    async with connect(site) as stalled, site.client.subscribe() as frames:
        while site.runtime.statistics().subscribers == 2:
            chat.say("ann", "x" * 50_000, passive=True)
            assert await next_text(frames)
        assert await close_code(stalled) == 4000
        assert "50 events behind" in stalled.closed.reason


async def test_a_peer_that_never_reads_does_not_hold_up_the_shutdown(tmp_path, chat):
    async with trio.open_nursery() as nursery:

        async def stall(site, task_status):
            async with connect(site):
                task_status.started()
                await trio.sleep_forever()

        async with open_site(tmp_path, chat) as site, site.client.subscribe() as frames:
            await nursery.start(stall, site)
            for _ in range(300):  # More than the kernel buffers.
                chat.say("ann", "x" * 50_000, passive=True)
                assert await next_text(frames)
        assert site.runtime.statistics().subscribers == 0
        nursery.cancel_scope.cancel()


async def test_streams_are_limited_and_counted_in_the_metrics(site, chat, monkeypatch):
    monkeypatch.setattr(events, "MAX_STREAMS", 1)
    async with site.client.subscribe() as frames:
        with pytest.raises(TrilogueError, match="event streams open"):
            async with site.client.subscribe():
                pass
        chat.say("ann", "Hello")
        await next_text(frames)
        lines = (await site.http.get("/metrics", headers=bearer(TOKEN))).text.splitlines()
    assert {
        "trilogue_healthy 1.0",
        "trilogue_subscribers 1.0",
        'trilogue_messages_received_total{account="shop"} 1.0',
        'trilogue_listener_state{account="shop",state="running"} 1.0',
    } <= set(lines)
