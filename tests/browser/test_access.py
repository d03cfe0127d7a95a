"""Signing in, roles, and life under a host's prefix."""

import contextlib

import pytest
from playwright.sync_api import Error, expect
from starlette.applications import Starlette
from starlette.routing import Mount

import trilogue
from tests.browser.console import Console
from tests.browser.shop import in_trio_thread
from tests.fakes.server import serve
from trilogue.api.http import asgi_app

pytestmark = pytest.mark.browser


def sign_in(console, token):
    console.page.get_by_label("Token").fill(token)
    console.button("Sign in").click()


def test_the_link_signs_in_and_leaves_the_address_bar(console):
    assert "code" not in console.page.url
    console.button("Sign out").click()
    expect(console.dialog).to_contain_text("signed in as admin")
    console.submit("Sign out")
    expect(console.page.get_by_role("heading")).to_have_text("Sign in to Trilogue")


def test_signing_out_reaches_other_tabs_and_drops_only_the_consoles_drafts(console, shop):
    console.meet(shop.customer("Ann"), "hello")
    console.reply_box.fill("Half a thought")
    console.page.evaluate("sessionStorage.setItem('cart', 'of the host')")
    other = Console(console.page.context.new_page())
    other.visit(f"{shop.daemon.url}/#/sessions")
    console.button("Sign out").click()
    console.submit("Sign out")
    expect(console.page.get_by_label("Token")).to_be_visible()
    assert console.page.evaluate("Object.keys(sessionStorage)") == ["cart"]
    expect(other.page.get_by_role("alert")).to_have_text("You have been signed out.")

    sign_in(console, shop.call("token_create", name="relief", role="staff")["token"])
    expect(other.page.get_by_role("navigation").get_by_role("link")).to_have_count(2)


def test_a_bad_link_and_a_wrong_token_are_explained(visitor, shop):
    visitor.page.goto(f"{shop.daemon.url}/#code=nonsense")
    expect(visitor.page.get_by_role("alert")).to_be_visible()
    sign_in(visitor, "wrong")
    expect(visitor.page.get_by_role("alert")).to_contain_text("That token is wrong")


def test_staff_get_conversations_only_until_their_token_is_revoked(visitor, shop):
    ann = shop.customer("Ann")
    ann.say("hello")
    visitor.page.goto(ann.link)
    sign_in(visitor, shop.call("token_create", name="desk", role="staff", account="shop")["token"])
    expect(visitor.message("About: hello")).to_contain_text("Sent")
    visitor.button("Pause").click()
    expect(visitor.chat).to_contain_text("Paused by desk")
    pages = visitor.page.get_by_role("navigation").get_by_role("link")
    expect(pages).to_contain_text(["Inbox", "Activity"])
    expect(pages).to_have_count(2)

    shop.call("token_revoke", name="desk")
    expect(visitor.page.get_by_role("alert")).to_have_text("You have been signed out.")


def test_a_reader_gets_no_controls(visitor, shop):
    ann = shop.customer("Ann")
    ann.say("I want a person")
    visitor.page.goto(ann.link)
    sign_in(visitor, shop.call("token_create", name="auditor", role="read-only")["token"])
    expect(visitor.chat).to_contain_text("They asked for a person.")
    expect(visitor.chat.get_by_role("button")).to_have_count(0)
    expect(visitor.page.get_by_role("textbox")).to_have_count(0)
    visitor.link("Accounts").click()
    expect(visitor.page.get_by_role("main")).to_contain_text("All direct chats")
    expect(visitor.page.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_the_files_are_public_revalidated_and_cannot_parse_markup(visitor, shop):
    get, url = visitor.page.request.get, shop.daemon.url
    etag = get(f"{url}/console/main.js").headers["etag"]
    assert get(f"{url}/console/main.js", headers={"If-None-Match": etag}).status == 304
    assert get(f"{url}/console/..%2F__init__.py").status == 404
    visitor.page.goto(url)
    with pytest.raises(Error, match="TrustedHTML"):
        visitor.page.evaluate("document.body.innerHTML = '<b>markup</b>'")


@contextlib.asynccontextmanager
async def host(folder):
    async def authenticate(request):
        return "clerk" if request.cookies.get("session") == "good" else None

    async with trilogue.open_runtime(folder) as runtime:
        app = Starlette(routes=[Mount("/desk/chat", asgi_app(runtime, authenticate=authenticate))])
        async with serve(app) as url:
            yield url


def test_under_a_prefix_the_hosts_cookie_is_enough(visitor, tmp_path):
    with in_trio_thread(host(tmp_path / "data")) as (url, _):
        visitor.page.context.add_cookies([{"name": "session", "value": "good", "url": url}])
        visitor.visit(f"{url}/desk/chat/")
        expect(visitor.list).to_contain_text("No accounts yet")
        expect(visitor.button("Sign out")).to_have_count(0)
        visitor.page.goto("about:blank")
