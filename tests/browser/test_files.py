"""Images and files, in both directions."""

import base64
import functools

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
MENU = {"name": "menu.pdf", "mimeType": "application/pdf", "buffer": b"%PDF\xff"}


def share(customer, kind, data, **fields):
    customer.shop.soon(functools.partial(customer.bot.share, customer.user, kind, data, **fields))


def fetches(console):
    seen = []
    console.page.on("request", lambda r: r.url.endswith("media_get") and seen.append(r.url))
    return seen


def test_an_image_is_fetched_once_it_is_in_sight(console, shop):
    ann, fetched = shop.customer("Ann"), fetches(console)
    share(ann, "photo", PNG, caption="This one")
    console.meet(ann, "A long story.\n" * 60 + "The end.")
    assert fetched == []
    console.message("This one").scroll_into_view_if_needed()
    image = console.messages.get_by_role("img")
    expect(image).to_have_js_property("naturalWidth", 1)
    image.click()
    with console.page.expect_download() as download:
        console.button("Download").click()
    assert (download.value.path().read_bytes(), len(fetched)) == (PNG, 1)


@pytest.mark.parametrize("kind", ["photo", "document"])
def test_what_only_claims_to_be_an_image_is_only_downloaded(console, shop, kind):
    ann = shop.customer("Ann")
    share(ann, kind, SVG, name="cat.svg", mime="image/svg+xml")
    console.meet(ann, "See?")
    with console.page.expect_download() as download:
        console.messages.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == SVG
    expect(console.messages.locator("img")).to_have_count(0)


def test_the_model_sees_the_image_too(console, shop):
    ann = shop.customer("Ann")
    share(ann, "photo", PNG)
    console.row(ann).click()
    expect(console.message("Images seen: 1")).to_contain_text("Sent")


def test_an_image_that_could_not_be_fetched_is_tried_again(console, shop):
    ann = shop.customer("Ann")
    console.page.route("**/api/media_get", lambda route: route.abort(), times=1)
    share(ann, "photo", PNG)
    console.meet(ann, "See?")
    console.button("Try again").click()
    expect(console.messages.get_by_role("img")).to_have_js_property("naturalWidth", 1)


def test_files_are_attached_and_sent_once_though_the_first_try_is_lost(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "The menu?")
    picker = console.chat.get_by_label("Attach")
    picker.set_input_files([MENU | {"name": f"{number}.pdf"} for number in range(11)])
    expect(console.chat.get_by_role("alert")).to_contain_text("10 files")
    picker.set_input_files([MENU, MENU | {"name": "wrong.pdf"}])
    console.button("Remove wrong.pdf").click()
    ids = []
    console.page.on(
        "request",
        lambda r: r.url.endswith("manual_send") and ids.append(r.post_data_json["request_id"]),
    )
    console.page.route("**/api/manual_send", lambda route: route.abort(), times=1)
    console.button("Send").click()
    expect(console.chat.get_by_role("alert")).to_contain_text("Try again")
    console.button("Send").click()
    expect(console.message("menu.pdf")).to_contain_text("Sent")
    expect(console.button("Remove menu.pdf")).to_have_count(0)
    [(_, upload, _)] = ann.bot.uploads(ann.user["id"])
    assert (upload.name, upload.data, ids) == ("menu.pdf", MENU["buffer"], [ids[0]] * 2)


def test_a_reply_that_has_not_left_lists_its_files(console, shop):
    ann = shop.customer("Ann")
    console.meet(ann, "The menu?")
    shop.bot.throttle("Here is the menu")
    console.chat.get_by_label("Attach").set_input_files(MENU)
    console.reply("Here is the menu")
    expect(console.message("Here is the menu")).to_contain_text("menu.pdf5 B")
    del shop.bot.troubles["Here is the menu"]
