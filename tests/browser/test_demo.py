"""`trilogue demo`, entered by the link that it prints."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.fakes.daemon import COMMAND, environment

pytestmark = pytest.mark.browser


@pytest.fixture
def demo_link():
    command = [*COMMAND, "demo", "--port", "0", "--no-open"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as demo:
        try:
            yield next(m[0] for line in demo.stdout if (m := re.search(r"http\S+#code=\S+", line)))
        finally:
            demo.terminate()
            demo.communicate()


def test_the_visitor_plays_a_customer(demo_link, visitor):
    visitor.visit(demo_link)
    expect(visitor.list).to_contain_text("Handoff")
    visitor.button("Play a customer").click()
    box = visitor.page.get_by_role("textbox", name="Write as the customer")
    expect(box).to_be_focused()
    box.fill("When do you open?")
    box.press("Enter")
    expect(visitor.message("When do you open?")).to_contain_text("Visitor")
    expect(visitor.messages.get_by_role("listitem").last).to_contain_text("Sent")
    visitor.button("As the operator").press("Enter")
    expect(visitor.reply_box).to_be_visible()
    expect(visitor.button("As the operator")).to_be_focused()


def test_the_visitor_sees_a_session_and_rehearses_with_no_key(demo_link, visitor):
    visitor.visit(demo_link)
    visitor.link("Sessions").click()
    visitor.tree.get_by_role("link", name="Stocktaking").click()
    expect(visitor.session).to_contain_text("I am told: There is plenty of Darjeeling.")
    visitor.link("Rehearsals").click()
    visitor.button("Start a rehearsal").click()
    visitor.dialog.get_by_label("Played by").select_option("scripted")
    visitor.submit("Start")
    expect(visitor.rehearsed).to_contain_text("One pot of oolong, coming right up.")
