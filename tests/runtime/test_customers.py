"""The customer list, and paging through what a conversation holds."""

import functools

import pytest
import trio

from tests.rig import Platform, direct, now
from tests.runtime.probes import refused, silent
from trilogue import Account, Caller, TrilogueError
from trilogue.transports import Media, Refused


async def names(rig, **arguments):
    listing = await rig.runtime.customer_list(**{"account": "shop"} | arguments)
    return [customer.conversation for customer in listing.items]


async def pages(rig, operation, **arguments):
    found, cursor = [], None
    while cursor or not found:
        page = await rig.runtime.call(operation, {"account": "shop", "cursor": cursor} | arguments)
        found.append(page.items)
        cursor = page.next
    return found


async def test_conversations_are_listed_by_their_latest_message_in_either_direction(rig):
    async with rig.run(silent):
        for conversation in ("ann", "bob", "cy", "ann"):
            await rig.say("hi", conversation)
            await trio.sleep(1)
        assert await names(rig) == ["ann", "cy", "bob"]
        await rig.call("manual_send", "bob", text="hello")
        await trio.sleep(1)
        await rig.call("handling_set", "cy", paused=True)
        assert await names(rig) == ["bob", "ann", "cy"]


async def test_a_row_shows_title_preview_pause_and_flags_and_survives_a_crash(rig):
    rig.platform.faults = [Refused("The chat is gone")]
    async with rig.run():
        await rig.say("hi", sender_name="Ann Lee")
        await rig.call("handling_set", paused=True, duration="1h")
        await rig.say("", format="image", media=Media("photo"))
        at = now()
        rig.crash()
    async with rig.run():
        ann = await rig.customer()
    assert (ann.title, ann.preview, ann.last_message_at) == ("Ann Lee", "[image]", at)
    assert (ann.paused, ann.paused_until) == (True, at + 3600)
    assert sorted(ann.flags) == sorted(ann.reasons) == ["send-failed", "waiting"]


async def test_a_reply_becomes_the_preview_but_never_the_title(rig):
    async with rig.run():
        await rig.say("x" * 3000, sender_name="Ann")
        await rig.say("hi", "team", kind="group", title="Old name", sender_name="Bob")
        await rig.operator_types("hello", "team", kind="group", title="Lunch", sender_name="Me")
        ann, team = await rig.customer(), await rig.customer("team")
    assert (ann.title, ann.preview[:6], len(ann.preview) < 500) == ("Ann", "re: xx", True)
    assert (team.title, team.kind, team.preview) == ("Lunch", "group", "hello")


async def test_search_is_a_literal_substring_of_title_name_id_or_preview(rig):
    async with rig.run(silent):
        await rig.say("50% off?", "c1")
        await rig.say("500 off", "c2", sender_name="Émile")
        await rig.say("a_b [x] why*", "c3")
        await rig.say("axb", "c4", title="Wholesale", sender_name="Dee")
        await rig.say("我想退款可以吗", "c5")
        await rig.say("it's \\ fine", "order-77")
        for search, expected in {
            "%": ["c1"],
            "50": ["c1", "c2"],
            "?": ["c1"],
            "a_b": ["c3"],
            "[x]": ["c3"],
            "*": ["c3"],
            "émi": ["c2"],
            "SALE": ["c4"],
            "dee": ["c4"],
            "退款": ["c5"],
            "r-7": ["order-77"],
            "'s \\": ["order-77"],
            "nothing": [],
        }.items():
            assert sorted(await names(rig, search=search)) == expected, search


async def test_paging_visits_each_conversation_once_even_when_their_times_are_equal(rig):
    async with rig.run(silent):
        for number in range(7):
            await rig.say("hi", f"chat{number}")
            await trio.sleep(0.1 * (number == 3))
        found = await pages(rig, "customer_list", limit=3)
        assert [len(page) for page in found] == [3, 3, 1]
        assert [each.conversation for page in found for each in page] == await names(rig)


async def test_accounts_and_threads_have_rows_of_their_own(rig):
    other = Platform("other")
    accounts = {"shop": Account("memory"), "cafe": Account("other")}
    routes = [direct(), direct(account="cafe")]
    async with rig.run(accounts=accounts, routes=routes, transports=[rig.platform, other]):
        other.say("bob", "hi")
        await rig.say("hi")
        await rig.say("hi", thread="topic")
        listing = await rig.runtime.customer_list(account="shop")
        assert await names(rig, account="cafe") == ["bob"]
    rows = sorted((each.conversation, each.thread) for each in listing.items)
    assert rows == [("ann", ""), ("ann", "topic")]


async def test_with_no_account_it_lists_all_the_real_ones_that_the_caller_sees(rig):
    other = Platform("other")
    accounts = {"shop": Account("memory"), "cafe": Account("other")}
    routes = [direct(), direct(account="cafe")]

    def rows(*listed):
        return [(each.account, each.conversation) for page in listed for each in page]

    async with rig.run(accounts=accounts, routes=routes, transports=[rig.platform, other]):
        for platform, name in (rig.platform, "ann"), (other, "bob"), (rig.platform, "cy"):
            platform.say(name, "hi")
            await trio.sleep(1)
        await rig.runtime.simulation_start(account="shop", conversation="bobby")
        every = await pages(rig, "customer_list", account=None, limit=2)
        assert rows(*every) == [("shop", "cy"), ("cafe", "bob"), ("shop", "ann")]
        assert await names(rig, account=None, search="bob") == ["bob"]
        for role in "admin", "staff", "read-only":
            limited = functools.partial(
                rig.runtime.call, "customer_list", caller=Caller("sam", role, "cafe")
            )
            assert rows((await limited({})).items) == [("cafe", "bob")]
            assert (await limited({"search": "ann"})).items == []
            with pytest.raises(TrilogueError, match="limited to 'cafe'"):
                await limited({"account": "shop"})


async def test_history_and_outbox_page_backwards_and_read_forwards(rig):
    async with rig.run():
        for text in "abc":
            await rig.say(text)
        history = await pages(rig, "history_list", conversation="ann", limit=4)
        outbox = await pages(rig, "outbox_list", conversation="ann", limit=2)
        matches = await pages(rig, "history_list", conversation="ann", limit=9, search="B")

    def texts(found):
        return [[each.text for each in page] for page in found]

    assert texts(history) == [["b", "re: b", "c", "re: c"], ["a", "re: a"]]
    assert texts(outbox) == [["re: b", "re: c"], ["re: a"]]
    assert texts(matches) == [["b", "re: b"]]


async def test_reading_an_unknown_conversation_finds_nothing_and_creates_nothing(rig):
    async with rig.run():
        assert await rig.history("nobody") == await rig.outbox("nobody") == await names(rig) == []


async def test_a_bad_limit_cursor_or_account_is_refused(rig):
    async with rig.run():
        await rig.say("hi")
        for bad in ({"limit": 0}, {"limit": 1001}, {"cursor": "x"}, {"cursor": "9" * 30}):
            [key] = bad
            with refused("IM_INVALID", key):
                await names(rig, **bad)
            with refused("IM_INVALID", key):
                await rig.call("history_list", **bad)
        with refused("IM_ACCOUNT_NOT_FOUND", "Did you mean 'shop'"):
            await names(rig, account="shopp")
