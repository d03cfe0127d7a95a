"""What only some platforms have: webhooks, a reply window, logins and lists of conversations."""

import contextlib
import json
import re
import time

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.shop import in_trio_thread
from tests.fakes import dws
from tests.fakes.server import serve
from tests.fakes.whatsapp import ANN, NUMBER_ID, FakeWhatsApp

pytestmark = pytest.mark.browser


@contextlib.contextmanager
def removing_afterwards(shop, name):
    try:
        yield
    finally:
        if name in [account["name"] for account in shop.call("account_list")["items"]]:
            record = shop.call("account_set", account=name, connected=False)
            shop.call("account_delete", account=name, revision=record["revision"])


def begin_adding(console, platform, name):
    console.link("Accounts").click()
    console.button("Add an account").click()
    console.dialog.get_by_label("Platform").select_option(platform)
    console.dialog.get_by_label("Name", exact=True).fill(name)


def test_an_endpoint_is_added_with_its_secret_shown_once_and_deleted(console, shop):
    form, card = console.dialog, console.page.get_by_role("region", name="Webhooks")
    console.link("Accounts").click()

    def add():
        console.button("Add an endpoint").click()
        form.get_by_label("Slug").fill("sms")
        form.get_by_label("Account").fill("bridge")
        console.button("Add").click()

    with removing_afterwards(shop, "bridge"):
        add()
        expect(form.get_by_label("Address")).to_have_value(f"{shop.daemon.url}/inbound/sms")
        secret = form.get_by_label("Secret").input_value()
        assert secret in (shop.daemon.data_dir / "credentials.json").read_text()
        assert len(secret) >= 32
        console.button("Close").click()
        expect(card).to_contain_text("To bridge · Generic · signed")
        add()
        expect(form.get_by_role("alert")).to_contain_text("already")
        console.button("Cancel").click()
        card.get_by_role("button", name="Delete").click()
        form.get_by_role("button", name="Delete").click()
        expect(card).not_to_contain_text("/inbound/sms")


@pytest.mark.parametrize(
    ("template", "afterwards"), [("", "nothing can be sent"), ("follow_up", "“follow_up”")]
)
def test_a_whatsapp_account_shows_its_webhook_and_its_window(console, shop, template, afterwards):
    meta, form, name = FakeWhatsApp(), console.dialog, f"wa-{template}"
    with in_trio_thread(serve(meta)) as (url, _), removing_afterwards(shop, name):
        begin_adding(console, "whatsapp", name)
        for label, value in {
            "Phone number ID": NUMBER_ID,
            "Token": meta.token,
            "App secret": meta.app_secret,
            "Template": template,
            "Base URL": url,
        }.items():
            form.get_by_label(label, exact=True).fill(value)
        console.button("Verify").click()
        console.button("Confirm").click()
        webhook = console.page.get_by_text(f"/inbound/{name}").inner_text()
        body = json.dumps(meta.say(ANN, "Hello", ago=3600)).encode()
        httpx.post(
            webhook, content=body, headers=meta.sign(body), trust_env=False
        ).raise_for_status()

        console.page.goto(f"{shop.daemon.url}/#/inbox/{name}/{ANN['wa_id']}")
        expect(console.chat).to_contain_text(re.compile(f"closes in 2[23] h.*{afterwards}"))
        console.page.clock.set_fixed_time(time.time() + 23 * 3600)
        console.reply_box.fill("Too late?")
        expect(console.chat).to_contain_text(re.compile(f"is closed.*{afterwards}"))


def test_a_dingtalk_login_its_profile_and_a_route_picked_by_title(console, shop, tmp_path):
    form = console.dialog
    with in_trio_thread(dws.installed(tmp_path)) as (fake, run), removing_afterwards(shop, "lin"):
        fake.conversations = [
            {
                "openConversationId": "cid1",
                "conversationName": "Packing",
                "conversationType": "group",
            }
        ]
        begin_adding(console, "dingtalk", "lin")
        form.get_by_label("Command").fill(fake.command)
        console.button("Log in").click()
        expect(form.get_by_role("status")).to_contain_text(dws.LOGIN_CODE)
        expect(form.get_by_role("link")).to_have_attribute("href", dws.LOGIN_URL)

        async def finish():
            fake.finish_login(0)

        run(finish)
        form.get_by_label("corp2:user2").check()
        console.button("Verify").click()
        console.button("Confirm").click()

        card = console.page.get_by_role("region", name="lin", exact=True)
        card.get_by_role("button", name="Add a route").click()
        form.get_by_label("Kind").select_option("group")
        form.get_by_label("Pick from the platform").select_option(label="Packing")
        console.button("Add").click()
        expect(card).to_contain_text("Group cid1")
