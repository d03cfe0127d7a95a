"""Generic, native and agentpush accounts in the real runtime, over loopback."""

import contextlib
import json

import httpx
import pytest

import trilogue
from tests.fakes.generic import SECRET, FakeBridge, signature
from tests.fakes.server import serve
from tests.transports.support import until


async def echo(turn):
    for message in turn.messages:
        await turn.send(f"**re:** {message.text}")


@pytest.fixture
def running(tmp_path, monkeypatch):
    monkeypatch.setenv("BRIDGE_SECRET", SECRET)

    @contextlib.asynccontextmanager
    async def run(**accounts):
        routes = [trilogue.Route(account=name, kind="direct", preset="echo") for name in accounts]
        presets = {"echo": trilogue.Preset(agent=echo)}
        async with (
            trilogue.open_runtime(
                tmp_path / "data", accounts=accounts, routes=routes, presets=presets
            ) as runtime,
            serve(trilogue.inbound_app(runtime)) as url,
            httpx.AsyncClient(base_url=url, trust_env=False) as client,
        ):

            async def push(slug, payload, header="x-agentproto-signature"):
                body = json.dumps(payload).encode()
                headers = {header: signature(body)}
                answer = await client.post(f"/inbound/{slug}", content=body, headers=headers)
                assert answer.status_code == 200, answer.text
                return answer.json()

            async def is_listening():
                statuses = (await runtime.account_list()).items
                return all(status.listener.state == "running" for status in statuses)

            await until(is_listening)
            yield runtime, push

    return run


def account(platform, **options):
    return trilogue.Account(platform, secret_env="BRIDGE_SECRET", **options)


async def test_accounts_and_sources_keep_one_contact_apart(running):
    bridge = FakeBridge()
    async with (
        serve(bridge) as url,
        running(a=account("generic", url=f"{url}/a"), b=account("generic", url=f"{url}/b")) as run,
    ):
        _, push = run
        for slug, source in [("a", "sms"), ("a", "web"), ("b", "sms")]:
            await push(slug, {"source": source, "from": "42", "text": slug, "id": 1})
        await until(lambda: len(bridge.sent) == 3)
        assert (await push("a", bridge.sent[0]))["action"] == "ignored"
    replies = {(sent["source"], sent["contact_ref"], sent["text"]) for sent in bridge.sent}
    assert replies == {("sms", "42", "re: a"), ("web", "42", "re: a"), ("sms", "42", "re: b")}
    assert sorted(bridge.paths) == ["/a", "/a", "/b"]


async def test_a_repeat_is_known_after_a_restart(running):
    payload = {"source": "sms", "contact_ref": "42", "text": "Hi", "message_id": "m1"}
    async with running(shop=account("native")) as (_, push):
        assert (await push("shop", payload))["action"] != "duplicate"
    async with running(shop=account("native")) as (_, push):
        assert (await push("shop", payload))["action"] == "duplicate"


async def test_agentpush_is_heard_and_a_reply_fails_visibly(running):
    header = "x-agentpush-signature"
    async with running(shop=account("agentpush")) as (runtime, push):
        assert await push("shop", {"challenge": "x"}, header) == {"challenge": "x"}
        await push("shop", {"channel": "sms", "from": "42", "text": "Hi", "messageId": 1}, header)

        async def failed():
            outbox = await runtime.outbox_list(account="shop", conversation="sms:42")
            return [reply for reply in outbox.items if reply.state.endswith("failed")]

        [reply] = await until(failed)
    assert "No MCP server is imported" in reply.reason
