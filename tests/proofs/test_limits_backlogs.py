"""The limits on what the daemon queues up or keeps track of, against a capped daemon."""

import itertools
import json
import sys

import pytest
import trio
from starlette.responses import Response

from tests.fakes import harness
from tests.harnesses.support import until
from tests.proofs.capped import ANN, capped, needs_caps, sms

pytestmark = needs_caps


async def test_messages_for_a_bound_session_and_for_open_questions(tmp_path):
    async with capped(tmp_path) as trial:
        session = (await trial.call("agent_start", presetId="busy", prompt="Go"))["sessionId"]
        contact = {"alias": "shop", "source": "sms", "contact_ref": "bob"}
        await trial.call("binding_create", sessionId=session, **contact)
        for more, queued in ((19, 19), (1, 20), (1, 20)):
            for _ in range(more):
                await trial.http.post("/inbound/sms", json=sms(**{"from": "bob"}))
            assert [each["queued"] for each in await trial.items("session_list")] == [queued]
        assert len(await trial.items("history_list", account="shop", conversation="sms:bob")) == 21

        for text in ("This?", "That?"):
            await trial.call("ask_person", text=text, to="shop:sms:ann")

        async def flags():
            [ann] = await trial.items("customer_list", account="shop", search="ann")
            return ann["flags"]

        for more, raised in ((10, []), (1, ["waiting"])):
            for _ in range(more):
                await trial.http.post("/inbound/sms", json=sms(text="Yes"))
            assert await flags() == raised
        assert len(await trial.items("history_list", **ANN, search="Yes")) == 11


async def test_the_calls_and_tasks_of_a_harness(tmp_path):
    (folder := tmp_path / "agent").mkdir()
    config = f"""
        harnesses.fake.command = {json.dumps([sys.executable, harness.__file__, str(folder)])}
        sessions.wake_after = 2
        tools.slow = {{ description = "Slow", url = "<slow>/" }}
        presets.coder = {{ harness = "fake", tools = ["slow"] }}
    """
    asked, answering = trio.Event(), trio.Event()

    async def slow(*request):
        asked.set()
        await answering.wait()
        await Response("Done")(*request)

    def heard(method):
        lines = (folder / "heard.jsonl").read_text().split("\n")[:-1]
        return [each["params"] for each in map(json.loads, lines) if each.get("method") == method]

    async with capped(tmp_path, config, slow=slow) as trial, trial.step("a harness"):
        prompt = "!crowd 33 slow\n!tasks 101"
        session = (await trial.call("agent_start", presetId="coder", prompt=prompt))["sessionId"]
        await until(lambda: asked.is_set() and heard("called"))
        answering.set()
        await trial.call("agent_output", sessionId=session, waitMs=45_000)
        (folder / "finish").touch()
        _, woken = await until(lambda: heard("session/prompt")[1:] and heard("session/prompt"))
    refusal, *results = heard("called")
    assert ("32 calls are waiting" in refusal, results) == (True, ["Done"] * 32)
    assert str(woken).count("[background task") == 100


@pytest.mark.real
async def test_live_conversations(tmp_path):
    config = """
        endpoints.desk = { provider = "generic", alias = "desk" }
        accounts.desk = { platform = "generic", url = "<shop>/desk", secret_env = "SHOP" }
    """
    numbers, turns = itertools.count(), tmp_path / "turns"
    turns.touch()
    async with capped(tmp_path, config) as trial:

        async def write():
            await trial.ask("/inbound/desk", sms(**{"from": next(numbers)}))

        await trial.call("route_create", account="desk", kind="direct", preset="noting")
        await trial.fill("live conversations", 2000, write, 50)
        await until(lambda: turns.stat().st_size == 2000)
        await write()
        await trial.call("manual_send", **ANN, text="Another account is not held up.")
        assert turns.stat().st_size == 2000
        (tmp_path / "finish").touch()
        await until(lambda: turns.stat().st_size == 2001)
