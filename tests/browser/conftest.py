import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.console import Console
from tests.browser.shop import Shop, in_trio_thread
from trilogue.api.signin import sign_in_link

PATIENCE_MS = 20_000  # Only a test that fails ever waits this long.
NO_CALLS_HOME = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="session")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.fail("Put `chromium` on the PATH, or its path in CHROMIUM.", pytrace=False)
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=NO_CALLS_HOME)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    with in_trio_thread(Shop(tmp_path_factory.mktemp("shop")).open()) as (shop, shop.run):
        yield shop


@pytest.fixture
def visitor(browser):
    """A console that is not signed in. A script error or a policy violation fails the test."""
    faults = []

    def note(message):
        if message.type == "error" and "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 720}, locale="en-GB") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("console", note)
        yield Console(page)
    assert not faults


@pytest.fixture
def console(visitor, shop):
    visitor.visit(sign_in_link(shop.daemon.url, shop.daemon.token))
    return visitor


@pytest.fixture
def kiosk(shop):
    """A second account, which the config file does not own. Gives its route."""
    secrets, options = {"token": shop.spare_bot.token}, {"base_url": shop.spare_url}
    new = {"name": "kiosk", "platform": "telegram", "secrets": secrets, "options": options}
    shop.call("account_confirm", setup_id=shop.call("account_preview", **new)["setup_id"])
    yield shop.call("route_create", account="kiosk", kind="direct", preset="support")
    record = shop.call("account_set", account="kiosk", connected=False)
    shop.call("account_delete", account="kiosk", revision=record["revision"])
