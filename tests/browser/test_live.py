"""The inbox as things change under it."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_unread_counts_search_and_needs_you(console, shop):
    ann, ben = shop.customer("Ann 100%"), shop.customer("Ben")
    ann.say("hello")
    ben.say("I want a person")
    expect(console.row(ann).get_by_title("Unread")).to_have_text("1")
    expect(console.row(ben)).to_contain_text("Handoff")

    console.page.get_by_label("Search").fill("100%")
    expect(console.list.get_by_role("listitem")).to_have_count(1)
    console.row(ann).click()
    expect(console.row(ann).get_by_title("Unread")).to_have_count(0)
    console.page.get_by_label("Search").fill("nobody is called this")
    expect(console.list).to_contain_text("No matches")
    console.page.get_by_label("Search").clear()

    console.page.get_by_role("button", name="Needs you").click()
    console.row(ben).click()
    expect(console.row(ann)).to_have_count(0)
    expect(console.chat).to_contain_text("They asked for a person.")
    console.button("Resolve").click()
    expect(console.row(ben)).to_have_count(0)


def test_two_accounts_share_the_list_until_one_is_picked(kiosk, console, shop):
    ann, ben = shop.customer("Ann"), shop.customer("Ben", "kiosk")
    picker = console.list.get_by_label("Account", exact=True)
    ann.say("hello")
    ben.say("hello")
    expect(console.row(ann)).to_contain_text("shop")
    expect(console.row(ben)).to_contain_text("kiosk")

    picker.select_option("kiosk")
    expect(console.row(ann)).to_have_count(0)
    ann.say("elsewhere")
    ben.say("here")
    expect(console.row(ben)).to_contain_text("About: here")
    expect(console.row(ann)).to_have_count(0)
    picker.select_option(label="All accounts")
    expect(console.row(ann)).to_contain_text("About: elsewhere")


def test_the_page_recovers_from_a_restart_with_its_draft(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "before")
    expect(console.message("About: before")).to_contain_text("Sent")
    console.reply_box.fill("Half a thought")
    sockets = []
    console.page.on("websocket", lambda socket: sockets.append(socket.url))

    shop.run(shop.daemon.terminate)
    try:
        expect(console.page.get_by_role("alert")).to_contain_text("Reconnecting")
        ann.say("while it was down")
    finally:
        shop.run(shop.start)

    expect(console.message("About: while it was down")).to_contain_text("Sent")
    expect(console.page.get_by_role("alert")).to_have_count(0)
    expect(console.message("before")).to_have_count(1)
    expect(console.reply_box).to_have_value("Half a thought")
    expect(console.reply_box).to_be_focused()
    assert "after=" in sockets[-1]


def test_a_reader_who_has_scrolled_up_stays_put(console, shop):
    ann = shop.customer("Ann")
    shop.call("handling_set", paused=True, **ann.scope)
    for number in range(60):
        ann.say(f"line {number}")
    expect(console.row(ann)).to_contain_text("line 59")
    console.row(ann).click()
    expect(console.message("line 59")).to_be_in_viewport()
    expect(console.row(ann).get_by_title("Unread")).to_have_count(0)

    console.button("Show earlier messages").scroll_into_view_if_needed()
    expect(console.button("Latest")).to_be_visible()
    place = console.message("line 10").bounding_box()["y"]
    ann.say("one more")
    expect(console.button("1 new")).to_be_visible()
    console.button("Show earlier messages").click()
    expect(console.message("line 0")).to_be_attached()
    assert console.message("line 10").bounding_box()["y"] == pytest.approx(place, abs=2)

    console.button("1 new").click()
    expect(console.message("one more")).to_be_in_viewport()
    expect(console.row(ann).get_by_title("Unread")).to_have_count(0)


def test_the_list_is_paged(console, shop):
    crowd = [shop.customer("One of a crowd") for _ in range(55)]
    for customer in crowd:
        customer.say("hello")
    console.page.get_by_label("Search").fill("of a crowd")
    expect(console.list.get_by_role("listitem")).to_have_count(50)
    console.button("Show more").click()
    expect(console.list.get_by_role("listitem").filter(has_text="About: hello")).to_have_count(55)
    expect(console.button("Show more")).to_have_count(0)


def test_on_a_phone_the_panes_take_turns(console, shop):
    console.page.set_viewport_size({"width": 375, "height": 667})
    console.meet(shop.customer("Ann"), "w" * 300)
    expect(console.list).to_be_hidden()
    expect(console.button("Send")).to_be_in_viewport(ratio=1)
    console.button("Show the agent's side").click()
    expect(console.agent).to_contain_text("Woke for a direct message")
    expect(console.chat).to_be_hidden()
    console.button("Back to the conversation").click()
    console.link("Back to the inbox").click()
    expect(console.list).to_be_visible()


def test_what_arrives_behind_the_agents_pane_stays_unread(console, shop):
    ann = shop.customer("Ann")
    console.page.set_viewport_size({"width": 900, "height": 667})
    console.meet(ann, "hello")
    expect(console.row(ann).get_by_title("Unread")).to_have_count(0)
    console.button("Show the agent's side").click()
    expect(console.chat).to_be_hidden()
    for text in "one", "two":
        ann.say(text)
        expect(console.row(ann)).to_contain_text(f"About: {text}")
    expect(console.row(ann).get_by_title("Unread")).to_have_text("2")
    console.button("Back to the conversation").click()
    expect(console.row(ann).get_by_title("Unread")).to_have_count(0)


def test_messages_that_could_not_be_loaded_stay_unread(console, shop):
    ann = shop.customer("Ann")
    ann.say("one")
    console.refuse("history_list")
    console.row(ann).click()
    expect(console.chat).to_contain_text("No history_list now.")
    ann.say("two")
    expect(console.row(ann)).to_contain_text("About: two")
    expect(console.row(ann).get_by_title("Unread")).to_have_text("2")


def test_a_conversation_that_is_left_open_does_not_grow_for_ever(console, shop):
    ann = shop.customer("Ann")
    shop.call("handling_set", paused=True, **ann.scope)
    console.meet(ann, "first")
    for number in range(310):
        ann.say(f"line {number}")
    expect(console.message("line 309")).to_be_in_viewport()
    expect(console.message("first")).to_have_count(0)
    expect(console.button("Show earlier messages")).to_be_attached()


def test_the_header_tells_of_a_long_pause_and_of_a_paused_account(kiosk, console, shop):
    ben = shop.customer("Ben", "kiosk")
    console.meet(ben, "hello")
    shop.call("account_set", account="kiosk", paused=True)
    expect(console.chat).to_contain_text("The account is paused")
    shop.call("handling_set", paused=True, duration="3d", **ben.scope)
    expect(console.chat).to_contain_text(re.compile(r"Paused by admin until \d+ [A-Z]"))


def test_a_search_of_every_account_is_one_call(kiosk, console, shop):
    ann, ben = shop.customer("Sought"), shop.customer("Sought", "kiosk")
    ann.say("hello")
    ben.say("hello")
    expect(console.row(ann)).to_be_visible()
    expect(console.row(ben)).to_be_visible()
    with console.page.expect_request(lambda request: "Sought" in (request.post_data or "")) as ask:
        console.page.get_by_label("Search").fill("Sought")
    assert len(ask.value.response().json()["items"]) == 2
    expect(console.list.get_by_role("listitem")).to_have_count(2)
