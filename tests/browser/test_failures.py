"""Calls that fail: nothing is swallowed, lost or doubled."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_read_that_fails_once_is_repeated_unasked(console, shop):
    ann = shop.customer("Ann")
    ann.say("hello")
    expect(console.row(ann)).to_contain_text("About: hello")
    for operation in "history_list", "generation_list":
        console.refuse(operation, times=1)
    console.row(ann).click()
    expect(console.message("hello")).to_be_visible()
    expect(console.agent).to_contain_text("Woke for a direct message")


def test_a_pause_state_that_cannot_be_read_is_not_passed_off_as_current(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    expect(console.chat).to_contain_text("Agent on")
    refusal = console.refuse("customer_get", 429, "IM_TOO_MANY")
    shop.call("handling_set", paused=True, **ann.scope)
    expect(console.chat).to_contain_text("This may be out of date. No customer_get now.")
    console.page.unroute(refusal)
    console.page.evaluate("document.querySelector('.chat .outdated button')?.click()")
    expect(console.chat).to_contain_text("Paused by admin")
    expect(console.chat).not_to_contain_text("out of date")


def test_an_old_chart_and_unread_permission_requests_say_so(console):
    console.refuse("permissions_list")
    console.page.reload()
    expect(console.asking).to_contain_text("No permissions_list now.")
    console.link("Activity").click()
    expect(console.page.get_by_role("region", name="Traffic")).to_be_visible()
    console.refuse("traffic_get")
    console.button("Week").click()
    expect(console.page.get_by_role("main")).to_contain_text("out of date. No traffic_get now.")


def test_bindings_that_cannot_be_read_say_so(console, shop):
    console.refuse("binding_list")
    console.page.reload()
    console.meet(shop.customer("Ann"), "hello")
    expect(console.chat).to_contain_text("The bindings may be out of date. No binding_list now.")


def test_a_form_that_fails_after_it_was_dismissed_says_so_above_the_next(console):
    held = []
    console.page.route("**/api/agent_start", lambda route: held.append(route))
    console.link("Sessions").click()
    console.button("Start a session").click()
    with console.page.expect_request("**/api/agent_start"):
        console.button("Start").click()
    console.submit("Cancel")
    console.button("Keys").click()
    expect(console.dialog).to_be_visible()
    held[0].abort()
    expect(console.page.locator(":popover-open")).to_have_text("Trilogue cannot be reached.")


def test_an_account_form_that_is_cancelled_while_it_verifies_stays_closed(console):
    held = []
    console.page.route("**/api/account_preview", lambda route: held.append(route))
    console.link("Accounts").click()
    console.button("Add an account").click()
    console.dialog.get_by_label("Name").fill("late")
    console.dialog.get_by_label("Token").fill("any")
    with console.page.expect_request("**/api/account_preview"):
        console.button("Verify").click()
    console.submit("Cancel")
    setup = {"setup_id": "slow", "identity": {"id": "1"}, "authorization": {"state": "ready"}}
    with console.page.expect_request("**/api/account_cancel"):
        held[0].fulfill(json=setup)
    expect(console.dialog).to_have_count(0)


def test_a_pairing_that_the_runtime_has_lost_says_so(console):
    console.refuse("pairing_wait", 404, "IM_NOT_FOUND")
    console.link("Accounts").click()
    console.button("Pair an owner").first.click()
    expect(console.dialog).to_contain_text("No pairing_wait now.")


def test_a_proxys_refusal_of_a_second_try_keeps_the_id_of_the_first(console, shop):
    console.meet(shop.customer("Ann"), "hello")
    ids = []

    def store_then_throttle(route):
        ids.append(route.request.post_data_json["operation_id"])
        if len(ids) == 1:
            route.fetch()
            return route.abort()
        return route.fulfill(status=429, body="Slow down") if len(ids) == 2 else route.continue_()

    console.page.route("**/api/session_prompt", store_then_throttle)
    box = console.page.get_by_label("Ask the agent privately")
    box.fill("Once only?")
    for failure in "cannot be reached", "answered 429":
        box.press("Enter")
        expect(console.agent.get_by_role("alert")).to_contain_text(failure)
    box.press("Enter")
    expect(box).to_be_empty()
    assert ids == [ids[0]] * 3


def test_a_reply_is_sent_though_the_browsers_storage_is_full(console, shop):
    console.meet(shop.customer("Ann"), "hello")
    console.page.evaluate(
        """() => { for (let size = 2 ** 23, key = 0; size; )
             try { sessionStorage.setItem(key++, "x".repeat(size)) } catch { size >>= 1 } }"""
    )
    console.reply("Still here.")
    expect(console.message("Still here.")).to_contain_text("Sent")


def test_a_paste_that_is_too_long_is_kept_whole_and_refused(console, shop):
    console.meet(shop.customer("Ann"), "hello")
    text = "word " * 20_000 + "end"
    console.reply(text)
    expect(console.chat.get_by_role("alert")).to_contain_text("100,000 characters at most")
    assert console.reply_box.input_value() == text
