"""The flat dialects, and what is posted to an operator's URL."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse, Response

from tests.fakes.generic import SECRET, FakeBridge, signature
from tests.fakes.server import serve
from tests.transports.support import allow
from trilogue.domain.accounts import Identity
from trilogue.domain.errors import TrilogueError
from trilogue.domain.files import Attachment, File
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outgoing, Refused, Retry, Sent, Unknown
from trilogue.domain.shapes import build
from trilogue.transports.agentpush import AgentpushTransport
from trilogue.transports.generic import GenericOptions, GenericTransport, NativeTransport
from trilogue.transports.generic.addresses import address, source_and_contact
from trilogue.transports.protocol import TransportError
from trilogue.transports.webhook import BadSignature, Malformed, Push, Receiver

GENERIC, NATIVE, AGENTPUSH = GenericTransport(), NativeTransport(), AgentpushTransport()
HELLO = Outgoing("sms:42", "", "Hello", "key-1")


def read(transport, payload, source=None):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    receiver = Receiver(identity=Identity(""), source=source, address=transport.address)
    return transport.dialect.read(Push(body=body, now=5.0), receiver)


def message_of(transport, payload, source=None):
    [page] = read(transport, payload, source)
    [message] = page.messages
    return message


def connect(transport=GENERIC, **options):
    return transport.connect(build(transport.options, {"secret": Secret(SECRET), **options}))


@contextlib.asynccontextmanager
async def bridged(path=""):
    bridge = FakeBridge()
    async with serve(bridge) as url, contextlib.aclosing(connect(url=url + path)) as connection:
        yield bridge, connection


@pytest.mark.parametrize(
    ("transport", "payload"),
    [
        (GENERIC, {"channel": "sms", "from": "42", "text": " Hi", "provider_message_id": "7"}),
        (GENERIC, {"source": "sms", "sender": 42, "body": " Hi", "message_id": 7, "id": "other"}),
        (GENERIC, {"source": "sms", "from": {}, "contact_ref": "42", "message": " Hi", "id": "7"}),
        (NATIVE, {"source": "sms", "contact_ref": "42", "text": " Hi", "message_id": "7"}),
        (AGENTPUSH, {"channel": "sms", "from": "42", "text": " Hi", "messageId": "7"}),
    ],
)
def test_each_spelling_is_read(transport, payload):
    message = message_of(transport, payload)
    assert (message.conversation, message.sender_id) == ("sms:42", "sms:42")
    assert (message.id, message.text, message.occurred_at) == ("7", " Hi", 5.0)
    assert message_of(transport, payload, source="web").conversation == "web:42"


def test_a_message_without_an_id_is_always_new():
    payload = {"source": "sms", "from": "42", "text": "Yes", "sender_name": "Ann", "reply_to": 3}
    first, second = message_of(GENERIC, payload), message_of(GENERIC, payload)
    assert first.id != second.id
    assert (first.sender_name, first.quote.id) == ("Ann", "3")


def test_raw_events_only_stand_in_for_a_missing_text():
    events = [{"text": "One"}, 5, {"type": "seen"}, {"body": "Two"}]
    payload = {"source": "sms", "contact_ref": "42", "messages": events}
    assert message_of(NATIVE, payload).text == "One\nTwo"
    assert message_of(NATIVE, payload | {"text": "Both"}).text == "Both"


@pytest.mark.parametrize("text", [None, "", " \n", 5, {"body": "Hi"}])
def test_no_text_gives_no_page(text):
    assert not read(GENERIC, {"source": "sms", "from": "42", "text": text})


@pytest.mark.parametrize(
    ("payload", "code"),
    [
        (b"{", "invalid_json"),
        (b"[]", "invalid_json"),
        ({"from": "42", "text": "Hi"}, "missing_source"),
        ({"source": "sms", "from": " ", "text": "Hi"}, "missing_contact_ref"),
        ({"source": "sms", "from": "4" * 513, "text": "Hi"}, "contact_ref_too_long"),
    ],
)
def test_a_malformed_push_names_its_fault(payload, code):
    with pytest.raises(Malformed, match=code):
        read(GENERIC, payload)


@pytest.mark.parametrize(
    ("transport", "header"),
    [
        (GENERIC, "x-agentproto-signature"),
        (NATIVE, "x-agentproto-signature"),
        (AGENTPUSH, "x-agentpush-signature"),
    ],
)
def test_the_signature_covers_the_raw_body(transport, header):
    hook = connect(transport).traits.hook
    transport.dialect.verify(Push(body=b"{}", headers={header: signature(b"{}")}, now=0), hook)
    for headers in [{}, {header: signature(b"{ }")}, {header: signature(b"{}", "other")}]:
        with pytest.raises(BadSignature):
            transport.dialect.verify(Push(body=b"{}", headers=headers, now=0), hook)


def test_agentpush_has_its_challenge_echoed():
    assert json.loads(read(AGENTPUSH, {"challenge": 'a"b'}).body) == {"challenge": 'a"b'}
    with pytest.raises(Malformed, match="missing_challenge"):
        read(AGENTPUSH, {"challenge": 5})
    payload = {"challenge": "x", "channel": "sms", "from": "42", "text": "Hi"}
    assert message_of(AGENTPUSH, payload).text == "Hi"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(":%3A25é "), st.text(":%3A25é ", min_size=1))
def test_an_address_gives_back_its_source_and_contact(source, contact):
    assert source_and_contact(address(source, contact).conversation) == (source, contact)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"url": "http://127.0.0.1/out"}, "needs a secret"),
        ({"url": "ftp://127.0.0.1/out"}, "'url'"),
        ({"url": "http://127.0.0.1/out?key=1"}, "no query"),
        ({"max_length": 0}, "max_length"),
    ],
)
def test_bad_options_are_explained(options, problem):
    with pytest.raises(TrilogueError, match=problem):
        build(GenericOptions, options)


@pytest.mark.parametrize("transport", [GENERIC, NATIVE, AGENTPUSH])
async def test_an_account_with_nowhere_to_send_refuses(transport):
    connection = transport.connect(transport.options())
    assert connection.traits.hook is None
    assert await connection.identify() == Identity("")
    outcome = await connection.send(HELLO, allow)
    assert isinstance(outcome, Refused)
    assert "only receives" in outcome.reason or "needs an imported server" in outcome.reason


async def test_a_promise_to_deduplicate_is_tied_to_the_url():
    async def domain(path, **options):
        return (await connect(url=f"http://127.0.0.1/{path}", **options).identify()).dedup_domain

    assert await domain("a") is None
    assert await domain("a", deduplicates=True) != await domain("b", deduplicates=True)


async def test_a_reply_is_posted_readable_and_as_written():
    reply = Outgoing("a%3Ab:c:d", "", "**Yes**", "key-1", reply_to="7", markdown=True)
    async with bridged("/out/") as (bridge, connection):
        assert await connection.send(reply, allow) == Sent("out-1")
    [posted] = bridge.sent
    assert bridge.paths == ["/out/"]
    assert posted | {"timestamp": 0} == {
        "type": "trilogue.send",
        "request_id": "key-1",
        "timestamp": 0,
        "source": "a:b",
        "contact_ref": "c:d",
        "text": "Yes",
        "markdown": "**Yes**",
        "reply_to": "7",
        "attachments": [],
    }
    # It has a valid signature, and would otherwise pass for the contact's own words.
    assert not read(GENERIC, posted)
    assert not read(NATIVE, posted)


async def test_files_go_inline():
    file = File(type="photo", name="a.png", mime="image/png", size=1, digest="d", data=b"\xff")
    async with bridged() as (bridge, connection):
        await connection.send(Outgoing("sms:42", "", "", "key-1", files=(file, file)), allow)
    assert bridge.files == [b"\xff", b"\xff"]


def test_files_are_grouped_by_size():
    def group(*sizes):
        files = [
            Attachment(type="document", name="a", mime="", size=size * 2**20, digest="")
            for size in sizes
        ]
        return [len(album) for album in connect(url="http://127.0.0.1").group(files)]

    assert group(10, 10, 1, 20) == [2, 1, 1]
    with pytest.raises(TransportError, match="20 MiB"):
        group(21)


async def test_a_conversation_without_a_source_is_refused():
    async with bridged() as (bridge, connection):
        outcome = await connection.send(Outgoing("42", "", "Hello", "key-1"), allow)
    assert isinstance(outcome, Refused)
    assert not bridge.paths


async def test_answers_are_read_cautiously():
    expected = [
        (Response("", 204), Sent),
        (JSONResponse({"error": None, "id": 1}), Sent),
        (JSONResponse({"ok": False}), Refused),
        (JSONResponse({"error": "their words"}), Refused),
        (Response("", 429), Retry),
        *((Response("their words", status), Refused) for status in (308, 400, 401, 404, 413)),
        *((Response("their words", status), Unknown) for status in (302, 408, 409, 500, 503)),
    ]
    async with bridged() as (bridge, connection):
        for answer, kind in expected:
            bridge.answers.append(answer)
            outcome = await connection.send(HELLO, allow)
            assert isinstance(outcome, kind), answer.status_code
            assert outcome == Sent("key-1") if kind is Sent else "their" not in outcome.reason
