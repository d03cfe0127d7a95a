"""`trilogue backup`, and the other commands that look at a store while it is being written."""

import contextlib
import itertools
import os
import shutil
from pathlib import Path

import apsw
import httpx
import trio

from tests.cli.support import in_a_process, mode, until
from tests.runtime.importing import PROGRAM
from trilogue import Account, Preset, Subscription, inbound_app, open_runtime
from trilogue.testing import MemoryTransport, ScriptedModel, call, send


def read(path, query):
    with contextlib.closing(apsw.Connection(str(path))) as database:
        return [value for (value,) in database.execute(query)]


async def test_status_backup_and_doctor_during_writes_then_a_kill_lose_nothing(shop, tmp_path):
    shop.model.answers = [lambda r: call("ping") if "ping" in r.tool_names else send("Noted.")]
    said = []

    def acknowledged():
        return set(said) - {update["message"]["text"] for update in shop.telegram.unconfirmed}

    async def keep_writing():
        for number in itertools.count():
            said.append(f"line {number}")
            shop.telegram.say({"id": 1000 + number % 50, "first_name": "Ann"}, said[-1])
            await trio.sleep(0.02)

    async def succeeds(*command):
        run = await in_a_process(*command, "--config", shop.config, env=shop.env)
        assert run.status == 0, run

    async with shop.run() as daemon, trio.open_nursery() as writers:
        writers.start_soon(keep_writing)
        await until(acknowledged)
        before_backup = acknowledged()
        async with trio.open_nursery() as commands:
            commands.start_soon(succeeds, "status")
            commands.start_soon(succeeds, "backup", tmp_path / "copy.sqlite")
            commands.start_soon(succeeds, "doctor")
        count = len(acknowledged())
        await until(lambda: len(acknowledged()) > count + 5)
        await daemon.kill()
        writers.cancel_scope.cancel()

    assert "reconnecting" not in daemon.log
    live = shop.data / "trilogue.sqlite"
    for path, expected in [(live, acknowledged()), (tmp_path / "copy.sqlite", before_backup)]:
        assert read(path, "PRAGMA integrity_check") == ["ok"]
        assert expected <= set(read(path, "SELECT text FROM messages"))
    # The killed daemon's runtime.json is not trusted with the token.
    assert "No daemon" in (await in_a_process("status", "--config", shop.config)).err


async def test_a_backup_restores_with_the_files_that_it_names(desk, shop, cli, tmp_path):
    await desk.chat("ann", "When do you open?")
    pause = {"account": "shop", "conversation": "ann", "paused": True, "operation_id": "p1"}
    paused = await desk.runtime.handling_set(**pause)
    setup = await desk.runtime.account_preview(
        name="bot",
        platform="telegram",
        secrets={"token": shop.telegram.token},
        options={"base_url": shop.urls["telegram_url"]},
    )
    await desk.runtime.account_confirm(setup_id=setup.setup_id)

    made = (await cli("backup copy.sqlite --json")).json
    copy = tmp_path / made["path"]
    assert mode(copy) == 0o600
    assert shop.telegram.token.encode() not in copy.read_bytes()
    names = [Path(path).name for path in made["also_needed"]]
    assert names == ["receipts.key", "credentials.json", "admin.token"]

    (restored := tmp_path / "restored").mkdir()
    shutil.copy(copy, restored / "trilogue.sqlite")
    for path in made["also_needed"]:
        shutil.copy(path, restored)
    accounts = {"shop": Account("memory")}
    async with open_runtime(restored, accounts=accounts, transports=[MemoryTransport()]) as runtime:
        history = await runtime.history_list(account="shop", conversation="ann")
        assert [message.text for message in history.items] == ["When do you open?", "At nine."]
        assert await runtime.handling_set(**pause) == paused
        assert (await runtime.account_refresh(account="bot")).authorization.state == "ready"
        async with desk.runtime.subscribe() as frames:
            known = (await anext(frames)).position
        async with runtime.subscribe(Subscription(after=known)) as frames:
            assert (await anext(frames)).reason == "expired"


async def add_what_is_kept_beside_the_database(runtime, shop):
    await runtime.telegram_bot_token_set(
        token=shop.telegram.token, alias="bot", base_url=shop.urls["telegram_url"]
    )
    await runtime.inbound_endpoint_create(slug="site", provider="generic", alias="site")
    await runtime.mcp_import(alias="orders", command=PROGRAM)
    await runtime.preset_save(id="mine", label="Mine")
    session = await runtime.agent_start(presetId="support")
    return (await runtime.session_token(sessionId=session.sessionId)).token


def restored(folder, imports=()):
    preset = Preset(model=ScriptedModel(lambda request: "Done."), imports=imports)
    return open_runtime(folder, presets={"support": preset})


async def test_a_whole_backup_is_a_data_folder_that_lacks_nothing(desk, shop, cli, tmp_path):
    token = await add_what_is_kept_beside_the_database(desk.runtime, shop)
    assert (await cli("backup copy --whole --json")).json["also_needed"] == []
    copy = tmp_path / "copy"
    assert (mode(copy), {mode(path) for path in copy.iterdir()}) == (0o700, {0o600})
    left_out = {path.name for path in desk.runtime.data_dir.iterdir()} - set(os.listdir(copy))
    assert left_out == {
        "runtime.json",
        "trilogue.lock",
        "trilogue.sqlite-wal",
        "trilogue.sqlite-shm",
    }
    async with restored(copy, imports=["orders.*"]) as runtime:
        assert (await runtime.account_refresh(account="bot")).authorization.state == "ready"
        assert (await runtime.mcp_imported_tool_list(alias="orders")).items
        assert [preset.id for preset in (await runtime.preset_list_saved()).items] == ["mine"]
        assert runtime.authenticate(token).role == "session"


async def test_the_database_alone_starts_and_trusts_nobody_in_place_of_a_lost_secret(
    desk, shop, cli, tmp_path
):
    await desk.chat("ann", "When do you open?")
    token = await add_what_is_kept_beside_the_database(desk.runtime, shop)
    (tmp_path / "bare").mkdir()
    assert (await cli("backup bare/trilogue.sqlite")).status == 0
    async with restored(tmp_path / "bare") as runtime:
        assert len((await runtime.history_list(account="shop", conversation="ann")).items) == 2
        assert runtime.authenticate(token) is None
        async with httpx.AsyncClient(transport=httpx.ASGITransport(inbound_app(runtime))) as http:
            push = await http.post(
                "http://127.0.0.1/inbound/site", json={"from": "a", "text": "Hi"}
            )
        assert push.is_error
        secrets = {"token": shop.telegram.token}
        bot = await runtime.account_reauthorize(account="bot", secrets=secrets)
        assert bot.authorization.state == "ready"
        assert (await runtime.mcp_import(alias="orders", command=PROGRAM)).state == "running"


async def test_a_failed_backup_names_the_cause_and_changes_no_file(cli, tmp_path):
    assert "There is no database" in (await cli("backup copy --data-dir .")).err
    (tmp_path / "trilogue.sqlite").write_bytes(b"not a database" * 100)
    (tmp_path / "taken").write_text("mine")
    for name, cause in [("taken", "exists"), ("a/b", "no folder a."), ("copy", "not a database")]:
        for flag in "", "--whole":
            run = await cli(f"backup {name} --data-dir . {flag}")
            assert (run.status, cause in run.err) == (1, True), run
    assert sorted(path.name for path in tmp_path.iterdir()) == ["taken", "trilogue.sqlite"]
    assert (tmp_path / "taken").read_text() == "mine"
