"""The websocket, the client that follows it, and the schemas of both."""

import json
import time

import jsonschema
import openapi_spec_validator
import pytest
import trio
import trio_websocket

from tests.api.support import TOKEN, bearer, open_site
from trilogue import TrilogueError
from trilogue.actors import feed
from trilogue.api import events, signin
from trilogue.api.client import Client
from trilogue.domain.events import Subscription


def connect(site, token=TOKEN):
    return site.events(bearer(token))


async def close_code(socket):
    try:
        while True:
            await socket.get_message()
    except trio_websocket.ConnectionClosed as closed:
        return closed.reason.code


async def next_text(frames):
    async for frame in frames:
        if frame.type == "message" and frame.message.sender.kind == "external":
            return frame.message.text
    return None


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


async def test_real_frames_and_answers_fit_the_published_schemas(site, chat):
    schema = (await site.http.get("/events.schema.json", headers=bearer(TOKEN))).json()
    document = (await site.http.get("/openapi.json", headers=bearer(TOKEN))).json()
    openapi_spec_validator.validate(document)
    assert document["components"]["schemas"]["AccountPreview"]["properties"]["secrets"]["writeOnly"]
    async with connect(site) as socket:
        chat.say("ann", "Hello")
        await chat.reply("ann")
        await site.client.handling_set(account="shop", conversation="ann", paused=True)
        seen = set()
        while not seen >= {"snapshot", "message", "reply", "log", "customer"}:
            frame = json.loads(await socket.get_message())
            jsonschema.Draft202012Validator(schema).validate(frame)
            seen.add(frame["type"])
    ann = {"account": "shop", "conversation": "ann"}
    calls = dict.fromkeys(["history_list", "outbox_list", "customer_get", "generation_list"], ann)
    calls |= {"account_list": {}, "route_list": {}, "runtime_status": {}}
    for name, arguments in (calls | {"traffic_get": {"window": "1h"}}).items():
        post = document["paths"][f"/api/{name}"]["post"]
        answer = await site.client.call_json(name, arguments)
        for part, value in ((post["requestBody"], arguments), (post["responses"]["200"], answer)):
            shape = part["content"]["application/json"]["schema"]
            jsonschema.Draft202012Validator(document | shape).validate(value)
        await site.client.call(name, arguments)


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


async def test_a_send_whose_answer_is_lost_is_repeated_and_leaves_once(tmp_path, chat):
    lost = []

    def losing_one_answer(app):
        async def lose(message):
            lost.append(message)

        async def wrapped(scope, receive, send):
            await app(scope, receive, lose if scope["type"] == "http" and not lost else send)

        return wrapped

    async with open_site(tmp_path, chat, losing_one_answer) as site:
        chat.say("ann", "Hello")
        await chat.reply("ann")
        await site.client.manual_send(account="shop", conversation="ann", text="By hand")
        outbox = await site.client.outbox_list(account="shop", conversation="ann")
    assert lost[0]["status"] == 200
    assert [reply.text for reply in outbox.items].count("By hand") == 1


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
