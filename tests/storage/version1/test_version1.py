"""A data folder from schema version 1, which every later version must open with nothing lost."""

import contextlib
import re
import shutil
from importlib import resources

import apsw
import pytest
import structlog.testing

from tests.harnesses.support import until
from tests.simulation.support import as_session
from tests.storage.version1.__main__ import empty_tables
from tests.storage.version1.shop import KEPT, PAUSE, SLOWLY, open_shop

ADVICE = (
    "A released migration must not change: add a new one. If version 1 is not released yet, run "
    "`python -m tests.storage.version1`."
)


@pytest.fixture
def kept():
    flags = apsw.SQLITE_OPEN_READONLY
    with contextlib.closing(apsw.Connection(str(KEPT / "trilogue.sqlite"), flags)) as database:
        yield database


@pytest.fixture
async def shop(tmp_path):
    shutil.copytree(KEPT, tmp_path / "data")
    with structlog.testing.capture_logs() as logs:
        async with open_shop(tmp_path, stalls=False) as (runtime, platform, _):
            yield runtime, platform
    assert [each for each in logs if each["event"] == "actor crashed"] == []


def schema(database):
    """Less comments and layout."""
    rows = database.execute("SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL")
    return {name: re.sub(r"--.*", "", sql).split() for name, sql in rows}


def chat(conversation):
    return {"account": "shop", "conversation": conversation}


async def session_named(runtime, label):
    [found] = [each for each in (await runtime.session_list()).items if each.label == label]
    return found.sessionId


async def finished(runtime, label):
    session = await session_named(runtime, label)
    result = await runtime.agent_output(sessionId=session, waitMs=45_000)
    assert (result.status, result.error) == ("idle", None)
    return result


def test_its_schema_is_that_of_the_first_migration(kept):
    files = (resources.files("trilogue.storage") / "migrations").iterdir()
    with contextlib.closing(apsw.Connection(":memory:")) as fresh:
        for file in sorted((file for file in files if file.name.startswith("001_")), key=str):
            fresh.execute(file.read_text("utf-8"))
        assert schema(kept) == schema(fresh), ADVICE
    assert kept.pragma("user_version") == 1


def test_every_table_has_rows(kept):
    assert empty_tables(kept) == []


async def test_its_settings_are_there(shop):
    runtime, _ = shop
    assert {a.name for a in (await runtime.account_list()).items} == {"shop", "site", "push"}
    [group] = [route for route in (await runtime.route_list()).items if route.kind == "group"]
    assert (group.workspace, group.every_n) == ("annex", 5)
    assert "annex" in [each.name for each in (await runtime.workspace_list()).items]
    assert [each.slug for each in (await runtime.inbound_endpoint_list()).items] == ["site"]
    assert [(t.name, t.role) for t in (await runtime.token_list()).items] == [("night", "staff")]
    assert [each.id for each in (await runtime.preset_list_saved()).items] == ["mine"]
    assert [each.alias for each in (await runtime.mcp_imported_list()).items] == ["orders", "push"]
    assert (
        await runtime.receipt_get(operation_id=PAUSE["operation_id"])
    ).operation == "handling_set"
    assert (await runtime.handling_set(**PAUSE)).paused


async def test_its_conversations_are_there_and_go_on(shop):
    runtime, platform = shop
    question, reply, file = (await runtime.history_list(**chat("ann"))).items
    assert (question.text, reply.text) == ("你好, when do you open?", "Noted.")
    assert (await runtime.media_get(seq=file.seq, **chat("ann"))).data == b"Tea: 3"
    assert (await runtime.customer_get(**chat("ann"))).unread == 0
    ben = await runtime.customer_get(**chat("ben"))
    assert (ben.paused, ben.flags) == (True, ["waiting"])
    assert (await runtime.customer_get(**chat("ben-moved"))).paused
    traffic = await runtime.traffic_get(account="shop", window="1h")
    assert sum(bucket.received for bucket in traffic.buckets) >= 3

    assert await platform.reply("room-7") == "Noted."
    platform.say("ann", "Typed by hand", sender_id="our-bot")
    platform.say("ann", "And on Sundays?")
    assert await platform.reply("ann") == "Noted."
    assert (await runtime.history_list(**chat("ann"))).items[3].sender.kind == "human-native"
    assert len((await runtime.generation_list(**chat("ann"))).items) == 1
    [doubtful] = (await runtime.outbox_list(**chat("eve"))).items
    assert (doubtful.text, doubtful.state, platform.texts("eve")) == (SLOWLY, "result-unknown", [])


async def test_its_contacts_are_there_and_go_on(shop):
    runtime, platform = shop
    assert [owner.id for owner in (await runtime.owner_list()).items] == ["olga"]
    [ask] = (await runtime.ask_list()).items
    platform.say("olga", "Yes")
    assert (await runtime.ask_wait(id=ask.id)).answer == "Yes"
    [sent] = (await runtime.history_list(**chat("dan"))).items[:1]
    assert (await runtime.check_delivery(message_id=sent.id)).conversation == "dan"
    [binding] = (await runtime.binding_list()).items
    assert binding.sessionId == await session_named(runtime, "bound")
    await runtime.handling_resolve(hand_over=True, **chat("dan"))
    assert (await finished(runtime, "bound")).output == "Done."


async def test_its_sessions_are_there_and_go_on(shop):
    runtime, _ = shop
    assert (await finished(runtime, "parent")).output.split() == ["Done.", "Done."]
    inbox = await as_session(runtime, await session_named(runtime, "parent"), "inbox_list")
    assert [message.text for message in inbox.messages] == ["Nine"]
    for session in (await runtime.session_list()).items:
        assert (await runtime.agent_export(sessionId=session.sessionId)).markdown
    assert (await finished(runtime, "coder")).output == "carried on"
    assert (await runtime.permissions_list()).items == []

    async def has_heard_the_waiting_message():
        [watcher] = (await runtime.inbound_watcher_list()).items
        return (watcher.spawned, watcher.waiting) == (2, 0)

    await until(has_heard_the_waiting_message)
    assert len((await runtime.simulation_target_list()).items) == 1
    [simulation] = (await runtime.simulation_list()).items
    lull = await runtime.simulation_wait(id=simulation.id, after=0)
    assert [message.text for message in lull.messages] == ["A rehearsal", "Noted."]
