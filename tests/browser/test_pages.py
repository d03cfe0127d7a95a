"""The forms, the charts and the actor tree."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_an_account_and_its_route_are_added_edited_and_deleted(console, shop):
    form, card = console.dialog, console.page.get_by_role("region", name="kiosk")
    console.link("Accounts").click()
    console.button("Add an account").click()
    form.get_by_label("Name").fill("kiosk")
    form.get_by_label("Base URL").fill(shop.spare_url)
    form.get_by_label("Token", exact=True).fill("7002:not-the-token")
    console.button("Verify").click()
    expect(form.get_by_role("alert")).to_be_visible()
    form.get_by_label("Token", exact=True).fill(shop.spare_bot.token)
    console.button("Verify").click()
    expect(form).to_contain_text("7002")
    assert [account["name"] for account in shop.call("account_list")["items"]] == ["shop"]
    console.button("Confirm").click()

    card.get_by_role("button", name="Add a route").click()
    form.get_by_label("Kind").select_option("group")
    form.get_by_label("Answer when mentioned").uncheck()
    console.button("Add").click()
    expect(form.get_by_role("alert")).to_contain_text("A group route needs a trigger")
    form.get_by_label("Kind").select_option("direct")
    form.get_by_label("Preset").select_option("support")
    console.button("Add").click()
    expect(card).to_contain_text("Running")

    card.get_by_role("button", name="Edit").click()
    form.get_by_label("Hold every reply for approval").check()
    console.button("Save").click()
    expect(card).to_contain_text("replies need approval")
    (route,) = shop.call("route_list", account="kiosk")["items"]
    assert (route["preset"], route["pause_on_human_reply"]) == ("support", 1800)

    card.get_by_role("button", name="Pause").click()
    expect(card).to_contain_text("The account is paused.")
    card.get_by_role("button", name="Delete").first.click()
    form.get_by_role("button", name="Delete").click()
    expect(card).to_have_count(0)


def test_an_account_is_refreshed_given_new_credentials_and_disconnected(kiosk, console, shop):
    form, card = console.dialog, console.page.get_by_role("region", name="kiosk")
    console.link("Accounts").click()
    expect(card).to_contain_text("Running")
    card.get_by_role("button", name="Refresh").click()
    expect(console.page.get_by_text("The credentials of kiosk are good.")).to_be_visible()

    shop.spare_bot.token += "-rotated"
    card.get_by_role("button", name="Refresh").click()
    expect(card).to_contain_text("Required")
    card.get_by_role("button", name="Credentials").click()
    form.get_by_label("Token", exact=True).fill("7002:not-the-token")
    console.button("Replace").click()
    expect(form.get_by_role("alert")).to_be_visible()
    form.get_by_label("Token", exact=True).fill(shop.spare_bot.token)
    console.button("Replace").click()
    expect(card).to_contain_text("Running")

    card.get_by_role("button", name="Disconnect").click()
    expect(card).to_contain_text("The account is disconnected.")
    card.get_by_role("button", name="Reconnect").click()
    expect(card).to_contain_text("Running")
    console.link("Inbox").click()
    console.meet(shop.customer("Ann", "kiosk"), "hello")
    expect(console.message("About: hello")).to_contain_text("Sent")


def test_a_route_is_moved_to_another_workspace(kiosk, console, shop):
    shop.call("workspace_save", name="annex")
    card = console.page.get_by_role("region", name="kiosk")
    console.link("Accounts").click()
    card.get_by_role("button", name="Edit").click()
    console.dialog.get_by_label("Workspace").select_option("annex")
    console.dialog.get_by_label("Wait for a burst to end").fill("3s")
    console.button("Save").click()
    expect(card).to_contain_text("Workspace annex")
    (route,) = shop.call("route_list", account="kiosk")["items"]
    assert (route["id"], route["workspace"], route["debounce"]) == (kiosk["id"], "annex", 3)


def test_editing_a_route_keeps_senders_whose_ids_have_spaces(kiosk, console, shop):
    senders = ["Ann Lee", "Ben"]
    shop.call("route_save", id=kiosk["id"], revision=kiosk["revision"], allow_from=senders)
    console.link("Accounts").click()
    card = console.page.get_by_role("region", name="kiosk")
    expect(card).to_contain_text("only from Ann Lee, Ben")
    card.get_by_role("button", name="Edit").click()
    console.submit("Save")
    assert shop.call("route_list", account="kiosk")["items"][0]["allow_from"] == senders


def test_a_deleted_account_can_be_unpicked(console, shop):
    secrets, options = {"token": shop.spare_bot.token}, {"base_url": shop.spare_url}
    new = {"name": "kiosk", "platform": "telegram", "secrets": secrets, "options": options}
    record = shop.call("account_confirm", setup_id=shop.call("account_preview", **new)["setup_id"])
    console.link("Activity").click()
    picker = console.page.get_by_label("Account", exact=True)
    picker.select_option("kiosk")
    with console.page.expect_response("**/api/account_list"):
        shop.call("account_delete", account="kiosk", revision=record["revision"])
    picker.select_option(label="All accounts")
    expect(picker.get_by_role("option", name="kiosk")).to_have_count(0)


def test_what_the_config_file_declares_can_be_stopped_and_not_edited(console):
    console.link("Accounts").click()
    card = console.page.get_by_role("region", name="shop")
    route = card.get_by_role("listitem").filter(has_text="All direct chats → support")
    expect(route).to_contain_text("Set in the config")
    route.get_by_role("button", name="Disable").click()
    route.get_by_role("button", name="Enable").click()
    expect(route.get_by_role("button")).to_have_text(["Rehearse", "Disable"])
    expect(card.locator("> header").get_by_role("button")).to_have_text(
        ["Pause", "Refresh", "Disconnect"]
    )


def test_the_charts_and_the_actor_tree(console, shop):
    console.meet(shop.customer("Ann"), "hello")
    expect(console.message("About: hello")).to_contain_text("Sent")
    console.link("Activity").click()
    for title in "Traffic", "Reply time":
        expect(console.page.get_by_role("img", name=f"{title}, at most")).to_be_visible()
    console.link("Runtime").click()
    expect(console.page.get_by_role("region", name="Actors")).to_contain_text("listener")


def test_restarts_and_problems_are_shown(console, shop):
    report = shop.call("runtime_status") | {"problems": ["The listener is behind."]}
    report["tree"]["children"][0] |= {"state": "backoff", "restarts": 3, "last_error": "OSError"}
    console.page.route("**/api/runtime_status", lambda route: route.fulfill(json=report))
    console.link("Runtime").click()
    for text in "The listener is behind.", "Backoff", "3 restarts", "OSError":
        expect(console.page.get_by_role("main")).to_contain_text(text)
