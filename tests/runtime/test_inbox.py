"""Pages, cursors and repeats: what a listener hands in is stored once, in order."""

import math

import pytest
import trio

from tests.rig import Platform, direct, group, now, settle
from tests.runtime.probes import account, batches, inputs, silent, together
from trilogue.transports import Alert, Incoming, Media, Page, Quote


class Pager(Platform):
    """Lets the test store pages itself."""

    async def listen(self, plan, inbox):
        self.inbox = inbox
        await inbox.store(Page())
        await trio.sleep_forever()


@pytest.fixture
def pager(rig):
    rig.platform = Pager()
    return rig.platform


def line(name, conversation="ann", **fields):
    defaults = {"id": name, "text": name, "sender_id": conversation, "occurred_at": now()}
    return Incoming(conversation=conversation, **defaults | fields)


async def texts(rig, conversation="ann"):
    return [m.text for m in await rig.history(conversation) if m.sender.kind == "external"]


async def test_a_page_is_numbered_by_time_then_id_and_pages_by_arrival(rig, pager):
    async with rig.run(silent):
        late, early = now(), now() - 5
        await pager.inbox.store(Page([line("b"), line("z", occurred_at=early), line("a")]))
        await pager.inbox.store(Page([line("straggler", occurred_at=late - 60)]))
        numbered = [(message.seq, message.id) for message in await rig.history()]
    assert numbered == [(1, "z"), (2, "a"), (3, "b"), (4, "straggler")]


async def test_numeric_ids_of_the_same_second_keep_their_order(rig, pager):
    async with rig.run(silent):
        await pager.inbox.store(Page([line("10"), line("9"), line("11")]))
        assert await texts(rig) == ["9", "10", "11"]


async def test_a_page_and_its_cursor_are_on_disk_when_storing_returns(rig, pager):
    async with rig.run():
        await pager.inbox.store(Page([line("1"), line("2", "bob")], cursor="c1"))
        rig.crash()
    async with rig.run():
        assert pager.inbox.cursor() == "c1"
        assert (rig.received("ann"), rig.received("bob")) == (["re: 1"], ["re: 2"])


async def test_the_cursor_moves_only_once_every_conversation_of_a_page_is_stored(rig, pager):
    page = Page([line(str(n), f"chat{n % 3}") for n in range(450)], cursor="end")

    async def stored():
        return sum([len(await texts(rig, f"chat{n}")) for n in range(3)])

    async with rig.run(silent), trio.open_nursery() as nursery:
        nursery.start_soon(pager.inbox.store, page)
        while not (await rig.runtime.customer_list(account="shop")).items:
            pass
        rig.crash()
        nursery.cancel_scope.cancel()
    async with rig.run(silent):
        assert pager.inbox.cursor() is None or await stored() == 450
        await pager.inbox.store(page)
        assert (pager.inbox.cursor(), await stored()) == ("end", 450)
        assert await texts(rig, "chat0") == [str(n) for n in range(0, 450, 3)]


async def test_of_two_pages_from_one_cursor_one_is_stored_and_one_conflicts(rig, pager):
    async with rig.run(silent):
        pages = [Page([line(name)], cursor=name) for name in ("a", "b")]
        outcomes = await together(*map(pager.inbox.store, pages))
        assert sorted(outcomes) == ["IM_CONFLICT", "applied"]
        winner = pages[outcomes.index("applied")].cursor
        assert (pager.inbox.cursor(), await texts(rig)) == (winner, [winner])


async def test_each_stream_keeps_its_own_cursor(rig, pager):
    async with rig.run(silent):
        await pager.inbox.store(Page(cursor="7", stream="orders"))
        await pager.inbox.store(Page(cursor="3"))
        await pager.inbox.store(Page([line("leaves the cursor alone")]))
    async with rig.run(silent):
        assert [pager.inbox.cursor(stream) for stream in ("orders", "", "new")] == ["7", "3", None]


async def test_replaying_a_page_changes_nothing_even_weeks_and_a_restart_later(rig, pager):
    page = Page([line("hello")], cursor="c1")
    async with rig.run():
        await pager.inbox.store(page)
        await pager.inbox.store(page)
        await settle()
        before = await rig.history(), await rig.customer()
    await trio.sleep(30 * 86400)
    async with rig.run():
        await pager.inbox.store(page)
        await settle()
        assert (await rig.history(), await rig.customer()) == before
    assert rig.received() == ["re: hello"]


async def test_one_id_is_a_different_message_in_another_conversation_or_thread(rig):
    async with rig.run():
        await rig.say("a", "ann", id="same")
        await rig.say("b", "bob", id="same")
        await rig.say("c", "bob", id="same", thread="topic")
    sent = [(each.conversation, each.thread, each.text) for each in rig.platform.sent]
    assert sent == [("ann", "", "re: a"), ("bob", "", "re: b"), ("bob", "topic", "re: c")]


async def test_equal_text_under_a_new_id_is_a_new_message(rig):
    async with rig.run():
        await rig.say("yes")
        await rig.say("yes")
    assert rig.received() == ["re: yes", "re: yes"]


async def test_a_repeat_cannot_change_text_or_sender(rig):
    async with rig.run(silent):
        await rig.say("original", id="m")
        before = await rig.history()
        await rig.say("edited", id="m", sender_id="bob", origin="native")
        assert await rig.history() == before


@pytest.mark.parametrize(
    "pages", [[[False], [True]], [[True], [False]], [[False, True]], [[True, False]]], ids=str
)
async def test_a_message_delivered_with_and_without_its_mention_is_one_row_and_one_turn(
    rig, pager, pages
):
    async with rig.run(routes=[group(mention=True)]):
        for mentions in pages:
            copies = [line("hi", "team", kind="group", mentioned=each) for each in mentions]
            await pager.inbox.store(Page(copies))
            await settle()
        [row] = [m for m in await rig.history("team") if m.sender.kind == "external"]
        assert row.mentioned
        assert await batches(rig, "team") == [["hi"]]
    assert rig.received("team") == ["re: hi"]


async def test_a_late_mention_does_not_alter_what_a_session_was_given(rig):
    async with rig.run(silent, routes=[group(mention=True, every_n=1)]):
        await rig.say("hi", "team", kind="group", id="m")
        log = await rig.log("team")
        await rig.say("hi", "team", kind="group", id="m", mentioned=True)
        assert await rig.log("team") == log
    assert len(rig.requests) == 1


async def test_a_name_in_the_text_is_not_a_mention(rig):
    async with rig.run(routes=[group(mention=True)]):
        await rig.say("@Our account @memory-account @shop", "team", kind="group")
        assert [message.mentioned for message in await rig.history("team")] == [False]
    assert rig.requests == []


async def test_messages_from_downtime_are_answered_however_long_it_was(rig):
    async with rig.run():
        pass
    rig.platform.say("ann", "anyone there?")
    await trio.sleep(7 * 86400)
    async with rig.run():
        assert rig.received() == ["re: anyone there?"]


async def test_history_from_before_the_account_was_set_up_is_stored_and_not_answered(rig):
    rig.platform.say("ann", "last hour", occurred_at=now() - 3600)
    rig.platform.say("bob", "a moment ago", occurred_at=now() - 30)
    async with rig.run():
        assert (await texts(rig), await rig.flags()) == (["last hour"], [])
    assert (rig.received("ann"), rig.received("bob")) == ([], ["re: a moment ago"])


@pytest.mark.parametrize("age", [0, 86400], ids=["fresh", "old"])
async def test_connecting_to_twenty_chats_of_unlisted_senders_sends_nothing(rig, age):
    for number in range(20):
        rig.platform.say(f"friend{number}", "hey", occurred_at=now() - age)
    async with rig.run(routes=[direct(allow_from=["ann"])]) as runtime:
        await trio.sleep(3600)
        assert len((await runtime.customer_list(account="shop")).items) == 20
    assert (rig.platform.calls, rig.requests) == ([], [])


async def test_a_message_that_the_transport_calls_passive_is_only_stored(rig):
    async with rig.run():
        await rig.say("before the invitation", passive=True)
        assert await texts(rig) == ["before the invitation"]
    assert rig.requests == []


@pytest.mark.parametrize(
    ("kind", "media", "text", "shown"),
    [
        ("markdown", None, "**hi**", "**hi**"),
        ("image", Media("photo", reference="f1"), "my order", "[image] my order"),
        ("file", Media("document", "bill.pdf", "f2"), "", "[file: bill.pdf]"),
        ("unsupported", Media("poll"), "", "[unsupported message type: poll]"),
    ],
)
async def test_other_content_is_kept_whole_and_shown_as_a_placeholder(
    rig, kind, media, text, shown
):
    async with rig.run(silent):
        await rig.say(text, format=kind, media=media)
        [stored] = await rig.history()
        [given] = await inputs(rig)
    assert (stored.format, stored.media, stored.text) == (kind, media, text)
    assert given["text"].strip() == f"[counterpart] {shown}"


async def test_a_quote_keeps_its_sender_id_and_text_or_gets_them_from_history(rig):
    async with rig.run(silent):
        await rig.say("the blue one", id="first", sender_name="Ann")
        await rig.say("this", quote=Quote("first"))
        await rig.say("that", quote=Quote("elsewhere", "Bob", "the red one"))
        quotes = [message.quote for message in await rig.history()][1:]
    assert quotes == [
        Quote("first", "Ann", "the blue one"),
        Quote("elsewhere", "Bob", "the red one"),
    ]


@pytest.mark.parametrize(
    "oddity",
    [
        {"text": ""},
        {"text": "a\x00b\ud800", "sender_name": "\udfff"},
        {"text": "x" * 300_000},
        {"format": "unsupported"},
        {"quote": Quote("never seen")},
        {"echo_key": "9" * 40},
        {"occurred_at": math.nan},
        {"occurred_at": 10**30},
    ],
    ids=["empty", "bad-unicode", "huge", "no-media", "lost-quote", "key", "no-time", "far-time"],
)
async def test_one_odd_message_is_stored_and_does_not_stall_the_feed(rig, oddity):
    async with rig.run():
        rig.platform.deliver(line("odd", **oddity))
        await rig.say("hello", "bob")
        assert rig.received("bob") == ["re: hello"]
        assert (await rig.history())[0].id == "odd"
        assert (await account(rig)).listener.state == "running"


async def test_a_transports_alert_flags_the_conversation(rig, pager):
    alert = Alert(conversation="vault", kind="group", flag="encrypted", detail="Unreadable.")
    async with rig.run():
        await pager.inbox.store(Page(alerts=[alert]))
        customer = await rig.customer("vault")
    assert (customer.kind, customer.reasons) == ("group", {"encrypted": "Unreadable."})
    assert rig.platform.calls == []
