"""Wangwang's connection, against the fake gateway."""

import contextlib

import pytest
from starlette.responses import JSONResponse, Response

from tests.fakes.server import serve
from tests.fakes.wangwang import ECHO, MERCHANT, STAFF, FakeWangwang, ok
from tests.transports.support import EVERYTHING, Inbox, allow, listening
from trilogue import TrilogueError
from trilogue.domain.accounts import Identity
from trilogue.domain.messages import Page
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outgoing, Refused, Retry, Sent, Unknown
from trilogue.domain.shapes import build
from trilogue.transports.protocol import TransportError, Unauthorized
from trilogue.transports.wangwang import WangwangOptions, WangwangTransport
from trilogue.transports.wangwang.signing import canonical_query, signature


def options(url):
    secret = Secret(FakeWangwang().secret)
    return build(WangwangOptions, FakeWangwang.options(url) | {"access_key_secret": secret})


@contextlib.asynccontextmanager
async def connected():
    api = FakeWangwang()
    async with (
        serve(api) as url,
        contextlib.aclosing(WangwangTransport().connect(options(url))) as c,
    ):
        yield api, c


def reply(text="Hi", **fields):
    return Outgoing("c1", "", text, "key-1", **{"recipient": "b1"} | fields)


def test_the_signature_matches_the_known_vector():
    query = canonical_query(
        {"waitSeconds": 15, "sinceId": 0, "merchantId": "shop 7", "limit": 50, "absent": None}
    )
    assert query == "limit=50&merchantId=shop+7&sinceId=0&waitSeconds=15"
    signed = signature(
        Secret("demo-secret"), "GET", "/openapi/wangwang/events", query, "1700000000000"
    )
    assert signed == "lBAxClmZao59AYAIsrFF/bhkFOIIrpY3nuG7cUB56lc="
    assert canonical_query({"a": "~*&店"}) == "a=%7E*%26%E5%BA%97"


def test_plain_http_passes_on_loopback_alone():
    assert options("https://gateway.example").base_url == "https://gateway.example/gateway"
    with pytest.raises(TrilogueError, match=r"base_url.*https://"):
        options("http://gateway.example")


async def test_only_an_event_of_the_merchant_proves_the_identity():
    async with connected() as (api, connection):
        unproven = Identity(MERCHANT, MERCHANT, proven=False)
        assert await connection.identify() == unproven
        api.push("not an event")
        assert await connection.identify() == unproven
        api.say("Hello", merchantId="another")
        with pytest.raises(Unauthorized, match="WANGWANG_MERCHANT_MISMATCH") as raised:
            await connection.identify()
        assert raised.value.state == "failed"
        api.say("Hello")
        assert await connection.identify() == Identity(MERCHANT, MERCHANT)


@pytest.mark.parametrize(
    ("change", "code", "state"),
    [
        ({"lapsed": "TOKEN_EXPIRED"}, "WANGWANG_PROVIDER_TOKEN_EXPIRED", "required"),
        ({"lapsed": "CREDENTIAL_REVOKED"}, "WANGWANG_PROVIDER_CREDENTIAL_REVOKED", "required"),
        ({"secret": "another"}, "WANGWANG_HTTP_401", "failed"),
    ],
)
async def test_a_lapsed_key_is_told_from_a_bare_refusal(change, code, state):
    async with connected() as (api, connection):
        vars(api).update(change)
        with pytest.raises(Unauthorized, match=code) as raised:
            await connection.identify()
    assert raised.value.state == state


async def test_one_cursor_spans_all_conversations_and_is_resumed():
    async with connected() as (api, connection):
        for n in range(150):
            api.say(str(n), f"c{n % 7}", f"b{n % 7}")
        async with listening(connection) as inbox:
            await inbox.heard("149")
        api.say("150", "c3", "b3")
        async with listening(connection, inbox):
            await inbox.heard("150")
    expected = [(str(n), f"c{n % 7}", f"b{n % 7}") for n in range(151)]
    assert [(m.text, m.conversation, m.sender_id) for m in inbox.messages] == expected
    assert inbox.cursor() == "151"


async def test_only_a_buyers_message_has_the_buyer_as_its_sender():
    async with connected() as (api, connection):
        for kind in (1, STAFF, ECHO, 9):
            api.say("Hi", senderType=kind, customerNick="Lin", msgTime=1700000000500)
        api.say("Hi", customerId=None, customerNick="Lin", msgTime=1700000000500)
        async with listening(connection) as inbox:
            assert [(m.origin, m.sender_id, m.sender_name) for m in inbox.messages] == [
                ("person", "b1", "Lin"),
                ("native", MERCHANT, ""),
                ("echo", MERCHANT, ""),
                *[("unknown", "", "")] * 2,
            ]
    assert {(m.title, m.occurred_at) for m in inbox.messages} == {("Lin", 1700000000.5)}


async def test_no_odd_event_stalls_the_feed():
    async with connected() as (api, connection):
        api.say(None, msgType=7, content="https://files.example/a?signature=1")
        api.say(None, msgType=2, content="**Hi**")
        api.say("No id", messageId=None, msgTime="yesterday")
        api.say("Nowhere", conversationId=[])
        api.say("Not ours", merchantId="another")
        api.push(None)
        api.say("Last")
        async with listening(connection) as inbox:
            assert [(m.id, m.format, m.text) for m in inbox.messages] == [
                ("m1", "unsupported", ""),
                ("m2", "markdown", "**Hi**"),
                ("event-e3", "text", "No id"),
                ("m6", "text", "Last"),
            ]
    assert (inbox.messages[0].media.type, inbox.cursor()) == ("msgType 7", "7")


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (ok(events=[], nextSinceId=4), "CURSOR_REGRESSION"),
        (ok(events=[{"merchantId": "another"}], nextSinceId=900), "MERCHANT_MISMATCH"),
        (ok(events=[]), "PAGE_INVALID"),
        (ok(events={}, nextSinceId=6), "PAGE_INVALID"),
        (Response("<html>"), "RESPONSE_INVALID"),
        (Response("", 503), "HTTP_503"),
        (JSONResponse({"code": 17}), "PROVIDER_17"),
    ],
)
async def test_a_page_that_cannot_be_trusted_is_a_passing_fault_and_moves_nothing(answer, code):
    inbox = Inbox()
    await inbox.store(Page(cursor="5"))
    async with connected() as (api, connection):
        api.overrides["events"].append(answer)
        with pytest.raises(TransportError, match=f"^WANGWANG_{code}") as raised:
            await connection.listen(EVERYTHING, inbox)
    assert not isinstance(raised.value, Unauthorized)
    assert len(inbox.pages) == 1


async def test_a_reply_goes_to_the_buyer_as_readable_text():
    source = "**Rye**: [list](https://example.com/p)"
    async with connected() as (api, connection):
        api.say("Hello")
        assert await connection.send(reply(source, markdown=True), allow) == Sent("m2")
        await connection.send(reply(source), allow)
    assert api.texts("b1") == ["Rye: list (https://example.com/p)", source]
    assert api.sent[0]["requestId"] == "key-1"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"recipient": None}, "DIRECT_RECIPIENT_UNAVAILABLE"),
        ({"kind": "group"}, "CONVERSATION_UNSUPPORTED"),
    ],
)
async def test_a_send_to_nobody_makes_no_call(fields, code):
    async with connected() as (api, connection):
        outcome = await connection.send(reply(**fields), allow)
    assert (type(outcome), outcome.reason.partition(":")[0]) == (Refused, f"WANGWANG_{code}")
    assert api.calls == []


async def test_each_answer_has_its_outcome_and_its_code():
    data = {"data": {"messageId": "m9"}}
    answers = [
        *[
            (JSONResponse(m | data), Sent, "m9")
            for m in ({"code": "0"}, {"success": True}, {"status": "success"})
        ],
        *[
            (Response("", status), Unknown, f"HTTP_{status}")
            for status in (302, 303, 408, 429, 500)
        ],
        *[(Response("", status), Refused, f"HTTP_{status}") for status in (301, 400, 401, 404)],
        *[(a, Unknown, "RESPONSE_INVALID") for a in (Response("<html>"), JSONResponse({}), ok())],
        (Response("", 429, {"retry-after": "7"}), Retry, "delay=7"),
        (ok(messageId="m9", status="reviewing"), Unknown, "handle='m9'"),
        (ok(messageId="m9", status="FAILED"), Refused, "PROVIDER_REJECTED"),
        (
            JSONResponse({"code": "BLOCKED", "message": "private"} | data),
            Refused,
            "PROVIDER_BLOCKED",
        ),
        (JSONResponse({"code": "private words"}), Refused, "PROVIDER_REJECTED"),
        (JSONResponse({"code": False, "success": False}), Refused, "PROVIDER_REJECTED"),
    ]
    async with connected() as (api, connection):
        for answer, expected, detail in answers:
            api.overrides["messages"].append(answer)
            outcome = await connection.send(reply(), allow)
            assert isinstance(outcome, expected), answer.body
            assert detail in repr(outcome)
            assert "private" not in repr(outcome)


async def test_a_lookup_settles_only_what_the_gateway_is_sure_of():
    async with connected() as (api, connection):
        api.say("Hello")
        assert await connection.look_up(reply()) is None
        sent = await connection.send(reply(), allow)
        assert await connection.look_up(reply(handle="m2")) == sent
        assert api.calls[-1][1] == {"merchantId": MERCHANT, "requestId": "key-1", "messageId": "m2"}
        for unsure in (ok(state="sent"), ok(state="failed"), Response("", 404), Response("", 401)):
            api.overrides["messages/status"].append(unsure)
            assert await connection.look_up(reply()) is None
        api.overrides["messages/status"].append(ok(state="failed", code="BLOCKED"))
        assert (await connection.look_up(reply())).reason.startswith("WANGWANG_PROVIDER_BLOCKED")
    assert len(api.sent) == 1


async def test_conversations_are_discovered_from_the_feed():
    async with connected() as (api, connection):
        api.say("Hello", customerNick="Lin")
        for _ in range(1999):
            api.say("More")
        api.say("Hello", "c2", "b2")
        first = await connection.conversations(None)
        second = await connection.conversations(first.next)
        with pytest.raises(TransportError, match="WANGWANG_CURSOR_INVALID"):
            await connection.conversations("-1")
    assert [(c.conversation, c.kind, c.title) for c in first.items] == [("c1", "direct", "Lin")]
    assert ([c.conversation for c in second.items], second.next) == (["c2"], None)
