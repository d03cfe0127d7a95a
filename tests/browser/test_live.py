"""The inbox as things change under it."""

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
    for number in range(110):
        ann.say(f"line {number}")
    expect(console.row(ann)).to_contain_text("line 109")
    console.row(ann).click()
    expect(console.message("line 109")).to_be_in_viewport()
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


def test_it_works_by_keyboard(console, shop):
    ann, keys = shop.customer("Keyboard Ann"), console.page.keyboard
    ann.say("hello")
    keys.press("/")
    keys.type("keyboard ann")
    expect(console.list.get_by_role("listitem")).to_have_count(1)
    expect(console.row(ann)).to_contain_text("About: hello")
    keys.press("Escape")
    keys.press("j")
    expect(console.chat).to_contain_text("Agent on")
    keys.press("r")
    keys.type("Typed, jk.")
    keys.press("Enter")
    expect(console.message("Typed, jk.")).to_contain_text("Sent")
    expect(console.button("Resume")).to_be_visible()
    keys.press("Escape")
    keys.press("p")
    expect(console.chat).to_contain_text("Agent on")
    keys.press("?")
    expect(console.dialog).to_contain_text("Next or previous conversation")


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
