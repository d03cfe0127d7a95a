"""Stepping into a conversation."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_taking_over_in_mid_turn_revokes_the_queued_reply(console, shop):
    ann = shop.customer("Ann")
    shop.bot.throttle("About: a long story")
    console.meet(ann, "a long story")
    expect(console.message("About: a long story")).to_contain_text("Queued")
    expect(console.agent).to_contain_text("Working…")

    console.reply("I will take this one.")
    expect(console.message("About: a long story")).to_contain_text("Revoked")
    expect(console.chat).to_contain_text("Paused by admin")
    del shop.bot.troubles["About: a long story"]
    shop.soon(shop.second_step.set)
    expect(console.message("I will take this one.")).to_contain_text("Sent")
    expect(console.reply_box).to_be_empty()

    console.button("Resume").click()
    expect(console.chat).to_contain_text("Agent on")
    ann.say("thanks")
    expect(console.message("About: thanks")).to_contain_text("Sent")
    assert ann.received == ["I will take this one.", "About: thanks"]


def test_a_reply_need_not_take_over(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    console.page.get_by_label("Take over").uncheck()
    console.reply("Good morning.")
    expect(console.message("Good morning.")).to_contain_text("Sent")
    assert not shop.call("customer_get", **ann.scope)["paused"]


def test_what_came_during_a_pause_can_be_handed_to_the_agent(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    expect(console.message("About: hello")).to_contain_text("Sent")
    console.button("Pause").click()
    expect(console.chat).to_contain_text("Paused by admin")
    ann.say("anyone?")
    expect(console.row(ann)).to_contain_text("Waiting")

    console.button("Hand to agent").click()
    expect(console.message("About: anyone?")).to_contain_text("Sent")
    expect(console.row(ann)).not_to_contain_text("Waiting")


def test_the_agents_side_shows_its_work_and_answers_privately(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    for text in "Woke for a direct message", "im_send_message", "Answered", "10 tokens in, 5 out":
        expect(console.agent).to_contain_text(text)

    console.page.get_by_label("Ask the agent privately").fill("What do they want?")
    console.button("Ask").click()
    expect(console.agent).to_contain_text("Privately: they want an answer.")
    assert ann.received == ["About: hello"]


def test_markup_is_shown_as_text(console, shop):
    name = "<b>Ann</b>"
    text = "<img src=x onerror=alert(1)><script>alert(2)</script><a href='#'>&amp;</a>"
    ann = shop.customer(name)
    console.meet(ann, text)
    expect(console.message(f"About: {text}")).to_be_visible()
    expect(console.chat.get_by_role("heading")).to_have_text(name)
    expect(console.row(ann)).to_contain_text(text)
    expect(console.agent).to_contain_text(text)
    expect(console.page.locator("main :is(img, script, b, a[href='#'])")).to_have_count(0)


def test_a_send_that_got_no_answer_keeps_its_request_id(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    ids = []

    def lose_the_first(route):
        ids.append(route.request.post_data_json["request_id"])
        return route.abort() if len(ids) == 1 else route.continue_()

    console.page.route("**/api/manual_send", lose_the_first)
    console.reply("Once only.")
    expect(console.chat.get_by_role("alert")).to_contain_text("cannot be reached")
    console.page.reload()
    expect(console.reply_box).to_have_value("Once only.")
    console.button("Send").click()
    expect(console.message("Once only.")).to_contain_text("Sent")
    assert ids == [ids[0], ids[0]]
    assert ann.received.count("Once only.") == 1


def test_a_stored_send_leaves_the_box_even_if_its_answer_is_lost(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "hello")
    held = []
    console.page.route("**/api/manual_send", lambda route: held.append(route))
    with console.page.expect_request("**/api/manual_send"):
        console.reply("First.")
    console.reply_box.press_sequentially(" Second.")
    held[0].fetch()
    held[0].abort()
    expect(console.message("First.")).to_contain_text("Sent")
    expect(console.reply_box).to_have_value("Second.")
    expect(console.chat.get_by_role("alert")).to_have_count(0)


def test_replies_are_approved_edited_or_rejected(console, shop):
    ann = shop.customer("Ann")
    route = {"kind": "direct", "target": ann.scope["conversation"], "preset": "support"}
    shop.call("route_create", account="shop", approve=True, **route)
    console.meet(ann, "one")
    expect(console.message("About: one")).to_contain_text("Awaits approval")
    expect(console.row(ann)).to_contain_text("Approval")
    assert ann.received == []
    console.button("Approve").click()
    expect(console.message("About: one")).to_contain_text("Sent · approved by admin")

    ann.say("two")
    console.button("Reject").click()
    expect(console.message("About: two")).to_contain_text("Rejected")

    ann.say("three")
    console.button("Edit").click()
    console.dialog.get_by_label("Text").fill("In my own words.")
    console.button("Approve and send").click()
    expect(console.message("In my own words.")).to_contain_text("Sent")
    expect(console.row(ann)).not_to_contain_text("Approval")
    assert ann.received == ["About: one", "In my own words."]


def test_a_send_in_doubt_is_settled_or_sent_again(console, shop):
    ann = shop.customer("Ann")
    shop.bot.leave_in_doubt("About: first doubt")
    shop.bot.leave_in_doubt("About: second doubt")
    console.meet(ann, "first doubt")
    expect(console.message("About: first doubt")).to_contain_text("May not have arrived")
    expect(console.row(ann)).to_contain_text("Send in doubt")
    console.button("Ask the platform").click()
    expect(console.page.get_by_text("The platform cannot tell")).to_be_visible()
    console.button("It arrived").click()
    expect(console.message("About: first doubt")).to_contain_text("Sent")
    expect(console.row(ann)).not_to_contain_text("Send in doubt")

    ann.say("second doubt")
    console.button("Send again").click()
    del shop.bot.troubles["About: second doubt"]
    console.dialog.get_by_role("button", name="Send again").click()
    expect(console.message("About: second doubt").last).to_contain_text("Sent · second try")
    assert ann.received == ["About: second doubt"]


def test_a_send_in_doubt_is_settled_as_not_arrived(console, shop):
    ann = shop.customer("Ann")
    shop.bot.leave_in_doubt("About: lost")
    console.meet(ann, "lost")
    console.button("It did not").click()
    expect(console.message("About: lost")).to_contain_text("Failed")
    expect(console.message("About: lost").get_by_role("button")).to_have_count(0)
    expect(console.row(ann)).not_to_contain_text("Send in doubt")
    (reply,) = shop.call("outbox_list", **ann.scope)["items"]
    assert (reply["state"], ann.received) == ("confirmed-failed", [])


def test_a_thread_is_a_conversation_of_its_own(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "outside")
    ann.say("inside", message_thread_id=7, is_topic_message=True)
    console.list.get_by_role("link").filter(has_text="Thread 7").click()
    expect(console.page).to_have_url(f"{ann.link}/7")
    expect(console.message("About: inside")).to_contain_text("Sent")
    expect(console.message("outside")).to_have_count(0)

    console.reply("In the thread.")
    expect(console.message("In the thread.")).to_contain_text("Sent")
    expect(console.chat).to_contain_text("Paused by admin")
    (sent,) = (message for message in shop.bot.sent if message["text"] == "In the thread.")
    assert sent["message_thread_id"] == 7
    console.row(ann).click()
    expect(console.message("outside")).to_be_visible()
    expect(console.chat).to_contain_text("Agent on")
