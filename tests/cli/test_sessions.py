"""The commands on sessions, bindings, permission requests, messages and simulations."""

import json
import subprocess
import sys

import pytest
import trio

from tests.cli.test_operations import HOSTILE
from tests.fakes import harness
from tests.fakes.daemon import COMMAND, DEADLINE, environment

MORE = """
[harnesses.fake]
command = {command}

[presets.worker]
harness = "fake"
cwd = "project"

[accounts.shop]"""


@pytest.fixture
async def daemon(shop, tmp_path):
    (tmp_path / "project").mkdir()
    command = json.dumps([sys.executable, harness.__file__, str(tmp_path / "project")])
    shop.configure(edit=("\n[accounts.shop]", MORE.format(command=command)))
    (tmp_path / "trilogue.toml").write_text("")
    async with shop.run() as running:
        yield running


async def start(cli, *more):
    return (await cli("agent start --json --preset-id worker", *more)).json["sessionId"]


async def test_a_tree_of_sessions_is_listed_read_messaged_and_exported(daemon, cli, monkeypatch):
    parent = await start(cli, "--label", HOSTILE[:20], "--prompt", "!say one|two")
    assert (await cli("agent output --wait-ms 30000", parent)).out == "one\n\ntwo\n"
    other = await start(cli)
    monkeypatch.setenv("TRILOGUE_TOKEN", (await cli("session token --json", parent)).json["token"])
    first, second = [await start(cli, "--url", daemon.url) for _ in "12"]
    _, *rows = (await cli("session list")).out.splitlines()
    expected = [parent, f"├─ {first}", f"└─ {second}", other]
    assert [row.split("  ")[0] for row in rows] == expected

    send = f"message send --to {parent} --urgency fyi --text Psst"
    assert (await cli(send, "--data", '{"n": 3}')).status == 0
    (mail,) = (await cli("inbox list --json --url", daemon.url)).json["messages"]
    assert mail["data"] == {"n": 3}
    row = (await cli("inbox list --url", daemon.url)).out.splitlines()[1]
    assert row.split()[3:] == ["human", "report", "Psst"]
    assert "None." in (await cli("inbox list --from children --url", daemon.url)).err
    assert mail["id"] in (await cli("inbox ack --ids all --url", daemon.url)).out
    refused = await cli("message send --to nobody --text Psst")
    assert (refused.status, "no_such_session" in refused.err) == (1, True)
    assert (await cli("message send --to nobody --text Psst --json")).status == 1

    assert "```text\ntwo\n```" in (await cli("agent export", parent)).out
    assert (await cli("agent export", parent, "log.json")).status == 0
    file = trio.Path("log.json")
    assert json.loads(await file.read_text())["messages"][1]["text"] == "one"
    assert (await cli("agent export", parent, "log.json")).status == 1
    assert (await cli("agent export nobody gone.md")).status == 1
    assert not await trio.Path("gone.md").exists()

    await cli("binding create --alias shop --contact-ref 101 --session-id", parent)
    assert (await cli("binding list")).out.splitlines()[1].split()[:3] == ["shop", "101", parent]
    assert "killed" in (await cli("agent kill --session-id", parent)).out


async def test_a_session_is_followed_live_through_a_permission_request(daemon, cli):
    session = await start(cli, "--prompt", "!ask execute")
    command = [*COMMAND, "session", "follow", session]
    seen = ""

    async def see(text):
        nonlocal seen
        with trio.fail_after(DEADLINE):
            while text not in seen:
                chunk = await follower.stdout.receive_some()
                assert chunk, seen
                seen += chunk.decode()

    async def run(task_status):
        options = {"env": environment(), "stdout": subprocess.PIPE, "check": False}
        await trio.run_process(command, **options, task_status=task_status)

    async with trio.open_nursery() as nursery:
        follower = await nursery.start(run)
        await see("!ask execute")
        with trio.fail_after(DEADLINE):
            while not (listed := (await cli("permissions list")).out):  # noqa: ASYNC110
                await trio.sleep(0.02)
        assert "always, yes, no" in listed
        assert "Permission requests: 1." in (await cli("status")).out
        await cli("permissions respond --decision approve", listed.splitlines()[1].split()[0])
        await see("answered")
        nursery.cancel_scope.cancel()
    lines = [line.split(maxsplit=2)[1:] for line in seen.splitlines()]
    assert lines[:2] == [["user", "!ask execute"], ["assistant", "yes [12 tokens in, 5 out]"]]
    assert (await cli("session follow nobody")).status == 1


async def test_a_simulation_is_played_by_hand(desk, cli, monkeypatch):
    await desk.chat("ann", "An old question")
    await cli("history export old.jsonl --account shop --conversation ann")
    begin = "simulation start --json --account shop --conversation bo --history old.jsonl"
    started = (await cli(begin, "--member", "bo=Bo Peep", "--time-limit", "10m")).json
    assert (started["members"], started["time_limit"]) == ({"bo": "Bo Peep"}, 600)
    assert (started["history_file"], started["history"]["imported"]) == ("old.jsonl", 2)

    await cli("simulation send", started["id"], "--text", "When do you open?")
    *_, asked, answered = (await cli("simulation wait --after 2", started["id"])).out.splitlines()
    assert ("Bo Peep" in asked, "At nine." in answered) == (True, True)
    monkeypatch.setattr("trilogue.cli.operations.calling._LONGEST_WAIT", 0.02)
    assert "running" in (await cli("simulation wait-stopped --timeout 0.05", started["id"])).out
    await cli("simulation stop", started["id"])
    assert "stopped" in (await cli("simulation wait-stopped --timeout 3600", started["id"])).out
    row = (await cli("simulation list")).out.splitlines()[1]
    assert row.split()[:3] == [started["id"], "stopped", "shop"]
    assert desk.platform.texts("bo") == []
