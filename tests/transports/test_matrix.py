import contextlib

import attrs
import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse, RedirectResponse, Response

from tests.fakes.matrix import ANN, ME, ROOM, FakeMatrix, event, member, state, text
from tests.fakes.server import serve
from tests.transports.support import EVERYTHING, Inbox, allow, connect, listening, samples, until
from trilogue.domain.errors import TrilogueError
from trilogue.domain.shapes import build
from trilogue.transports import (
    File,
    Media,
    Outgoing,
    Page,
    Plan,
    Quote,
    Refused,
    Retry,
    Secret,
    Sent,
    TransportError,
)
from trilogue.transports.http import MAX_BODY
from trilogue.transports.loose import Loose
from trilogue.transports.matrix import MatrixTransport, contents, listener
from trilogue.transports.matrix.events import translate
from trilogue.transports.matrix.rooms import Room

BOB = "@bob:example.org"
NAMED = state("m.room.name", name="Neighbours")
INVITED = {"membership": "invite"}
JOINED_DIRECT = member(ME, was=INVITED | {"is_direct": True})


def room_of(*events):
    room = Room(ROOM, ME)
    room.apply(map(Loose, events))
    return room


def heard(*events):
    return translate([Loose(event) for event in events], room_of(*events), now=2000)


def related(body, **relation):
    return text(body, **{"m.relates_to": relation})


@pytest.fixture
def server():
    return FakeMatrix()


@pytest.fixture
async def connection(server):
    async with serve(server) as url, connect(MatrixTransport(), url, server.token) as connection:
        yield connection


def test_the_homeserver_must_be_named():
    with pytest.raises(TrilogueError, match="'base_url' is missing"):
        build(MatrixTransport().options, {"token": Secret("x")})


@pytest.mark.parametrize(
    ("events", "kind"),
    [
        ([JOINED_DIRECT], "direct"),
        ([JOINED_DIRECT, NAMED], "direct"),
        ([JOINED_DIRECT, member(BOB)], "group"),
        ([JOINED_DIRECT, member(BOB, "invite")], "group"),
        ([JOINED_DIRECT, member(BOB), member(BOB, "leave")], "direct"),
        ([member(ME)], "direct"),
        ([member(ME), NAMED], "group"),
        ([member(ME), state("m.room.canonical_alias", alias="#a:example.org")], "group"),
        ([member(ME), state("m.room.join_rules", join_rule="public")], "group"),
        ([member(ME), member(BOB)], "group"),
        ([member(ME), member(BOB), member(BOB, "leave")], "group"),
    ],
)
def test_the_kind_of_a_room_shared_with_ann(events, kind):
    assert room_of(member(ANN), *events).kind == kind


def test_names_and_titles():
    [message] = heard(member(ME, displayname="Shop"), member(ANN, displayname="Ann"), text("Hi"))
    assert (message.sender_id, message.sender_name, message.title) == (ANN, "Ann", "Ann")
    assert room_of(member(ANN), NAMED).title == "Neighbours"


PILL = '<a href="https://matrix.to/#/%40shop%3Aexample.org">Shop</a>'


@pytest.mark.parametrize(
    ("content", "mentioned"),
    [
        ({"m.mentions": {"user_ids": [BOB, ME]}}, True),
        ({"m.mentions": {"user_ids": [BOB]}}, False),
        ({"m.mentions": {"room": True}}, False),
        ({"m.mentions": {}, "formatted_body": PILL}, False),
        ({"formatted_body": PILL}, True),
        ({"formatted_body": PILL.replace(".org", ".org.uk")}, False),
        ({"formatted_body": f"<mx-reply>{PILL}</mx-reply>Yes"}, False),
        ({}, False),
    ],
)
def test_mentions_come_from_metadata(content, mentioned):
    assert heard(text(f"{ME} hello", **content))[0].mentioned is mentioned


def test_our_own_event_is_the_operators_unless_this_device_sent_it():
    typed = text("Hi") | {"sender": ME}
    sent = typed | {"unsigned": {"transaction_id": "key"}}
    assert [message.origin for message in heard(typed, sent)] == ["native", "person"]


def test_a_reply_loses_the_quoted_lines_of_older_clients_only():
    reply = {"m.in_reply_to": {"event_id": "$a"}}
    old, new = heard(
        related(f"> <{BOB}> Tea?\n> Now?\n\nYes", **reply), related("> 1\n\n2", **reply)
    )
    assert (old.text, old.quote, new.text) == ("Yes", Quote("$a"), "> 1\n\n2")


def test_a_thread_is_its_own_scope_and_its_fallback_is_no_quote():
    thread = {"rel_type": "m.thread", "event_id": "$root", "m.in_reply_to": {"event_id": "$a"}}
    plain, reply = heard(related("A", is_falling_back=True, **thread), related("B", **thread))
    assert (plain.thread, plain.quote, reply.quote) == ("$root", None, Quote("$a"))


def test_an_edit_is_no_new_message():
    assert heard(related("* Hello", rel_type="m.replace", event_id="$a")) == []


def test_media_is_a_placeholder_and_only_a_real_caption_is_text():
    bare, captioned, place = heard(
        text("a.png", msgtype="m.image", url="mxc://example.org/a"),
        text("Look", msgtype="m.file", filename="a.pdf", url="https://example.org/?signed"),
        text("The square", msgtype="m.location"),
    )
    assert (bare.format, bare.text) == ("image", "")
    assert bare.media == Media("m.image", "a.png", "mxc://example.org/a")
    assert (captioned.text, captioned.media) == ("Look", Media("m.file", "a.pdf"))
    assert (place.format, place.media.type, place.passive) == ("unsupported", "m.location", False)


@pytest.mark.parametrize(
    ("arrival", "answered"),
    [
        ([member(ME, "invite"), text("between"), member(ME, was=INVITED)], ["between", "after"]),
        ([member(ME)], ["after"]),
        ([member(ME, was={"membership": "join"}, displayname="New")], ["before", "after"]),
    ],
)
def test_what_predates_our_arrival_is_not_answered(arrival, answered):
    messages = heard(text("before"), *arrival, text("after"))
    assert [message.text for message in messages if not message.passive] == answered


def test_the_timeline_decides_the_order_whatever_the_clocks_say():
    stamps = [1_800_000_000_005, 1_800_000_000_005, 1_800_000_000_001]
    times = [m.occurred_at for m in heard(*(text("Hi") | {"origin_server_ts": t} for t in stamps))]
    assert times[0] < times[1] < times[2] < times[0] + 0.001


KEYS = st.sampled_from(["event_id", "rel_type", "m.in_reply_to", "user_ids", "transaction_id"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.dictionaries(st.sampled_from(["m.relates_to", "m.mentions", "formatted_body"]), JUNK),
    st.dictionaries(st.sampled_from(["unsigned", "origin_server_ts", "sender"]), JUNK),
    JUNK,
)
def test_a_misshapen_field_does_not_lose_the_message(content, envelope, odd_event):
    assert [message.text for message in heard(odd_event, text("Hi", **content) | envelope)] == [
        "Hi"
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("message_text", [("text", "person", False)]),
        ("message_emote", [("text", "person", False)]),
        ("message_notice", [("text", "bot", False)]),
        ("megolm", [("unsupported", "person", True)]),
        ("redacted", [("unsupported", "person", True)]),
        ("member", []),
        ("reaction", []),
        ("redaction", []),
        ("typing", []),
    ],
)
def test_the_sample_events(name, expected):
    messages = heard(samples("matrix")[f"events/{name}.json"])
    assert [(message.format, message.origin, message.passive) for message in messages] == expected


async def test_the_sample_responses(server, connection):
    sample = samples("matrix")
    server.overrides["account"].append(JSONResponse(sample["whoami_response.json"]))
    identity = await connection.identify()
    assert (identity.id, identity.dedup_domain) == ("@cheeky_monkey:matrix.org", "GHTYAJCE")

    limited = JSONResponse(sample["limit_exceeded_error.json"], 429)
    server.overrides["sync"] += [
        JSONResponse({"next_batch": "0"}),
        JSONResponse(sample["sync.json"]),
    ]
    server.overrides["sync"].append(limited)
    server.overrides["messages"] += [JSONResponse(sample["room_messages.json"]), JSONResponse({})]
    inbox = Inbox()
    with pytest.raises(TransportError) as caught:
        await connection.listen(EVERYTHING, inbox)
    assert caught.value.retry_after == 0.5
    assert inbox.texts == ["the world is big", "hello world", "baba"]
    assert (inbox.messages[-1].sender_name, inbox.messages[-1].kind) == ("example", "group")
    assert inbox.cursor() == sample["sync.json"]["next_batch"]


async def test_a_gap_is_filled_in_order(server, connection):
    server.overrides["messages"] += [
        JSONResponse({"chunk": [text("b")], "end": "p2"}),
        JSONResponse({"chunk": [], "end": "p3"}),
        JSONResponse({"chunk": [text("a")]}),
    ]
    async with listening(connection) as inbox:
        server.post(text("c"), limited=True, prev_batch="p1")
        await inbox.heard("c")
    assert inbox.texts == ["a", "b", "c"]


async def test_a_room_whose_state_is_too_large_is_a_group_and_is_heard(server, connection):
    too_large, name = Response(b" " * (MAX_BODY + 1)), JSONResponse({"name": "Everyone"})
    server.overrides["state"] += [too_large, name]
    async with listening(connection) as inbox:
        server.post(text("Hello"))
        await inbox.heard("Hello")
    [message] = inbox.messages
    assert (message.kind, message.title, message.size) == ("group", "Everyone", None)
    server.overrides["state"] += [too_large, name]
    found = await connection.conversation(ROOM)
    assert (found.kind, found.title) == ("group", "Everyone")


async def failing():
    return JSONResponse({}, 502)


@pytest.mark.parametrize("fault", [failing, trio.sleep_forever])
async def test_a_room_that_cannot_be_read_stalls_no_other_and_loses_nothing(
    server, connection, fault, monkeypatch
):
    async def mended():
        return JSONResponse({"chunk": [text("a")]})

    monkeypatch.setattr(listener, "PATIENCE", 0.2)
    server.history[ROOM] = fault
    async with listening(connection) as inbox:
        server.post(text("b"), limited=True, prev_batch="p1")
        server.post(text("c"))
        server.post(text("Elsewhere"), room="!other")
        await inbox.heard("Elsewhere")
        await until(lambda: inbox.cursor().startswith("3"))
    inbox.pages = [Page(cursor=inbox.cursor())]
    server.history[ROOM] = mended
    async with listening(connection, inbox):
        await inbox.heard("c")
        server.post(text("d"))
        await inbox.heard("d")
        server.post(room="!other")
        await until(lambda: inbox.cursor() == "5")
    assert list(dict.fromkeys(inbox.texts)) == ["a", "b", "c", "d"]


async def test_a_room_whose_history_keeps_failing_is_flagged_and_goes_on(
    server, connection, monkeypatch
):
    monkeypatch.setattr(listener, "FIRST_DELAY", 0.01)
    server.history[ROOM] = failing
    async with listening(connection) as inbox:
        server.post(text("b"), limited=True, prev_batch="p1")
        await inbox.heard("b")
        server.post(text("c"))
        await inbox.heard("c")
        server.overrides["messages"].append(JSONResponse({"chunk": [text("a")]}))
        await inbox.heard("a")
    assert {(alert.conversation, alert.flag) for alert in inbox.alerts} == {
        (ROOM, "history-delayed")
    }


async def test_nothing_is_heard_from_a_room_until_its_members_are_known(
    server, connection, monkeypatch
):
    monkeypatch.setattr(listener, "FIRST_DELAY", 0.01)
    server.overrides["state"] += [JSONResponse({}, 500)] * 4 + [JSONResponse([NAMED])]
    async with listening(connection) as inbox:
        server.post(text("Hello"))
        await inbox.heard("Hello")
    assert [message.kind for message in inbox.messages] == ["group"]
    assert [alert.flag for alert in inbox.alerts] == ["history-delayed"]


async def test_a_gap_that_cannot_be_filled_is_flagged_and_stalls_nothing(server, connection):
    async with listening(connection) as inbox:
        server.post(text("Hello"), limited=True, prev_batch="p1")
        await inbox.heard("Hello")
    assert [alert.flag for alert in inbox.alerts] == ["history-gap"]


async def test_an_encrypted_room_is_flagged_where_a_route_wants_it(server, connection):
    async with listening(connection, plan=Plan(frozenset({("direct", "all")}))) as inbox:
        server.post(NAMED, state("m.room.encryption"), room="!unrouted")
        server.post(state("m.room.encryption"), event("m.room.encrypted", content={"c": 1}))
        server.post(text("In the clear"))
        await inbox.heard("In the clear")
    assert {(alert.conversation, alert.flag) for alert in inbox.alerts} == {(ROOM, "encrypted")}
    assert [message.passive for message in inbox.messages] == [True, True]


async def test_only_wanted_invitations_are_accepted(server, connection):
    async with listening(connection, plan=Plan(frozenset({("group", "all")}))):
        server.invite("!direct", member(ME, "invite", by=ANN, is_direct=True))
        server.invite("!unnamed")
        server.invite("!named", NAMED)
        await until(lambda: len(server.joined) >= 2)
    assert sorted(server.joined) == ["!named", "!unnamed"]


async def test_a_join_that_must_wait_holds_up_nothing_else(server, connection):
    server.overrides["join"] += [
        JSONResponse({"retry_after_ms": 100_000}, 429),
        JSONResponse({}, 403),
        JSONResponse({"retry_after_ms": 1}, 429),
    ]
    async with listening(connection) as inbox:
        for room, answers_left in [("!much-later", 2), ("!withdrawn", 1), ("!soon", 0)]:
            server.invite(room)
            await until(lambda left=answers_left: len(server.overrides["join"]) == left)
        server.post(text("Hello"))
        await inbox.heard("Hello")
        assert await until(lambda: server.joined) == ["!soon"]


@pytest.mark.parametrize(
    ("status", "outcome"), [(200, Refused), (401, Refused), (429, Retry), (502, Retry)]
)
async def test_nothing_is_sent_to_a_room_that_may_be_encrypted(server, connection, status, outcome):
    server.overrides["encryption"].append(JSONResponse({"algorithm": "megolm"}, status))
    message = Outgoing(ROOM, "", "", "1", files=(PHOTO,))
    assert isinstance(await connection.send(message, allow), outcome)
    assert (server.sent, server.media) == ([], {})


async def test_a_reply_is_literal_and_goes_to_its_thread(server, connection):
    await connection.send(Outgoing(ROOM, "", "@room <b>", "1"), allow)
    await connection.send(Outgoing(ROOM, "$root", "Hi", "2", reply_to="$a"), allow)
    plain, threaded = server.sent
    assert plain == {"msgtype": "m.text", "body": "@room <b>", "m.mentions": {}}
    assert threaded["m.relates_to"] == {
        "rel_type": "m.thread",
        "event_id": "$root",
        "is_falling_back": False,
        "m.in_reply_to": {"event_id": "$a"},
    }


async def test_markdown_is_html_with_a_readable_body_and_notifies_nobody(server, connection):
    for key, source in enumerate([f"**Hi** @room <b> [Ann](https://matrix.to/#/{ANN})", "2 * 3"]):
        await connection.send(Outgoing(ROOM, "", source, str(key), markdown=True), allow)
    styled, unstyled = server.sent
    assert styled == {
        "msgtype": "m.text",
        "body": f"Hi @room <b> Ann (https://matrix.to/#/{ANN})",
        "format": "org.matrix.custom.html",
        "formatted_body": "<strong>Hi</strong> @room &lt;b&gt; "
        f'<a href="https://matrix.to/#/{ANN}">Ann</a>',
        "m.mentions": {},
    }
    assert unstyled == {"msgtype": "m.text", "body": "2 * 3", "m.mentions": {}}


async def test_typing_ends_with_the_reply_and_cannot_spoil_it(server, connection):
    await connection.identify()
    await connection.show_typing(ROOM, "", "$a")
    for key in "12":
        await connection.send(Outgoing(ROOM, "", "Hi", key), allow)
    assert server.typing == [True, False]

    await connection.show_typing(ROOM, "", "$a")
    server.overrides["typing"].append(JSONResponse({}, 500))
    assert isinstance(await connection.send(Outgoing(ROOM, "", "Hi", "3"), allow), Sent)


PHOTO = File(type="photo", name="a.png", mime="image/png", size=1, digest="", data=b"x")


@pytest.mark.parametrize(("status", "outcome"), [(413, Refused), (429, Retry), (502, Retry)])
async def test_a_failed_upload_sends_nothing(server, connection, status, outcome):
    server.overrides["upload"].append(JSONResponse({}, status))
    message = Outgoing(ROOM, "", "", "1", files=(PHOTO,))
    assert isinstance(await connection.send(message, pytest.fail), outcome)


def test_a_caption_must_fit_an_event():
    with pytest.raises(TransportError, match="caption"):
        contents.group([attrs.evolve(PHOTO, caption="x" * 65_000)])


@pytest.mark.parametrize("address", ["", "mxc://../a", "mxc://a/..", "mxc://a/b/c", "mxc://a/b?c"])
async def test_only_a_media_address_is_fetched(server, connection, address):
    with pytest.raises(TransportError, match="names no file"):
        await connection.fetch(Media("m.file", "a", address), 100)
    assert server.calls == []


def test_a_threads_first_message_quotes_its_root():
    thread = {"rel_type": "m.thread", "event_id": "$root", "m.in_reply_to": {"event_id": "$root"}}
    assert heard(related("A", is_falling_back=True, **thread))[0].quote == Quote("$root")


@pytest.mark.parametrize("is_named", [True, False])
async def test_a_redirect_is_followed_only_to_a_media_host_and_without_the_token(server, is_named):
    asked = []

    async def cdn(scope, receive, send):
        asked.append(dict(scope["headers"]).get(b"authorization"))
        await Response(b"Rye")(scope, receive, send)

    async with serve(server) as url, serve(cdn) as cdn_url:
        server.overrides["download"].append(RedirectResponse(f"{cdn_url}/file?sig=1"))
        given = {"token": Secret(server.token), "base_url": url}
        options = build(MatrixTransport.options, given | {"media_hosts": [cdn_url] * is_named})
        async with contextlib.aclosing(MatrixTransport().connect(options)) as connection:
            with contextlib.nullcontext() if is_named else pytest.raises(TransportError):
                assert await connection.fetch(Media("m.file", "a", "mxc://a/b"), 100) == b"Rye"
    assert asked == [None] * is_named


@pytest.mark.parametrize("hosts", ["cdn.example.org", ["org"], ["*"], ["http://cdn.example.org"]])
def test_media_hosts_are_domains_or_secure_urls(hosts):
    given = {"token": Secret("token"), "base_url": "https://example.org", "media_hosts": hosts}
    with pytest.raises(TrilogueError, match="media_hosts"):
        build(MatrixTransport.options, given)
