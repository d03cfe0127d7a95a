"""History comes in and goes out as JSON Lines."""

import json

import attrs
import pytest
import trio

from tests.rig import Rig, direct
from tests.runtime.scripts import in_order, results
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Media, Quote
from trilogue.domain.views import Imported
from trilogue.testing import call


def line(number, kind="external"):
    message = {
        "externalMessageId": f"h{number}",
        "sender": {"kind": kind, "senderId": "ann"},
        "content": {"text": f"Old {number}", "format": "text"},
        "occurredAt": "2026-01-02T03:04:05.000Z",
    }
    return json.dumps(message) + "\n"


def file_of(numbers, kind="external"):
    return "".join(line(number, kind) for number in numbers)


async def exported(rig, conversation="ann", limit=1000):
    pages, cursor = [], None
    while not pages or cursor:
        page = await rig.call("history_export", conversation, limit=limit, cursor=cursor)
        pages.append(page.items)
        cursor = page.next
    return pages


async def refusal(rig, operation="history_import", **arguments):
    with pytest.raises(TrilogueError) as caught:
        await rig.call(operation, **arguments)
    return caught.value


async def test_rows_follow_the_existing_ones_in_file_order_and_known_ids_are_duplicates(rig):
    async with rig.run():
        await rig.say("Hi", id="h2")
        counts = await rig.call("history_import", lines=file_of([3, 2, 1, 3]))
        history = await rig.history()
    assert counts == Imported(total=4, imported=2, duplicates=2)
    assert [(row.seq, row.text) for row in history[2:]] == [(3, "Old 3"), (4, "Old 1")]
    assert [row.stage for row in history] == ["submitted", "kept", "imported", "imported"]


async def test_an_import_wakes_nothing_and_is_not_unread(rig):
    async with rig.run():
        await rig.call("history_import", lines=file_of([1, 2]) + line(3, "unknown"))
        customer = await rig.customer()
    async with rig.run():
        await rig.call("handling_resolve", hand_over=True)
        await trio.sleep(3600)
    assert (customer.preview, customer.unread, customer.flags) == ("Old 3", 0, [])
    assert (rig.requests, rig.platform.calls) == ([], [])


async def test_an_import_leaves_a_live_conversations_row_alone(rig):
    async with rig.run():
        await rig.say("Hi")
        before = await rig.customer()
        await trio.sleep(10)
        await rig.call("history_import", lines=file_of([1]))
        assert await rig.customer() == before


async def test_imported_rows_reach_no_agent_as_input_or_context(rig):
    async with rig.run():
        await rig.say("First")
        await rig.call("handling_set", paused=True)
        await rig.say("During the pause")
        await rig.call("history_import", lines=line(1) + line(2, "ai") + line(3, "human-dsh"))
        await rig.call("handling_set", paused=False)
        await rig.say("After the pause", quote=Quote("h1"))
    async with rig.run(routes=[direct(preset=None)], default_preset="support"):
        await rig.say("In a new generation")
        assert len((await rig.call("generation_list")).items) == 2
    assert len(rig.requests) == 3
    assert "Old" not in repr(rig.requests)


async def test_an_agent_can_look_them_up(rig):
    async with rig.run(in_order(call("im_query_history", search="old"), "Found.")):
        await rig.call("history_import", lines=file_of([1]))
        await rig.call("session_prompt", text="Look it up")
    assert results(rig.requests[-1])[-1].text == "1: [counterpart] Old 1"


async def test_a_bad_line_far_into_the_file_refuses_all_of_it(rig):
    async with rig.run():
        error = await refusal(rig, lines=file_of(range(1000)) + "{")
        assert (await rig.runtime.customer_list(account="shop")).items == []
    assert error.code == Code.JSONL_INVALID
    assert error.message.startswith("Line 1001: ")


async def test_an_empty_file_makes_no_conversation(rig):
    async with rig.run():
        assert await rig.call("history_import", lines="\ufeff\n") == Imported(0, 0, 0)
        assert (await rig.runtime.customer_list(account="shop")).items == []


async def test_a_repeat_gives_the_first_counts_and_a_new_call_finds_duplicates(rig):
    lines, first = file_of(range(1000)), Imported(1000, 1000, 0)
    async with rig.run():
        assert await rig.call("history_import", lines=lines, operation_id="once") == first
    async with rig.run():
        assert await rig.call("history_import", lines=lines, operation_id="once") == first
        assert await rig.call("history_import", lines=lines) == Imported(1000, 0, 1000)
        assert (await rig.runtime.receipt_get(operation_id="once")).result == attrs.asdict(first)


@pytest.mark.parametrize("used_id", ["an import", "a pause"])
async def test_an_id_that_was_used_for_something_else_imports_nothing(rig, used_id):
    async with rig.run():
        await rig.call("history_import", lines=line(1), operation_id="an import")
        await rig.call("handling_set", paused=True, operation_id="a pause")
        error = await refusal(rig, lines=line(2), operation_id=used_id)
        assert (error.code, len(await rig.history())) == (Code.OPERATION_REUSED, 1)


async def test_a_repeat_after_a_crash_in_mid_import_gives_the_true_counts(rig):
    arguments = {"lines": file_of(range(1000)), "operation_id": "once"}
    async with rig.run() as runtime, trio.open_nursery() as nursery:
        await rig.call("history_import", lines=file_of([0, 999]))
        commits = runtime.statistics().commits
        nursery.start_soon(lambda: rig.call("history_import", **arguments))
        while runtime.statistics().commits < commits + 2:
            await trio.lowlevel.checkpoint()
        rig.crash()
    async with rig.run():
        assert 2 < len(await rig.history()) < 1000
        assert await rig.call("history_import", **arguments) == Imported(1000, 998, 2)
        assert len(await rig.history()) == 1000


async def test_two_calls_at_once_under_one_id_agree(rig):
    counts = []

    async def import_it():
        counts.append(await rig.call("history_import", lines=file_of(range(600)), operation_id="x"))

    async with rig.run(), trio.open_nursery() as nursery:
        nursery.start_soon(import_it)
        nursery.start_soon(import_it)
    assert counts == [Imported(600, 600, 0)] * 2


async def test_customers_are_answered_during_a_long_import(tmp_path):
    rig, where = Rig(tmp_path), {"account": "shop", "conversation": "ann"}
    async with rig.run(world={"threads": True}) as runtime, trio.open_nursery() as nursery:
        nursery.start_soon(lambda: runtime.history_import(lines=file_of(range(20_000)), **where))
        with trio.fail_after(30):
            while not (await runtime.history_list(limit=1, **where)).items:  # noqa: ASYNC110
                await trio.sleep(0.001)
            rig.platform.say("ann", "Hi")
            assert await rig.platform.reply("ann") == "re: Hi"
            [last] = (await runtime.history_list(limit=1, **where)).items
        assert last.seq < 20_000
        nursery.cancel_scope.cancel()


async def test_an_export_imports_as_the_same_history(rig):
    def content(rows):
        return [attrs.evolve(row, received_at=0, stage="kept") for row in rows]

    async with rig.run():
        first = await rig.say("Zwei\nZeilen 你好\u2028", sender_name="Ann", mentioned=True)
        await rig.say("Look", format="file", media=Media("document", "a.pdf", "file-1"))
        await rig.say("", format="unsupported", media=Media("poll"), quote=Quote(first.id))
        await rig.operator_types("From my phone")
        await rig.call("manual_send", text="From the console")
        [lines] = await exported(rig)
        await rig.call("history_import", "copy", lines="\n".join(lines))

        assert content(await rig.history("copy")) == content(await rig.history())
        assert await exported(rig, "copy") == [lines]
    kinds = {json.loads(each)["sender"]["kind"] for each in lines}
    assert kinds == {"external", "ai", "human-native", "human-dsh"}


@pytest.mark.parametrize(("count", "sizes"), [(0, [0]), (4, [2, 2]), (5, [2, 2, 1])])
async def test_an_export_is_paged_from_the_oldest_on(rig, count, sizes):
    async with rig.run():
        await rig.call("history_import", lines=file_of(range(count)))
        pages = await exported(rig, limit=2)
    assert [len(page) for page in pages] == sizes
    ids = [json.loads(each)["externalMessageId"] for page in pages for each in page]
    assert ids == [f"h{number}" for number in range(count)]


async def test_a_wrong_account_or_cursor_is_refused(rig):
    async with rig.run():
        errors = [
            await refusal(rig, account="shoop", lines=line(1)),
            await refusal(rig, "history_export", account="shoop"),
            await refusal(rig, "history_export", cursor="-1"),
        ]
    assert [error.code for error in errors] == [Code.ACCOUNT_NOT_FOUND] * 2 + [Code.INVALID]
