"""Rehearsals: played by hand or by a model, and read again afterwards."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def said(console, text):
    exactly = console.page.get_by_text(text, exact=True)
    return console.rehearsed.get_by_role("log").get_by_role("listitem").filter(has=exactly)


def begin(console, account):
    console.link("Accounts").click()
    routes = console.page.get_by_role("region", name=account).get_by_role("listitem")
    routes.filter(has_text="All direct chats").get_by_role("button", name="Rehearse").click()


def test_the_operator_plays_both_parts_and_nothing_real_is_touched(console, shop):
    before = shop.call("customer_list", account="shop")["items"]
    begin(console, "shop")
    console.dialog.get_by_label("Customer's name").fill("<b>Mock</b> Turtle")
    console.submit("Start")
    expect(console.page.get_by_text("Nobody here is real")).to_be_visible()
    console.write("Write as <b>Mock</b> Turtle", "Any soup?")
    expect(said(console, "About: Any soup?")).to_contain_text("Sent")
    expect(console.agent).to_contain_text("im_send_message")

    console.button("Pause").click()
    expect(console.rehearsed).to_contain_text("Paused")
    console.write("Write as <b>Mock</b> Turtle", "Hello?")
    expect(console.rehearsed.get_by_text("Waiting", exact=True)).to_be_visible()
    console.page.get_by_role("combobox", name="Write as").select_option("As the operator")
    console.write("Write as the operator", "I am here.")
    expect(said(console, "I am here.")).to_be_visible()
    console.button("Resume").click()
    expect(console.rehearsed).to_contain_text("Agent on")
    console.button("Stop").click()
    expect(console.rehearsed.get_by_role("status")).to_contain_text("Stopped by admin.")
    expect(console.page.get_by_role("textbox")).to_have_count(0)

    console.link("Back to the rehearsals").click()
    console.link("<b>Mock</b> Turtle").click()
    console.page.reload()
    expect(said(console, "About: Any soup?")).to_be_visible()
    expect(console.agent).to_contain_text("im_send_message")
    console.link("Inbox").click()
    expect(console.list).not_to_contain_text("Turtle")
    assert shop.call("customer_list", account="shop")["items"] == before


def test_a_model_plays_the_customer_beside_an_agent_that_needs_approval(console, shop, kiosk):
    shop.call("route_save", id=kiosk["id"], revision=kiosk["revision"], approve=True)
    begin(console, "kiosk")
    console.dialog.get_by_label("Played by").select_option("visitor")
    console.dialog.get_by_label("Goal").fill("A scone")
    console.submit("Start")
    expect(said(console, "About: A scone")).to_contain_text("Awaits approval")
    expect(console.player).to_contain_text("A scone")
    expect(console.player).not_to_contain_text("About:")
    console.button("Approve").click()
    expect(console.player).to_contain_text("About: A scone")
    expect(console.rehearsed).to_contain_text("Stopped by the simulated user. Enough.")
    console.player.get_by_role("link", name="Simulated user").click()
    expect(console.session.get_by_text("Idle")).to_be_visible()


def test_the_list_is_live_and_on_a_phone_the_sides_take_turns(console, shop):
    console.page.set_viewport_size({"width": 360, "height": 640})
    console.link("Rehearsals").click()
    expect(console.page.get_by_role("heading", name="Rehearsals")).to_be_visible()
    members = {"gryphon": "Gryphon"}
    started = shop.call("simulation_start", account="shop", conversation="gryphon", members=members)
    expect(console.link("Gryphon")).to_contain_text("Running")
    shop.call("simulation_stop", id=started["id"])
    expect(console.link("Gryphon")).to_contain_text("Stopped")
    console.link("Gryphon").click()
    expect(console.rehearsed).to_be_visible()
    expect(console.agent).to_be_hidden()
    console.button("Agent").click()
    expect(console.agent).to_be_visible()
    assert not console.overflows()
