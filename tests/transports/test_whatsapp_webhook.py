"""What WhatsApp's dialect makes of Meta's pushes."""

import copy
import json

import pytest

from tests.fakes.whatsapp import ANN, HIDDEN, NUMBER, NUMBER_ID, FakeWhatsApp, batch, change
from tests.transports.support import samples
from trilogue.domain.accounts import Identity
from trilogue.domain.messages import Media, Move, Quote, Report
from trilogue.domain.secrets import Secret
from trilogue.transports.webhook import BadSignature, Challenge, Hook, Malformed, Push, Receiver
from trilogue.transports.whatsapp import WhatsAppTransport

TRANSPORT = WhatsAppTransport()
DIALECT = TRANSPORT.dialect
RECEIVE_ONLY = Receiver(identity=Identity(""), address=TRANSPORT.address)
NOW = 1_800_000_000.0
SAMPLE_USER = "972987654321"


def read(payload):
    return DIALECT.read(Push(body=json.dumps(payload).encode(), now=NOW), RECEIVE_ONLY)


def messages(payload):
    return [message for page in read(payload) for message in page.messages]


def text(id_, body="Hello", **fields):
    return {"from": ANN["wa_id"], "id": id_, "type": "text", "text": {"body": body}} | fields


def handshake(token):
    query = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>42"}
    return Push(method="GET", query=query, now=NOW)


@pytest.mark.parametrize(
    ("verify_token", "right", "wrong"),
    [(None, "secret", "word"), (Secret("word"), "word", "secret")],
)
def test_the_handshake_takes_the_verify_token_or_else_the_secret(verify_token, right, wrong):
    hook = Hook(Secret("secret"), verify_token)
    DIALECT.verify(handshake(right), hook)
    assert DIALECT.read(handshake(right), RECEIVE_ONLY) == Challenge(b"<b>42", "text/plain")
    for token in (wrong, ""):
        with pytest.raises(BadSignature):
            DIALECT.verify(handshake(token), hook)


def test_only_a_signed_post_carries_messages():
    api, query = FakeWhatsApp(), {"hub.verify_token": "word"}
    hook, body = (
        Hook(Secret(api.app_secret), Secret("word")),
        json.dumps(api.say(ANN, "Hi")).encode(),
    )
    DIALECT.verify(Push(body=body, headers=api.sign(body), now=NOW), hook)
    for headers in ({}, api.sign(body + b" ")):
        with pytest.raises(BadSignature):
            DIALECT.verify(Push(body=body, headers=headers, query=query, now=NOW), hook)
    with pytest.raises(Malformed):
        DIALECT.read(Push(method="GET", query=query, body=body, now=NOW), RECEIVE_ONLY)


def test_a_batch_gives_every_message_and_one_page_for_each_number():
    payload = batch(change(messages=[text("a"), text("b")]), change(messages=[text("c")]))
    payload["entry"][0]["changes"] += [
        change(number_id="2", messages=[text("d")]),
        change("history", messages=[text("old")]),
    ]
    pages = [(page.addressee, [m.id for m in page.messages]) for page in read(payload)]
    assert pages == [(NUMBER_ID, ["a", "b", "c"]), ("2", ["d"])]


def test_a_minimal_payload_is_enough():
    bare = [{"from": "1", "id": "a", "text": {"body": "Hi"}}, {"from": "1", "text": {"body": "Ho"}}]
    [page] = read({"entry": [{"changes": [{"value": {"messages": bare}}]}]})
    assert page.addressee == ""
    assert [(m.conversation, m.text, m.occurred_at) for m in page.messages] == [
        ("1", "Hi", NOW),
        ("1", "Ho", NOW),
    ]
    assert all(message.id for message in page.messages)


def test_a_person_is_their_number_or_else_their_business_scoped_id():
    unnumbered = [
        text(u["user_id"], from_user_id=u["user_id"], **{"from": ""}) for u in (HIDDEN, ANN)
    ]
    found = messages(batch(change(contacts=[ANN, HIDDEN], messages=unnumbered)))
    found += messages(batch(change(contacts=[HIDDEN], messages=[text("c", **{"from": None})])))
    assert [(m.conversation, m.sender_id, m.sender_name) for m in found] == [
        ("US.2020202", "US.2020202", "bo"),
        (ANN["wa_id"], ANN["wa_id"], "Ann"),
        ("US.2020202", "US.2020202", "bo"),
    ]


def test_a_reply_from_the_business_app_is_in_the_customers_conversation():
    [echo] = messages(FakeWhatsApp().type_in_app(ANN, "I will call you"))
    assert (echo.conversation, echo.title, echo.origin) == (ANN["wa_id"], "Ann", "native")
    assert (echo.sender_id, echo.sender_name, echo.text) == (NUMBER_ID, "", "I will call you")


def test_in_a_group_only_a_reply_to_the_business_is_a_mention():
    contexts = [{}, {"from": "7", "id": "x"}, {"from": NUMBER, "id": "y"}]
    found = messages(batch(change(messages=[text("a", group_id="G", context=c) for c in contexts])))
    assert {(m.conversation, m.kind, m.sender_id) for m in found} == {("G", "group", ANN["wa_id"])}
    assert [message.mentioned for message in found] == [False, False, True]


def test_statuses_are_reports_in_our_own_words():
    failed = {"status": "failed", "errors": [{"code": 131047, "title": "Meta's own words"}]}
    statuses = [
        {"id": "a", "status": "read", "recipient_user_id": "US.1", "biz_opaque_callback_data": "k"},
        {"id": "b", "recipient_id": "1", **failed},
        {"id": "c", "recipient_id": "G", "recipient_participant_id": "1", **failed},
        {"id": "d", "recipient_id": "1", "status": "warning"},
    ]
    [page] = read(batch(change(statuses=statuses)))
    closed = (
        "The 24-hour window has closed, so only an approved template can be sent (error 131047)"
    )
    assert page.reports == [
        Report(conversation="US.1", message_id="a", key="k"),
        Report(conversation="1", message_id="b", failure=closed),
    ]


@pytest.mark.parametrize(
    ("source", "contact", "chat"),
    [
        ("whatsapp", "+1 (555) 010-0101", "15550100101"),
        ("anything", "US.2020202", "US.2020202"),
        ("15550100101", "", "15550100101"),
    ],
)
def test_the_contact_is_the_chat(source, contact, chat):
    address = TRANSPORT.address(source, contact)
    assert (address.conversation, address.sender) == (chat, None)


MEDIA_ID = "1234567890987654321"
PHOTO = ("image", "", Media("image", "", "65463453", "image/jpeg"))
STICKER = ("image", "", Media("sticker", "", MEDIA_ID, "image/webp"))
TEXTS = {
    **dict.fromkeys(("button", "quick_reply", "quick_reply_without_context", "callback"), "title"),
    "description": "title: description",
    "text": "Body Text",
    "reply": "replied text",
    "forwarded": "forwarded text",
    "forwarded_many_times": "text forwarded many times",
    "referral": "BODY",
    "current_location": "Location: 12.25089, 43.90539",
    "chosen_location": (
        "Location: Facebook HQ, 1 Hacker Way, Menlo Park, CA 94025, 37.4611978, -122.2164385"
    ),
    "contacts": (
        "Contact: Chandler Bing, +1 555-555-5555\nContact: Monica, +1 666-666-6666\n"
        "Contact: Rachel Green, +1 777-777-7777"
    ),
    "order": (
        "Order: 3 x HAMBURGER at 30 ILS\nOrder: 2 x FRENCH_FRIES at 35 ILS\n"
        "Order: 2 x SODA at 10 ILS"
    ),
}
CONTENTS = {name: ("text", body, None) for name, body in TEXTS.items()} | {
    "image": PHOTO,
    "media_with_url": PHOTO,
    "static_sticker": STICKER,
    "animated_sticker": STICKER,
    "video": ("file", "caption", Media("video", "", "765756756", "video/mp4")),
    "document": ("file", "caption", Media("document", "filename.pdf", MEDIA_ID, "application/pdf")),
    "audio": ("file", "", Media("audio", "", MEDIA_ID, "audio/ogg")),
    "voice": ("file", "", Media("voice", "", MEDIA_ID, "audio/ogg")),
    "unsupported": ("unsupported", "", Media("unsupported")),
    "unsupported_with_type": ("unsupported", "", Media("pool")),
    "interactive_message_with_err": ("unsupported", "", Media("interactive")),
}


def test_each_sample_of_a_customers_message():
    files = samples("whatsapp")
    cases = files["message.json"] | files["callback_button.json"] | files["callback_selection.json"]
    found = {name: messages(payload) for name, payload in cases.items()}
    skipped = {name for name in found if not found[name]}
    assert skipped == {"reaction", "unreaction_empty", "unreaction_no_emoji"}  # Nothing to answer.
    for name in found.keys() - skipped:
        [m] = found[name]
        assert (m.format, m.text, m.media) == CONTENTS[name], name
        assert (m.conversation, m.sender_id, m.sender_name) == (*[SAMPLE_USER] * 2, "Test Name")
        assert (m.kind, m.origin, m.passive) == ("direct", "person", False)
    assert found["text"][0].occurred_at == 1697043223
    assert (found["reply"][0].quote, found["forwarded"][0].quote) == (Quote("wamid.xyzxyz=="), None)


def test_no_sample_of_an_edit_a_deletion_or_a_notice_is_answered():
    files = samples("whatsapp")
    echoes = files["outgoing_message.json"]
    assert not read(files["deleted_message.json"]["revoke"])
    assert not read(echoes["delete"])
    kept = [files["edited_message.json"]["image"], echoes["edit"], *files["system.json"].values()]
    assert [(m.conversation, m.origin, m.text, m.passive) for p in kept for m in messages(p)] == [
        ("16505551234", "person", "Updated image caption", True),
        ("972123456789", "native", "Text was edited", True),
    ]
    moves = [page.moves for payload in files["system.json"].values() for page in read(payload)]
    assert moves == [[Move(SAMPLE_USER, "972912345678")]]


def test_each_sample_of_a_status_or_an_echo():
    files = samples("whatsapp")
    for name, payload in files["message_status.json"].items():
        [page] = read(payload)
        [report] = page.reports
        assert report.conversation == ("fowefinoewcnw" if name == "group" else SAMPLE_USER)
        assert (bool(report.failure), bool(report.key)) == (
            name == "failed",
            name == "with_tracker",
        )
    [echo] = messages(files["outgoing_message.json"]["text"])
    assert (echo.conversation, echo.origin) == ("<WHATSAPP_USER_PHONE_NUMBER>", "native")


def spoiled(value):
    """Copies of a JSON value, each with one part of the wrong shape."""
    yield from (None, 7, "\ud800", "9" * 400, [[]])
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        for part in spoiled(value[key]):
            changed = copy.copy(value)
            changed[key] = part
            yield changed


def test_a_misshapen_change_never_costs_its_neighbour():
    for cases in samples("whatsapp").values():
        for payload in cases.values():
            for odd in spoiled(payload["entry"][0]["changes"][0]):
                found = messages(batch(odd, change(messages=[text("good")])))
                assert "good" in [message.id for message in found]
