"""The limits of sessions, imported servers and watchers, against a capped daemon."""

import contextlib
import json
import os
import signal
import sys
import time
from collections import Counter

import pytest
import trio
from starlette.requests import Request
from starlette.responses import Response

from tests.fakes import mcp_program
from tests.fakes.agentpush import FakeAgentpush
from tests.harnesses.support import until
from tests.proofs.capped import MIB, capped, needs_caps, status_of

pytestmark = needs_caps

SERVER = 'mcp_servers.ALIAS = { url = "<ALIAS>/mcp", token_env = "PUSH" }\n'
WATCHERS = {
    # The preset, who writes, and what. Then the sessions, the messages left, and the flags.
    "busy": ("busy", range(9), "Hi", 8, 1, 0),
    "many": ("quiet", range(350), "Hi", 200, 150, 150),
    "one": ("quiet", ["ann"] * (20 * 100 + 1), "Hi", 20, 1, 1),
    "wordy": ("busy", ["ann"] * 5, "x" * 15_900, 1, 1, 0),
    "wordier": ("busy", ["ann"] * 4, "x" * 16_000, 1, 1, 0),
}


async def post_as(trial, session, operation, **arguments):
    token = (await trial.call("session_token", sessionId=session))["token"]
    headers = {"authorization": f"Bearer {token}"}
    return await trial.http.post(f"/api/{operation}", json=arguments, headers=headers)


async def child_of(trial, parent, **choices):
    return (await post_as(trial, parent, "agent_start", **choices)).json()["sessionId"]


async def test_children_and_generations(tmp_path):
    async with capped(tmp_path) as trial:
        last = first = (await trial.call("agent_start", presetId="quiet"))["sessionId"]
        for _ in range(3):
            last = await child_of(trial, last, role="supervisor")
        await trial.fill("children", 7, lambda: child_of(trial, first))
        for parent, cause in ((first, "max_children"), (last, "max_depth")):
            refusal = await post_as(trial, parent, "agent_start")
            assert (refusal.status_code, cause in refusal.text) == (429, True), refusal.text
        assert len(await trial.items("session_list")) == 11


async def try_undelivered_messages(trial):
    async def chat():
        child = await child_of(trial, parent, prompt="Report")
        said = await trial.call("agent_output", sessionId=child, waitMs=45_000)
        await trial.call("agent_kill", sessionId=child)
        return said["output"]

    parent = (await trial.call("agent_start", presetId="chatty"))["sessionId"]
    assert await trial.fill("senders of 200", 50, chat, 6) == ["200, then not_delivered"] * 50
    assert await chat() == "0, then not_delivered"
    async with trial.step("acknowledging all"):
        acked = await post_as(trial, parent, "inbox_ack", ids="all")
    assert len(acked.json()["acked"]) == 10_000
    assert await chat() == "200, then not_delivered"


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


async def try_imported_servers(trial, web):
    path, command = "/api/mcp_imported_call", [sys.executable, mcp_program.__file__]

    async def call(alias, tool, **arguments):
        body = {"alias": alias, "toolName": tool, "args": arguments}
        return await trial.post(f"{alias}, {tool}, {arguments!s:.20}", path, body)

    async def has_all_tools():
        return len(await trial.items("mcp_imported_tool_list", alias="pipe")) == 1000

    await trial.call("mcp_import", alias="pipe", command=command)
    pid = json.loads((await call("pipe", "echo")).json()["content"][0]["text"])["pid"]
    calls = [{"alias": "pipe", "toolName": "echo"}] * 201
    assert await trial.crowd("calls", path, calls, stopped(pid)) == [503] + [200] * 200

    under, over = 16 * MIB - 1000, 16 * MIB
    web.answers["check_delivery"] += ["x" * over, "x" * under]
    assert "larger than" in (await call("web", "check_delivery")).text
    assert len((await call("web", "check_delivery")).content) > under
    assert len((await call("pipe", "large", size=under)).content) > under
    await trial.call("mcp_import", alias="hasty", command=command, timeout=8)
    assert "No answer within 8 s" in (await call("hasty", "large", size=over)).text
    await until(lambda: "overlong line" in trial.daemon.log)

    await call("pipe", "grow", names=[f"t{n}" for n in range(1000 - len(mcp_program.tools))])
    async with trial.step("tools"):
        await until(has_all_tools)
        await call("pipe", "grow")
        await until(lambda: "It has more than 1,000 tools" in trial.daemon.log)


async def try_watcher(trial, alias, server):
    preset, contacts, text, spawned, waiting, flagged = WATCHERS[alias]
    now = int(time.time() * 1000)
    for number, contact in enumerate(contacts):
        server.events.append({"timestamp": now + number, "contact_ref": contact, "text": text})
    options = {"source": "sms", "promptTemplate": "{{count}}", "pollIntervalMs": 1000}
    await trial.call("inbound_watcher_start", alias=alias, adapter=preset, **options)

    async def standing():
        return next(w for w in await trial.items("inbound_watcher_list") if w["alias"] == alias)

    async def flags():
        chats = await trial.items("customer_list", account=alias)
        return Counter(flag for chat in chats for flag in chat["flags"])

    with trio.fail_after(240):
        while (await standing())["spawned"] < spawned:  # noqa: ASYNC110
            await trio.sleep(0.5)
    polls = len(server.polls)
    await until(lambda: len(server.polls) > polls + 1)
    watcher = await standing()
    assert (watcher["spawned"], watcher["waiting"]) == (spawned, waiting)
    assert await flags() == Counter({"turn-cap": flagged})
    await trial.call("inbound_watcher_stop", watcherId=watcher["watcherId"])
    assert (await flags())["waiting"] == waiting


async def try_polled_events(trial, server):
    for size in (32_000, 32_001):
        event = {"timestamp": int(time.time() * 1000), "contact_ref": f"{size}", "text": ""}
        server.events.append(event | {"text": "x" * (size - len(json.dumps(event)))})
    options = {"source": "sms", "promptTemplate": "{{messages_json}}", "label": "polled"}
    await trial.call("inbound_watcher_start", alias="web", adapter="quiet", **options)

    async def clipped():
        sessions = await trial.items("session_list", limit=1000)
        ids = [each["sessionId"] for each in sessions if each["label"] == "polled"]
        logs = [str(await trial.items("session_log", session=each)) for each in ids]
        found = sorted("clipped" in log for log in logs if "xxx" in log)
        return len(found) == 2 and found

    assert await until(clipped) == [False, True]


class Collector:
    """It takes no span until it is `ready`."""

    def __init__(self):
        self.ready = trio.Event()

    async def __call__(self, scope, receive, send):
        await Request(scope, receive).body()
        await self.ready.wait()
        await Response()(scope, receive, send)


async def try_spans(trial, collector):
    async def are_over():
        sessions = await trial.items("session_list", limit=1000)
        return all(each["status"] == "idle" for each in sessions if each["label"] == "traced")

    turn = {"presetId": "quiet", "prompt": "Go", "label": "traced", "trace": True}
    await trial.fill("spans", 4097, lambda: trial.ask("/api/agent_start", turn), 50)
    await until(are_over)
    collector.ready.set()
    await until(lambda: '{"count": 1, "event": "spans were dropped"' in trial.daemon.log)


async def try_slow_body(trial, seconds, status):
    body = json.dumps({"code": trial.daemon.link.partition("=")[2]}).encode()
    began = trio.current_time()
    stream = await trial.begin("/api/sign_in", body[:1], len(body))
    with trio.move_on_after(seconds) as silence:
        await trio.lowlevel.wait_readable(stream.socket)
    if silence.cancelled_caught:
        await stream.send_all(body[1:])
    assert await status_of(stream) == status
    assert trio.current_time() - began >= min(seconds, 30)


@pytest.mark.real
async def test_the_limits_that_take_time(tmp_path):
    """Some need half a minute of waiting, so they are tried side by side."""
    servers = {alias: FakeAgentpush() for alias in (*WATCHERS, "web")}
    config = "".join(SERVER.replace("ALIAS", alias) for alias in servers)
    config, collector = f'{config}tracing.endpoint = "<collector>"\n', Collector()
    async with contextlib.AsyncExitStack() as stack:
        for server in servers.values():
            await stack.enter_async_context(server.running())
        trial = await stack.enter_async_context(
            capped(tmp_path, config, collector=collector, **servers)
        )
        async with trial.step("all that take time"), trio.open_nursery() as nursery:
            for alias in WATCHERS:
                nursery.start_soon(try_watcher, trial, alias, servers[alias])
            nursery.start_soon(try_slow_body, trial, 24, 200)
            nursery.start_soon(try_slow_body, trial, 60, 400)
            await try_polled_events(trial, servers["web"])
            await try_undelivered_messages(trial)
            await try_spans(trial, collector)
            await try_imported_servers(trial, servers["web"])
