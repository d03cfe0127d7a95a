"""`/sessions/<id>/stream`."""

import contextlib
import json

import pytest
import trio

from tests.api.mcp_support import start_session
from tests.api.support import TOKEN, bearer
from tests.harnesses.support import until


@contextlib.asynccontextmanager
async def follow(site, session, token=TOKEN, last=None):
    """Over HTTP/1.0, whose body has no chunks to undo."""
    request = f"GET /sessions/{session}/stream HTTP/1.0\r\nauthorization: Bearer {token}\r\n"
    request += f"last-event-id: {last}\r\n\r\n" if last else "\r\n"
    async with await trio.open_tcp_stream("127.0.0.1", site.http.base_url.port) as socket:
        await socket.send_all(request.encode())
        events = Events(socket)
        assert "content-type: text/event-stream" in await events.until(b"\r\n\r\n")
        yield events


class Events:
    def __init__(self, chunks):
        self._chunks, self._unread = chunks, b""

    async def until(self, separator):
        while separator not in self._unread:
            self._unread += await anext(self._chunks)
        block, _, self._unread = self._unread.partition(separator)
        return block.decode()

    async def next(self):
        fields = {}
        while "data" not in fields:
            lines = (await self.until(b"\n\n")).split("\n")
            fields = dict(line.split(": ", 1) for line in lines)
        return fields | json.loads(fields["data"])

    async def turn(self):
        """The texts of the next turn, and the id of its end."""
        texts = []
        while (event := await self.next())["kind"] != "end":
            texts.append(event["entry"]["text"])
        return texts, event["id"]

    async def ending(self):
        event = await self.next()
        assert (event["event"], [chunk async for chunk in self._chunks]) == ("end", [])
        return event["reason"]


async def ask(site, session, prompt):
    await site.runtime.agent_prompt(sessionId=session, prompt=prompt)
    await site.runtime.agent_output(sessionId=session, waitMs=20_000)


async def test_it_gives_the_backlog_then_what_follows_and_resumes(site):
    session, _ = await start_session(site)
    backlog = [f"number {n}" for n in range(20)]  # More entries than one read takes.
    for prompt in backlog:
        await ask(site, session, prompt)
    async with follow(site, session) as events:
        for prompt in backlog:
            assert (await events.turn())[0] == [prompt, f"re: {prompt}"]
        await ask(site, session, "two\n\ndata: lines")
        texts, last = await events.turn()
    assert texts == ["two\n\ndata: lines", "re: two\n\ndata: lines"]
    await ask(site, session, "missed")
    await site.runtime.agent_kill(sessionId=session)
    async with follow(site, session, last=last) as events:
        assert (await events.turn())[0] == ["missed", "re: missed"]
        assert await events.ending() == "killed"


@pytest.mark.parametrize("reason", ["killed", "unauthorized", "stopping"])
async def test_it_ends_at_once_and_says_why(site, reason, monkeypatch):
    monkeypatch.setattr("trilogue.api.following._KEEPALIVE", 1000)
    session, _ = await start_session(site)
    await ask(site, session, "Hi")
    async with follow(site, session, await site.token("read-only")) as events:
        await events.turn()
        if reason == "killed":
            await site.runtime.agent_kill(sessionId=session)
        elif reason == "unauthorized":
            await site.runtime.token_revoke(name="a-read-only")
        else:
            site.stop.set()
        assert await events.ending() == reason


async def test_a_parent_follows_its_child_for_as_long_as_it_lives(site, monkeypatch):
    monkeypatch.setattr("trilogue.api.following._KEEPALIVE", 1000)
    parent, token = await start_session(site)
    child, _ = await start_session(site, parent)
    async with follow(site, child, token) as events:
        await ask(site, child, "Hi")
        await events.turn()
        await site.runtime.agent_kill(sessionId=parent)
        assert await events.ending() == "unauthorized"


async def test_only_those_who_may_read_the_output_may_follow(site):
    (session, _), (_, stranger) = await start_session(site), await start_session(site)

    async def status(token, session=session, **headers):
        path = f"/sessions/{session}/stream"
        return (await site.http.get(path, headers=bearer(token) | headers)).status_code

    assert await status("wrong") == 401
    assert await status(stranger) == 403
    assert await status(await site.token("staff")) == 403
    assert await status(await site.token("read-only", "shop")) == 403
    assert await status(TOKEN, "nobody") == 404
    assert await status(TOKEN, **{"last-event-id": "-1"}) == 400


async def test_a_silent_stream_is_kept_alive(site, monkeypatch):
    monkeypatch.setattr("trilogue.api.following._KEEPALIVE", 0.01)
    session, _ = await start_session(site)
    async with follow(site, session) as events:
        assert [await events.until(b"\n\n") for _ in range(3)] == [": open", *[": waiting"] * 2]


async def test_a_reader_that_never_reads_holds_up_nobody(site, monkeypatch):
    monkeypatch.setattr("trilogue.api.following._END_PATIENCE", 0.01)
    session, _ = await start_session(site)
    async with follow(site, session, await site.token("read-only")):
        for _ in range(100):  # 12 MB, which is more than the sockets hold.
            await ask(site, session, "x" * 60_000)
        async with follow(site, session) as events:
            for _ in range(100):
                await events.turn()
        await site.runtime.token_revoke(name="a-read-only")
        await until(lambda: site.runtime.statistics().subscribers == 0)
