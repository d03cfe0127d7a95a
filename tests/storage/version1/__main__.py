"""Writes the kept data folder: `python -m tests.storage.version1`.

It is taken in the midst of work, as a crash would leave it, so that every table has rows.
Once schema version 1 is released, the folder is never written again.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import apsw
import trio

from tests.harnesses.support import until
from tests.simulation.support import as_session, set_target
from trilogue import Upload
from trilogue.transports import Move, Page, Report

from .shop import KEPT, PAUSE, SLOWLY, open_shop


async def configure(runtime):
    await runtime.workspace_save(name="annex")
    await runtime.route_create(account="shop", kind="group", workspace="annex", every_n=5)
    await runtime.inbound_endpoint_create(
        slug="site", provider="generic", alias="site", secret="a-secret-for-the-fixture"
    )
    await runtime.token_create(name="night", role="staff", account="shop")
    await runtime.preset_save(id="mine", label="Mine")
    await runtime.mcp_import(alias="orders", command=["no-such-program"])


async def converse(runtime, platform):
    ann = {"account": "shop", "conversation": "ann"}
    platform.say("ann", "你好, when do you open?")
    await platform.reply("ann")
    await runtime.manual_send(attachments=[Upload(name="prices.txt", data=b"Tea: 3")], **ann)
    reply = (await runtime.history_list(**ann)).items[1]
    platform.say("ann", reply.text, id=reply.id, sender_id="our-bot")
    await runtime.customer_read(**ann)
    platform.say("room-7", SLOWLY, sender_id="cara")
    await runtime.handling_set(**PAUSE)
    platform.say("ben", "Anyone there?")
    await platform.reply("boss")
    await platform.inbox.store(Page(moves=[Move("ben", "ben-moved")]))


async def reach_people(runtime, platform):
    platform.say("olga", (await runtime.pairing_start(alias="shop")).code)
    await platform.reply("olga")
    await runtime.ask_person(text="Merge?")
    session = (await runtime.agent_start(label="bound")).sessionId
    await runtime.transmit_message(alias="shop", contact_ref="dan", text="Hi", sessionId=session)
    await runtime.handling_set(account="shop", conversation="dan", paused=True)
    platform.say("dan", "Set aside")


async def delegate(runtime):
    parent = (await runtime.agent_start(label="parent", prompt=SLOWLY)).sessionId
    await runtime.agent_prompt(sessionId=parent, prompt="And then this")
    child = (await as_session(runtime, parent, "agent_start", label="child")).sessionId
    await as_session(runtime, parent, "message_send", to=child, text="Count the stock")
    await as_session(runtime, child, "message_parent", message="Nine", urgency="fyi")
    await runtime.agent_start(label="coder", harness="scripted", prompt="!ask execute")


async def watch(runtime, push):
    push.events.append({"timestamp": 1, "contact_ref": "fay", "text": SLOWLY})
    await runtime.inbound_watcher_start(
        alias="push",
        source="sms",
        adapter="support",
        promptTemplate="{{messages_json}}",
        pollIntervalMs=1000,
    )
    await until(lambda: len(push.polls) > 1)
    push.events.append({"timestamp": 2, "contact_ref": "fay", "text": "Still there?"})


async def rehearse(runtime):
    await set_target(runtime)
    user = (await runtime.agent_start(label="user")).sessionId
    await as_session(runtime, user, "im_sim_create", conversationId="gus")
    await as_session(runtime, user, "im_sim_send_as_member", text="A rehearsal")


async def fail_early(platform):
    await platform.reply("eve")
    report = Report(conversation="eve", message_id="not-yet-known", failure="undeliverable")
    await platform.inbox.store(Page(reports=[report]))


def empty_tables(database):
    tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
    return [name for (name,) in tables if not database.execute(f"SELECT count(*) FROM {name}").get]


def keep(data, database):
    shutil.rmtree(KEPT, ignore_errors=True)
    KEPT.mkdir()
    database.pragma("page_size", 1024)  # Of the copy, which is mostly one page for each table.
    database.execute("VACUUM INTO ?", (str(KEPT / "trilogue.sqlite"),))
    [harness_log] = data.glob("s*.jsonl")
    for name in "receipts.key", "credentials.json", "presets.json", harness_log.name:
        shutil.copyfile(data / name, KEPT / name)


async def main(scratch):
    async with (
        open_shop(scratch, stalls=True) as (runtime, platform, push),
        trio.open_nursery() as nursery,
    ):
        with contextlib.closing(apsw.Connection(str(runtime.data_dir / "trilogue.sqlite"))) as db:
            assert db.pragma("user_version") == 1, "Only version 1 can write this folder"
            await rehearse(runtime)
            await configure(runtime)
            await converse(runtime, platform)
            await reach_people(runtime, platform)
            await delegate(runtime)
            await watch(runtime, push)
            doubtful = {"account": "shop", "conversation": "eve", "text": SLOWLY}
            nursery.start_soon(runtime.call, "manual_send", doubtful)
            await fail_early(platform)
            with contextlib.suppress(trio.TooSlowError):
                await until(lambda: not empty_tables(db), patience=20)
            keep(runtime.data_dir, db)
            print(f"Wrote {KEPT}. Tables without rows: {empty_tables(db) or 'none'}")
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        trio.run(main, Path(folder))
