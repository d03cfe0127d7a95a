"""WhatsApp's connection, against the fake Cloud API."""

import contextlib
import json
import time

import httpx
import pytest
import trio
from starlette.responses import JSONResponse, Response

from tests.fakes.server import serve
from tests.fakes.whatsapp import ANN, HIDDEN, NUMBER, NUMBER_ID, FakeWhatsApp, Refusal, id_of
from tests.transports.support import allow, dead_url
from trilogue import TrilogueError
from trilogue.domain.accounts import Identity
from trilogue.domain.files import File
from trilogue.domain.messages import Media
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outgoing, Refused, Retry, Sent, Unknown
from trilogue.domain.shapes import build
from trilogue.transports.protocol import TooLarge, TransportError, Unauthorized
from trilogue.transports.whatsapp import WhatsAppOptions, WhatsAppTransport

DAY = 24 * 3600


def options(**given):
    secrets = {"token": Secret(FakeWhatsApp().token), "app_secret": Secret("unused")}
    return build(WhatsAppOptions, {"phone_number_id": NUMBER_ID, **secrets, **given})


@contextlib.asynccontextmanager
async def connected(**given):
    api = FakeWhatsApp()
    api.say(ANN, "Hello")
    async with serve(api) as url:
        connection = WhatsAppTransport().connect(options(base_url=url, **given))
        async with contextlib.aclosing(connection):
            yield api, connection


def reply(text="Hi", user=ANN, ago=0, **fields):
    heard_at = None if ago is None else time.time() - ago
    return Outgoing(id_of(user), "", text, "key-1", heard_at=heard_at, **fields)


def file(kind="document", mime="application/pdf", size=4, caption=""):
    return File(
        type=kind, name="a.pdf", mime=mime, size=size, digest="", caption=caption, data=b"1234"
    )


async def forbid():
    raise AssertionError("Nothing should have been about to leave")


@pytest.mark.parametrize(
    "bad", [{"phone_number_id": "+1 555"}, {"template": "Follow up"}, {"api_version": "26"}]
)
def test_a_bad_option_is_named(bad):
    with pytest.raises(TrilogueError, match=f"Bad value for '{next(iter(bad))}'"):
        options(**bad)


async def test_the_identity_is_the_number():
    async with connected(phone_number_id=int(NUMBER_ID)) as (api, connection):
        assert await connection.identify() == Identity(NUMBER_ID, "Shop", handles=(NUMBER,))
        api.token = None
        with pytest.raises(Unauthorized, match="rejects the access token"):
            await connection.identify()


@pytest.mark.parametrize("other_id", ["404", "77"])
async def test_an_id_that_is_no_number_of_ours_fails_the_check(other_id):
    async with connected(phone_number_id=other_id) as (api, connection):
        api.media["77"] = (b"", "text/plain")
        with pytest.raises(Unauthorized, match="phone_number_id") as raised:
            await connection.identify()
        assert raised.value.state == "failed"


@pytest.mark.parametrize("user", [ANN, HIDDEN])
async def test_a_reply_carries_its_key_and_its_quote(user):
    async with connected() as (api, connection):
        api.say(user, "Hello")
        outcome = await connection.send(reply(user=user, reply_to="wamid.1"), allow)
        [sent] = api.delivered
        assert outcome == Sent(sent["id"])
        assert (sent["biz_opaque_callback_data"], sent["context"]["message_id"]) == (
            "key-1",
            "wamid.1",
        )


async def test_only_markdown_is_rewritten_in_whatsapps_marks():
    source = "# Prices\n\n**Rye** is *fresh*, ~~4~~ `3`: [list](https://example.com/p)"
    async with connected() as (api, connection):
        for markdown in (True, False):
            await connection.send(reply(source, markdown=markdown), allow)
    assert api.texts == [
        "*Prices*\n\n*Rye* is _fresh_, ~4~ `3`: list (https://example.com/p)",
        source,
    ]


@pytest.mark.parametrize("markdown", [True, False])
async def test_each_part_of_a_long_reply_fits(markdown):
    async with connected() as (api, connection):
        for part in connection.split("**面包** 🍞🍞 " * 1200, markdown):
            assert isinstance(await connection.send(reply(part, markdown=markdown), allow), Sent)
    assert "".join(api.texts).count("🍞") == 2400


@pytest.mark.parametrize("ago", [None, DAY + 1, DAY - 5])
async def test_after_the_window_and_with_no_template_nothing_is_called(ago):
    async with connected() as (api, connection):
        outcome = await connection.send(reply(ago=ago), forbid)
    assert isinstance(outcome, Refused)
    assert "24-hour window" in outcome.reason
    assert "`template`" in outcome.reason
    assert api.posts == []


async def test_the_template_carries_the_text_only_after_the_window():
    async with connected(template="follow_up") as (api, connection):
        for ago in (DAY - 600, DAY + 1):
            await connection.send(reply("**Ready**.\n\nCome\tby.", ago=ago, markdown=True), allow)
    assert api.texts == [
        "*Ready*.\n\nCome\tby.",
        "About your enquiry: *Ready*. Come by. Reply to continue.",
    ]


async def test_a_template_may_have_another_language_and_a_named_variable():
    named = {"template": "nachricht", "template_language": "de", "template_variable": "text"}
    async with connected(**named) as (api, connection):
        await connection.send(reply("Fertig.", ago=None), allow)
    assert api.texts == ["Zu Ihrer Anfrage: Fertig. Danke."]


@pytest.mark.parametrize(
    ("template", "content", "advice", "calls"),
    [
        ("follow_up", {"text": "a" * 1025}, "Send a shorter", 0),
        ("follow_up", {"text": "a" * 1000}, "Send a shorter", 1),
        ("follow_up", {"text": "", "files": (file(),)}, "once they write", 0),
        ("unheard_of", {}, "No approved template", 1),
    ],
)
async def test_what_a_template_cannot_carry_whole_is_refused(template, content, advice, calls):
    async with connected(template=template) as (api, connection):
        outcome = await connection.send(reply(ago=None, **content), allow)
    assert isinstance(outcome, Refused)
    assert advice in outcome.reason
    assert (len(api.posts), api.delivered, api.media) == (calls, [], {})


def accepted(status):
    return JSONResponse({"messages": [{"id": "wamid.1", "message_status": status}]})


async def test_each_answer_has_its_outcome_in_our_own_words():
    answers = [
        (accepted("accepted"), Sent),
        (accepted("held_for_quality_assessment"), Unknown),
        (accepted("something_new"), Unknown),
        (JSONResponse({"messages": []}), Unknown),
        (Response("<html>", 502), Unknown),
        (Response("", 408), Unknown),
        (Response("", 429), Retry),
        (Response("", 403), Refused),
        (Refusal(131030, "PRIVATE", 200).response, Refused),
        (Refusal(131030, "PRIVATE", 500).response, Unknown),
        *[(Refusal(code, "PRIVATE").response, Refused) for code in (0, 190, 200, 368, 131009)],
        *[(Refusal(code, "PRIVATE").response, Retry) for code in (80007, 130429, 131048, 131056)],
        *[(Refusal(code, "PRIVATE").response, Unknown) for code in (131000, 131016, 135000)],
    ]
    async with connected() as (api, connection):
        for answer, expected in answers:
            api.overrides["messages"].append(answer)
            outcome = await connection.send(reply(), allow)
            assert isinstance(outcome, expected), answer.body
            assert "PRIVATE" not in repr(outcome)


async def test_a_file_is_uploaded_before_its_send_is_authorized():
    async with connected() as (api, connection):

        async def authorize():
            progress.append((len(api.media), len(api.posts)))

        progress = []
        files = [file(caption="The *list*"), file("photo", "image/png")]
        for album in connection.group(files):
            assert isinstance(await connection.send(reply("", files=album), authorize), Sent)
    assert progress == [(1, 0), (2, 1)]
    assert api.files == [b"1234", b"1234"]
    document, photo = api.delivered
    assert (document["document"]["filename"], document["document"]["caption"]) == (
        "a.pdf",
        "The *list*",
    )
    assert list(photo["image"]) == ["id"]


@pytest.mark.parametrize(
    ("answer", "expected"), [(Response("", 500), Retry), (Refusal(131053).response, Refused)]
)
async def test_a_failed_upload_is_never_in_doubt(answer, expected):
    async with connected() as (api, connection):
        api.overrides["media"].append(answer)
        assert isinstance(await connection.send(reply("", files=(file(),)), forbid), expected)


@pytest.mark.parametrize(
    ("unfit", "cause"),
    [
        (file("photo", "image/gif"), "image/jpeg, image/png"),
        (file("photo", "image/png", 5 * 2**20 + 1), "5 MB"),
        (file("audio", "audio/ogg", caption="Listen"), "no caption"),
        (file(caption="🍞" * 513), "1024"),
    ],
)
def test_a_file_that_whatsapp_never_takes_is_refused_at_once(unfit, cause):
    with pytest.raises(TransportError, match=cause):
        WhatsAppTransport().connect(options()).group([file(), unfit])


async def test_a_file_is_fetched_within_its_limit_and_from_the_platform_alone():
    async with connected() as (api, connection):
        api.media["77"] = (b"12345", "image/png")
        media = Media("image", reference="77")
        assert await connection.fetch(media, 5) == b"12345"
        with pytest.raises(TooLarge):
            await connection.fetch(media, 4)
        for reference in ("78", "", f"../v26.0/{NUMBER_ID}"):
            with pytest.raises(TransportError, match="no longer has"):
                await connection.fetch(Media("image", reference=reference), 5)
        with dead_url() as api.media_host, pytest.raises(TransportError, match="own hosts"):
            await connection.fetch(media, 5)


async def test_typing_names_the_message_being_answered():
    async with connected() as (api, connection):
        await connection.show_typing(ANN["wa_id"], "", "wamid.9")
    [post] = api.posts
    assert (post["message_id"], post["typing_indicator"]) == ("wamid.9", {"type": "text"})


async def test_pywa_accepts_the_fake():
    pywa = pytest.importorskip("pywa")
    api = FakeWhatsApp()
    pushed = api.say(ANN, "Hello")

    def use(url):
        with httpx.Client(trust_env=False) as session:
            client = pywa.WhatsApp(phone_id=NUMBER_ID, token=api.token, session=session)
            session.base_url = f"{url}/v26.0"
            assert client.get_business_phone_number().verified_name == "Shop"
            message = pywa.types.Message.from_update(client, pushed)
            assert (message.text, message.from_user.wa_id) == ("Hello", ANN["wa_id"])
            message.indicate_typing()
            sent = client.send_message(ANN["wa_id"], "Hi", tracker="key-1")
            status = pywa.types.MessageStatus.from_update(client, api.take_statuses())
            assert (status.id, status.tracker) == (sent.id, "key-1")
            media = client.upload_media(b"1234", mime_type="application/pdf", filename="a.pdf")
            client.send_document(ANN["wa_id"], media.id, filename="a.pdf")
            assert client.get_media_bytes(client.get_media_url(media.id).url) == b"1234"
            with pytest.raises(pywa.errors.WhatsAppError):
                client.send_message(ANN["wa_id"], "a" * 4097)

    async with serve(api) as url:
        await trio.to_thread.run_sync(use, url)
    assert (api.texts, api.files) == (["Hi"], [b"1234"])
    body = json.dumps(pushed).encode()
    [signature] = api.sign(body).values()
    assert pywa.utils.webhook_updates_validator(api.app_secret, body, signature)
