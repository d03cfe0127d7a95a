"""Markdown and files, to and from Telegram."""

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from tests.fakes.telegram import ANN, GROUP
from tests.fakes.telegram_rules import MAX_DOWNLOAD, check_text
from tests.transports import telegram_support as support
from tests.transports.support import allow, listening
from trilogue.transports import File, Outgoing, Refused, Sent, TooLarge, TransportError, Unknown
from trilogue.transports.telegram.entities import render

api, url, connection = support.api, support.url, support.connection

MB = 10**6


def styles(text, entities):
    """Each entity's type and text, and its URL or language."""
    units = text.encode("utf-16-le")
    return {
        (
            e["type"],
            units[2 * e["offset"] : 2 * (e["offset"] + e["length"])].decode("utf-16-le"),
            *(e[key] for key in ("url", "language") if key in e),
        )
        for e in entities
    }


def file(kind, name="a", **fields):
    usual = {"mime": "application/pdf", "size": 4, "digest": name, "data": name.encode()}
    return File(type=kind, name=name, **usual | fields)


async def send_markdown(api, connection, text):
    api.say(ANN, "Hello")
    for part in connection.split(text, True):
        outcome = await connection.send(Outgoing("101", "", part, "key", markdown=True), allow)
        assert isinstance(outcome, Sent)
    return api.sent


async def test_markdown_arrives_as_entities(api, connection):
    source = "😀 **Hi** *a* ~~b~~ `c` [shop](https://shop.example/a_b)\n> d\n\n```py\n1 * 2\n```"
    [message] = await send_markdown(api, connection, source)
    assert message["text"].split() == ["😀", "Hi", "a", "b", "c", "shop", "d", "1", "*", "2"]
    assert styles(message["text"], message["entities"]) == {
        ("bold", "Hi"),
        ("italic", "a"),
        ("strikethrough", "b"),
        ("code", "c"),
        ("text_link", "shop", "https://shop.example/a_b"),
        ("blockquote", "d"),
        ("pre", "1 * 2", "py"),
    }
    assert "parse_mode" not in api.calls[-1][1]


async def test_text_with_no_markdown_is_sent_as_it_stands(api, connection):
    await send_markdown(api, connection, "2 * 3 < 7, says file_name.txt (1.5)!")
    assert api.calls[-1][1] == {"chat_id": 101, "text": "2 * 3 < 7, says file_name.txt (1.5)!"}


async def test_a_link_that_telegram_would_refuse_is_written_out(api, connection):
    source = "**[Here](http://localhost:3000/a)** or [mail](mailto:a@b.example), *soon*"
    [message] = await send_markdown(api, connection, source)
    assert message["text"] == "Here (http://localhost:3000/a) or mail (a@b.example), soon"
    expected = {("bold", "Here (http://localhost:3000/a)"), ("italic", "soon")}
    assert styles(message["text"], message["entities"]) == expected


async def test_no_link_is_lost_to_the_limit_on_entities(api, connection):
    source = "\n".join(f"[{n}](https://a.example/{n})" for n in range(130))
    sent = await send_markdown(api, connection, source)
    links = [entity["url"] for message in sent for entity in message["entities"]]
    assert links == [f"https://a.example/{n}" for n in range(130)]


async def test_a_long_code_block_is_code_in_every_part(api, connection):
    lines = [f"print('😀', {n})" for n in range(500)]
    sent = await send_markdown(api, connection, "\n".join(["```py", *lines, "```"]))
    assert len(sent) > 1
    assert all(styles(m["text"], m["entities"]) == {("pre", m["text"], "py")} for m in sent)
    assert [line for message in sent for line in message["text"].splitlines()] == lines


PIECES = ["*", "**", "_", "~~", "`", "```", "\n", " ", "> ", "# ", "- ", "|", "---", "😀", "a", "["]
LINKS = ["](https://a.example)", "](http://x)", "](mailto:a@b.example)", "](/tmp)"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES + LINKS), max_size=16).map("".join).filter(str.strip))
def test_no_markdown_makes_a_message_that_is_refused(source):
    text, entities = render(source)
    check_text(text, entities)
    assert all(covered for _, covered, *_ in styles(text, entities))


@pytest.mark.parametrize("kind", ["photo", "document", "video", "audio"])
async def test_a_file_goes_to_its_topic_with_a_literal_caption(api, connection, kind):
    api.say(ANN, "Hello", chat=GROUP)
    files = (file(kind, "价目.pdf", caption="*New*"),)
    reply = Outgoing(str(GROUP["id"]), "4", "", "key", "1", markdown=True, files=files)
    assert await connection.send(reply, allow) == Sent("2")
    upload = ("价目.pdf", "application/pdf", "价目.pdf".encode())
    assert api.uploads(GROUP["id"]) == [(kind, upload, "*New*")]
    assert api.sent[0]["message_thread_id"] == 4
    assert api.calls[-1][1]["reply_parameters"]["message_id"] == 1


async def test_files_leave_in_order_in_as_few_albums_as_telegram_allows(api, connection):
    api.say(ANN, "Hello")
    kinds = ["photo", "video"] * 6 + ["document"] * 2 + ["audio"]
    files = [file(kind, str(n), caption=f"No. {n}") for n, kind in enumerate(kinds)]
    albums = connection.group(files)
    assert [len(album) for album in albums] == [10, 2, 2, 1]
    outcomes = [await connection.send(Outgoing("101", "", "", "k", files=a), allow) for a in albums]
    assert outcomes == [Sent("2"), Sent("12"), Sent("14"), Sent("16")]
    arrived = [(kind, upload.data, caption) for kind, upload, caption in api.uploads(101)]
    assert arrived == [(each.type, each.data, each.caption) for each in files]


async def test_large_files_travel_apart_and_a_large_photo_as_a_document(api, connection):
    api.say(ANN, "Hello")
    assert len(connection.group([file("video", size=30 * MB)] * 2)) == 2
    _, large = connection.group([file("photo"), file("photo", size=11 * MB)])
    await connection.send(Outgoing("101", "", "", "key", files=large), allow)
    assert api.calls[-1][0] == "sendDocument"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"size": 0}, "empty"), ({"size": 51 * MB}, "50 MB"), ({"caption": "x" * 1025}, "caption")],
)
async def test_what_telegram_never_takes_is_refused_beforehand(connection, fields, cause):
    with pytest.raises(TransportError, match=cause):
        connection.group([file("photo"), file("document", **fields)])


@pytest.mark.parametrize(
    ("description", "outcome", "cause"),
    [
        ('failed to send message #2 with the error message "PHOTO_INVALID"', Unknown, "one file"),
        ("PHOTO_INVALID_DIMENSIONS", Refused, "as a document"),
        ("chat not found", Refused, "may be gone"),
    ],
)
async def test_one_failed_file_leaves_its_album_in_doubt(
    api, connection, description, outcome, cause
):
    body = {"ok": False, "description": f"Bad Request: {description}"}
    api.overrides["sendMediaGroup"].append(JSONResponse(body, 400))
    ended = await connection.send(Outgoing("101", "", "", "k", files=(file("photo"),) * 2), allow)
    assert (type(ended), cause in ended.reason) == (outcome, True)


async def test_an_album_comes_in_and_its_files_can_be_fetched(api, connection):
    api.share(ANN, "photo", b"front", media_group_id="7", caption="Broken")
    api.share(ANN, "photo", b"back", media_group_id="7")
    api.share(ANN, "document", b"bill", name="bill.pdf", mime="application/pdf")
    async with listening(connection) as inbox:
        heard = [(m.text, m.in_album, await connection.fetch(m.media, 5)) for m in inbox.messages]
    assert heard == [("Broken", True, b"front"), ("", True, b"back"), ("", False, b"bill")]


async def test_a_file_over_the_limit_is_not_fetched_whatever_size_it_claims(api, connection):
    api.share(ANN, "document", b"x" * 100)
    api.share(ANN, "document", bytes(MAX_DOWNLOAD + 1))
    async with listening(connection) as inbox:
        small, huge = (message.media for message in inbox.messages)
    with pytest.raises(TooLarge):
        await connection.fetch(small, 99)
    assert "getFile" not in dict(api.calls)
    for media, limit in [(attrs.evolve(small, size=1), 99), (huge, 2 * MAX_DOWNLOAD)]:
        with pytest.raises(TooLarge):
            await connection.fetch(media, limit)
    with pytest.raises(TransportError, match="declined"):
        await connection.fetch(attrs.evolve(small, reference="gone"), 100)
