"""The keyboard alone, and hands that are quicker than the page."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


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


def meet_two(console, shop, name):
    """The list holds only these two, in this order, and the first is open."""
    first, second = shop.customer(name), shop.customer(name)
    console.page.get_by_label("Search").fill(name)
    for customer in second, first:
        customer.say("hello")
        expect(console.row(customer)).to_contain_text("About: hello")
    expect(console.list.get_by_role("listitem")).to_have_count(2)
    console.row(first).click()
    expect(console.chat).to_contain_text("Agent on")
    return first, second


def test_a_quick_key_never_acts_on_the_conversation_that_was_left(console, shop):
    first, second = meet_two(console, shop, "Quick")
    console.page.evaluate(
        """() => { for (const key of "jpr")
             document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })) }"""
    )
    console.page.keyboard.type("please")
    expect(console.page).to_have_url(second.link)
    expect(console.reply_box).to_have_value("please")
    assert not shop.call("customer_get", **first.scope)["paused"]


def test_tab_passes_the_list_in_one_step_and_arrows_move_in_it(console, shop):
    first, second = meet_two(console, shop, "Tabbed")
    console.page.keyboard.press("Tab")
    expect(console.button("Pause")).to_be_focused()
    console.page.keyboard.press("Shift+Tab")
    expect(console.row(first)).to_be_focused()
    console.page.keyboard.press("ArrowDown")
    expect(console.page).to_have_url(second.link)


def test_a_double_click_on_pause_does_not_resume(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    changes = []
    console.page.on("request", lambda r: "handling_set" in r.url and changes.append(r.post_data))
    console.button("Pause").click()
    expect(console.button("Resume")).not_to_have_attribute("aria-busy", "true")
    console.button("Resume").hover()
    console.page.mouse.down(click_count=2)
    console.page.mouse.up(click_count=2)
    ann.say("anyone?")
    expect(console.message("anyone?")).to_be_visible()
    assert len(changes) == 1


@pytest.mark.parametrize("mark", [{"isComposing": True}, {"keyCode": 229}])
def test_keys_that_end_a_composition_neither_send_nor_leave_the_box(console, shop, mark):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    console.reply_box.fill("你")
    for key in "Enter", "Escape":
        console.reply_box.dispatch_event("keydown", {"key": key, **mark})
    console.page.keyboard.insert_text("好")
    console.page.keyboard.press("Enter")
    expect(console.message("你好")).to_contain_text("Sent")
