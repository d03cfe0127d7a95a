"""Free sessions, their bindings and permission requests, and an account's owners."""

import json
import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)> **bold**"


def start(shop, preset, label, **more):
    return shop.call("agent_start", presetId=preset, label=label, **more)["sessionId"]


def address_of(shop, session):
    return f"{shop.daemon.url}/#/sessions/{session}"


def test_a_session_is_started_prompted_exported_killed_and_revived(console):
    console.link("Sessions").click()
    console.page.keyboard.press("s")
    console.dialog.get_by_label("Preset").select_option("support")
    console.dialog.get_by_label("Label").fill(MARKUP)
    console.dialog.get_by_label("Prompt").fill("Count the cups.")
    console.submit("Start")
    expect(console.session.get_by_role("heading")).to_have_text(MARKUP)
    expect(console.session).to_contain_text("Privately: they want an answer.")
    console.write("Prompt", "And the saucers.")
    expect(console.session.get_by_text("Answered")).to_have_count(2)

    console.button("Export").click()
    console.dialog.get_by_label("Format").select_option("JSON")
    with console.page.expect_download() as saving:
        console.submit("Download")
    said = json.loads(saving.value.path().read_text())["messages"]
    assert [each["text"] for each in said[::2]] == ["Count the cups.", "And the saucers."]

    row = console.tree.get_by_role("link", name=MARKUP)
    console.button("Kill").click()
    console.submit("Kill")
    expect(row).to_contain_text("Killed")
    expect(console.session.get_by_role("textbox")).to_have_count(0)
    console.button("Revive").click()
    expect(row).to_contain_text("Idle")


def test_a_child_appears_under_its_parent_and_its_report_is_attested(console, shop):
    parent = start(shop, "worker", "Planner")
    console.page.goto(address_of(shop, parent))
    expect(console.session).to_contain_text("Nothing has happened yet")
    report = {"message": f"</body> {MARKUP}", "kind": "done"}
    child = {"label": "Digger", "prompt": f"!call message_parent {json.dumps(report)}"}
    shop.call("agent_prompt", sessionId=parent, prompt=f"!call agent_start {json.dumps(child)}")

    branch = console.tree.get_by_role("listitem").filter(has_text="Planner")
    # A harness has to start, and the daemon to load its MCP server.
    expect(branch.get_by_role("listitem")).to_contain_text("Digger", timeout=60_000)
    message = console.session.get_by_role("listitem").filter(has_text="from child Digger")
    expect(message.get_by_role("paragraph")).to_have_text(f"&lt;/body> {MARKUP}")
    message.get_by_role("link", name="Digger").click()
    expect(console.session).to_contain_text("Started by Planner")


def test_a_permission_request_is_answered_from_any_page(console, shop):
    session = start(shop, "worker", "Builder", prompt="!ask execute")
    expect(console.asking).to_contain_text("The session Builder asks for permission")
    expect(console.asking.get_by_role("button")).to_have_text(["Deny", "Always allow", "Allow"])
    expect(console.page).to_have_title(re.compile("^Permission needed"))
    console.button("Allow").click()
    expect(console.asking).to_have_count(0)
    assert shop.call("agent_output", sessionId=session, waitMs=20_000)["output"] == "yes"


def test_an_interrupt_cancels_the_turn_and_withdraws_its_request(console, shop):
    console.page.goto(address_of(shop, start(shop, "worker", "Stuck", prompt="!ask execute")))
    expect(console.tree.get_by_role("link", name="Stuck")).to_contain_text("Needs you")
    console.session.get_by_label("Interrupt").check()
    console.write("Prompt", "!say Moving on.")
    expect(console.session.get_by_text("Interrupted")).to_be_visible()
    expect(console.session.get_by_text("Moving on.", exact=True)).to_be_visible()
    expect(console.asking).to_have_count(0)


def test_a_binding_shows_at_both_ends(console, shop):
    ann, session = shop.customer("Ann"), start(shop, "support", "Concierge")
    console.meet(ann, "Hello")
    contact = {"alias": "shop", "contact_ref": ann.scope["conversation"]}
    shop.call("binding_create", sessionId=session, **contact)
    expect(console.chat).to_contain_text("Messages here go to the session Concierge")
    console.chat.get_by_role("link", name="Concierge").click()
    ann.say("For the session")
    expect(console.session).to_contain_text("For the session")

    console.button("Unbind").click()
    console.submit("Unbind")
    expect(console.button("Unbind")).to_have_count(0)
    assert shop.call("binding_list", sessionId=session)["items"] == []
    console.button("Bind").click()
    console.dialog.get_by_label("Conversation").fill(contact["contact_ref"])
    console.submit("Bind")
    expect(console.session).to_contain_text(f"the messages of {contact['contact_ref']} on shop")


def test_an_owner_is_paired_and_removed(console, shop):
    console.link("Accounts").click()
    account = console.page.get_by_role("region", name="shop")
    account.get_by_role("button", name="Pair an owner").click()
    shop.customer("Olive").say(console.dialog.locator("kbd").inner_text())
    expect(console.dialog).to_contain_text("Olive is now an owner.")
    console.submit("Close")
    owner = account.get_by_role("listitem").filter(has_text="Olive")
    owner.get_by_role("button", name="Remove").click()
    console.submit("Remove")
    expect(owner).to_have_count(0)


def test_an_unknown_session_says_so(console, shop):
    console.page.goto(address_of(shop, "sess_gone"))
    expect(console.session).to_contain_text("There is no session 'sess_gone'.")


@pytest.mark.parametrize("role", ["staff", "read-only"])
def test_staff_see_none_of_it_and_readers_cannot_act(visitor, shop, role):
    session = start(shop, "worker", f"For {role}", prompt="!ask execute")
    token = shop.call("token_create", name=f"sessions-{role}", role=role)["token"]
    refused = []
    visitor.page.on("response", lambda r: r.status == 403 and refused.append(r.url))
    visitor.page.goto(address_of(shop, session))
    visitor.page.get_by_label("Token").fill(token)
    visitor.button("Sign in").click()
    visitor.page.locator("[data-feed=live]").wait_for()
    if role == "staff":
        expect(visitor.list).to_be_visible()
        expect(visitor.page.get_by_role("navigation").get_by_role("link")).to_have_count(2)
        expect(visitor.asking).to_have_count(0)
    else:
        expect(visitor.asking).to_contain_text("execute it")
        expect(visitor.asking.get_by_role("button")).to_have_count(0)
        expect(visitor.session.get_by_role("button")).to_have_text(["Export"])
    shop.call("agent_kill", sessionId=session)
    assert refused == []


def test_on_a_phone_the_tree_and_the_session_take_turns(console, shop):
    start(shop, "support", "Pocket " + "x" * 200, prompt="y" * 500)
    console.page.set_viewport_size({"width": 360, "height": 640})
    console.link("Sessions").click()
    assert not console.overflows()
    console.tree.get_by_role("link", name="Pocket").click()
    expect(console.button("Kill")).to_be_in_viewport(ratio=1)
    expect(console.tree).to_be_hidden()
    assert not console.overflows()
    console.link("Back to the sessions").click()
    expect(console.tree).to_be_visible()
