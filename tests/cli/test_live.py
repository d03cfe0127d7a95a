"""The commands that stay open: `tail`, `chat` and `demo`."""

import contextlib
import functools
import json
import signal
import sys

import pytest
import trio

from tests.cli.support import in_a_process, said_in_turn, until
from tests.fakes import harness, mcp_program
from tests.fakes.daemon import COMMAND, environment, run_demo
from tests.fakes.models import Raw
from tests.fakes.telegram import ANN
from trilogue.api.client import Client
from trilogue.domain.events import Subscription
from trilogue.testing import call, send


@contextlib.asynccontextmanager
async def tail(path, *flags):
    """Yields a function that reads what it has printed. The block's end is a Ctrl-C."""
    with path.open("w") as file:
        run = functools.partial(trio.run_process, env=environment(), stdout=file, check=False)
        async with trio.open_nursery() as nursery:
            process = await nursery.start(run, [*COMMAND, "tail", "--after", "0", *flags])
            yield path.read_text
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


async def test_tail_follows_a_daemon_to_its_new_port(shop, tmp_path):
    flags = ["--config", shop.config, "--json", "--type", "message"]
    async with contextlib.AsyncExitStack() as stack:
        first = await stack.enter_async_context(shop.run())
        printed = await stack.enter_async_context(tail(tmp_path / "out", *flags))
        shop.telegram.say(ANN, "one")
        await until(lambda: "We open" in printed())
        await first.kill()
        shop.telegram.say(ANN, "two")
        async with shop.run():
            await until(lambda: printed().count("We open") == 2)
    frames = [json.loads(line) for line in printed().splitlines()]
    texts = [frame["message"]["text"] for frame in frames if frame["type"] != "resumed"]
    assert texts == ["one", "We open at nine.", "two", "We open at nine."]


async def test_tail_gives_each_event_a_line_of_plain_text(desk, tmp_path):
    await desk.chat("bob", "Not this one.")
    await desk.chat("ann", "[b]Hi[/b]\x1b[2J\nthere", sender_name="Ann")
    await desk.runtime.handling_set(account="shop", conversation="ann", paused=True)
    desk.platform.say("ann", "Anyone?")
    flags = ["--data-dir", desk.runtime.data_dir, "--account", "shop", "--conversation", "ann"]
    async with tail(tmp_path / "out", *flags) as printed:
        await until(lambda: "flag waiting" in printed())
    assert r"shop/ann  external Ann  [b]Hi[/b]\u001b[2J\nthere" in printed()
    assert all(word in printed() for word in ("reply sent", "im_send_message", "paused by host"))
    assert "Not this one" not in printed()


async def test_chat_shows_replies_flags_and_failures_and_touches_no_account(shop):
    handoff = call("im_handoff", reason="A refund.", notice="One moment.")
    shop.model.answers = [send("At nine.\x1b[2J"), handoff, Raw(400), send("Still here.")]
    lines = "When do you open?\n\nA refund, please.\nHello?\nHello again?\n"
    env = {"MODEL_KEY": shop.env["MODEL_KEY"]}
    run = await in_a_process("chat", "--config", shop.config, env=env, stdin=lines)
    said = [line.strip() for line in run.out.splitlines() if not line.startswith("  (")]
    assert said[:3] == [
        r"Agent: At nine.\u001b[2J",
        "Agent: One moment.",
        "Flagged handoff: A refund.",
    ]
    assert said[3].startswith("Flagged agent-failed")
    assert (said[4:], run.status) == (["Agent: Still here."], 1)
    assert "You answer for a small shop." in shop.model.requests[0].messages[0]["content"]
    assert not shop.contacted.is_set()
    assert not shop.data.exists()


async def test_chat_runs_a_harness_with_imported_tools_and_starts_nothing_else(tmp_path):
    python = [sys.executable, "-IS"]
    (config := tmp_path / "trilogue.toml").write_text(f"""
        harnesses.fake.command = {json.dumps([*python, harness.__file__, str(tmp_path)])}
        harnesses.other = {{command = ["other"], secrets_env = {{KEY = "UNSET"}}}}
        mcp_servers.shop.command = {json.dumps([*python, mcp_program.__file__])}
        presets.coder = {{harness = "fake", imports = ["shop.*"]}}
    """)
    line = '!call im_send_message {"text": "Hi"}\n'
    run = await in_a_process("chat", "--config", config, stdin=line)
    assert (run.status, "Agent: Hi" in run.out) == (0, True), run


@pytest.mark.parametrize("keys", ['workspaces.default.folder = "var"', 'presets.coder.cwd = "var"'])
async def test_chat_keeps_its_agent_out_of_the_real_data_folder(tmp_path, keys):
    (tmp_path / "var/data").mkdir(parents=True)
    (config := tmp_path / "trilogue.toml").write_text(f"""
        data_dir = "var/data"
        harnesses.fake.command = ["never-started"]
        presets.coder.harness = "fake"
        {keys}
    """)
    run = await in_a_process("chat", "--config", config)
    assert (run.status, "contains the data folder" in run.err) == (1, True), run


async def test_the_demo_serves_a_full_inbox_and_lets_the_visitor_play(tmp_path, cli):
    visitor = {"account": "tea-shop", "conversation": "visitor"}
    async with run_demo(tmp_path) as demo, Client(demo.url, demo.token) as client:
        assert demo.link.startswith(demo.url)
        assert f"--data-dir {demo.data_dir}" in demo.output
        assert (await cli("status --json --data-dir", demo.data_dir)).json["healthy"]
        customers = (await client.customer_list(account="tea-shop")).items
        assert {customer.kind for customer in customers} == {"direct", "group"}
        assert {c.conversation: c.unread for c in customers}["walrus"] == 0
        assert {c.conversation: c.flags for c in customers if c.flags} == {
            "duchess": ["handoff"],
            "queen-of-hearts": ["approval"],
            "humpty-dumpty": ["send-unknown"],
            "cheshire-cat": ["send-failed"],
        }

        bearer = {"authorization": f"Bearer {demo.token}"}
        say = functools.partial(demo.http.post, f"{demo.url}/demo/say")
        line = {"conversation": "visitor", "name": "Vi", "text": "Where is order 12?"}
        assert (await demo.http.get(f"{demo.url}/demo", headers=bearer)).json() == visitor
        assert (await say(json=line)).status_code == 401
        assert (await say(json=line | {"text": ""}, headers=bearer)).status_code == 400
        async with client.subscribe(Subscription(**visitor)) as frames:
            await say(json=line, headers=bearer)
            assert "Order 12 is being packed." in await said_in_turn(frames)
            await client.session_prompt(**visitor, text="What did they want?")
            assert 'Vi last wrote "Where is order 12?"' in await said_in_turn(frames)
        assert len((await client.outbox_list(**visitor)).items) == 1
        assert await demo.terminate() == 0
    assert (demo.log, list(tmp_path.iterdir())) == ("", [])
