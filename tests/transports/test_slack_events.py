"""How Slack's events read, and which pushes are believed."""

import functools
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slack_sdk.signature import SignatureVerifier

from tests.fakes.slack import ANN, BEN, BOT, BOT_ID, CHANNEL, DIRECT, TEAM, envelope
from tests.transports.support import samples
from trilogue.transports import Identity, Media, Quote, Secret
from trilogue.transports.slack import SlackTransport
from trilogue.transports.webhook import BadSignature, Hook, Malformed, Push, Receiver, usual_address

NOW, TS, ROOT = 1_800_000_000, "1800000000.000200", "1799999000.000100"
SHOP, NOBODY = Identity(BOT, "shop", handles=(BOT_ID, TEAM)), Identity("")
PHOTO = {"id": "F1", "name": "a.png", "mimetype": "image/png", "size": 9, "url_private": "signed"}
PDF = {"id": "F2", "name": "b.pdf", "mimetype": "application/pdf"}

dialect = SlackTransport.dialect


def answer(payload, identity=SHOP, source=None):
    address = functools.partial(usual_address, "slack")
    receiver = Receiver(identity=identity, source=source, address=address)
    return dialect.read(Push(body=json.dumps(payload).encode(), now=NOW), receiver)


def read(payload, identity=SHOP, source=None):
    return [row for page in answer(payload, identity, source) for row in page.messages]


def event(text="Hello", **fields):
    """The least that a message's event can hold."""
    least = {"type": "message", "channel": CHANNEL, "user": ANN, "text": text, "ts": TS}
    return {"type": "event_callback", "event": least | fields}


def verify(signed_at=NOW, secret="secret", body=b"{}", **changed):
    signature = SignatureVerifier(secret).generate_signature(timestamp=str(signed_at), body=b"{}")
    headers = {"x-slack-request-timestamp": str(signed_at), "x-slack-signature": signature}
    headers |= {name.replace("_", "-"): value for name, value in changed.items()}
    dialect.verify(Push(headers=headers, body=body, now=NOW), Hook(Secret("secret")))


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"signed_at": NOW - 301}, "stale_timestamp"),
        ({"signed_at": NOW + 301}, "stale_timestamp"),
        ({"signed_at": "nan"}, "missing_timestamp"),
        ({"signed_at": "9" * 5000}, "missing_timestamp"),
        ({"secret": "another"}, "signature_mismatch"),
        ({"body": b"{ }"}, "signature_mismatch"),
        ({"x_slack_request_timestamp": str(NOW + 1)}, "signature_mismatch"),
        ({"x_slack_signature": ""}, "missing_signature"),
    ],
)
def test_only_a_fresh_signature_over_this_body_is_believed(fault, code):
    verify(NOW - 300)
    verify(NOW + 300)
    with pytest.raises(BadSignature, match=code):
        verify(**fault)


def test_a_challenge_is_echoed():
    challenge = answer({"type": "url_verification", "challenge": 'x"y'}, NOBODY)
    assert json.loads(challenge.body) == {"challenge": 'x"y'}
    with pytest.raises(Malformed, match="missing_challenge"):
        answer({"type": "url_verification"})


@pytest.mark.parametrize("identity", [SHOP, NOBODY])
def test_a_minimal_payload_is_enough(identity):
    [row] = read(event(), identity)
    assert (row.conversation, row.sender_id, row.id, row.text) == (CHANNEL, ANN, TS, "Hello")
    assert (row.origin, row.passive, row.occurred_at) == ("person", False, float(TS))


@pytest.mark.parametrize(
    ("payload", "kind", "thread", "mentioned", "quote"),
    [
        (event(), "group", "", False, None),
        (event(f"<@{BEN}> lunch?"), "group", "", False, None),
        (event(f"&lt;@{BOT}&gt; <!channel>"), "group", "", False, None),
        (event(f"<@{BOT}> hi"), "group", TS, True, None),
        (event(f"<@{BOT}|shop> hi"), "group", TS, True, None),
        (event(f"<@{BOT}> hi", thread_ts=TS), "group", TS, True, None),
        (event(thread_ts=ROOT), "group", ROOT, False, None),
        (event(thread_ts=ROOT, subtype="thread_broadcast"), "group", ROOT, False, None),
        (event(f"<@{BOT}> hi", thread_ts=ROOT), "group", ROOT, True, Quote(ROOT)),
        (event(thread_ts=ROOT, parent_user_id=BOT), "group", ROOT, True, Quote(ROOT)),
        (event(channel="G1", channel_type="mpim"), "group", "", False, None),
        (event(f"<@{BOT}> hi", channel=DIRECT), "direct", "", True, None),
        (event(channel=DIRECT, thread_ts=ROOT), "direct", ROOT, False, Quote(ROOT)),
    ],
)
def test_where_a_message_belongs(payload, kind, thread, mentioned, quote):
    [row] = read(payload)
    assert (row.kind, row.thread, row.mentioned, row.quote) == (kind, thread, mentioned, quote)


@pytest.mark.parametrize("identity", [SHOP, NOBODY])
@pytest.mark.parametrize("thread", [{}, {"thread_ts": ROOT}])
@pytest.mark.parametrize("twin_has", [{}, {"files": [PHOTO, PDF]}])
def test_twins_make_the_same_rows_in_either_order(identity, thread, twin_has):
    message = event(f"<@{BOT}> look", subtype="file_share", files=[PHOTO, PDF], **thread)
    mention = event(f"<@{BOT}> look", type="app_mention", **thread, **twin_has)
    for order in itertools.permutations([message, mention]):
        stored = {}
        for row in read(order[0], identity) + read(order[1], identity):
            stored.setdefault((row.thread, row.id), row)
        assert [row.media and row.media.name for row in stored.values()] == [None, "a.png", "b.pdf"]
        assert {thread_ts for thread_ts, _ in stored} == {thread.get("thread_ts", TS)}
    assert read(mention, identity)[0].mentioned


def test_each_file_has_a_row_and_the_first_has_the_caption():
    first, second = read(event("Two", subtype="file_share", files=[PHOTO, PDF]))
    assert (first.id, first.text, first.format) == (TS, "Two", "image")
    assert first.media == Media("image", "a.png", "F1", "image/png", 9)
    assert (second.id, second.text, second.format) == (f"{TS}/1", "", "file")


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("a &lt; b &amp;&amp; &amp;lt; &quot;", "a < b && &lt; &quot;"),
        (f"<@{BOT}> ask <@{BEN}> or <@U9|cy>", f"@shop ask @{BEN} or @cy"),
        ("<#C1|general> <#C2> <#C3|>", "#general #C2 #C3"),
        ("<!here> <!subteam^S1|@ops>", "@here @ops"),
        ("<https://a.example/?x=1&amp;y=2>", "https://a.example/?x=1&y=2"),
        ("<http://a.example|a.example> <mailto:a@b.example|a@b.example>", "a.example a@b.example"),
        ("<https://a.example|your bank>", "your bank (https://a.example)"),
    ],
)
def test_text_is_readable(raw, shown):
    assert read(event(raw))[0].text == shown


def test_a_forwarded_message_is_a_quote():
    shared = {"is_share": True, "author_name": "Ben", "text": "1 &lt; 2"}
    [row] = read(event("", attachments=[{"text": "A link's preview"}, shared]))
    assert (row.format, row.quote) == ("text", Quote("", "Ben", "1 < 2"))


@pytest.mark.parametrize(
    "payload",
    [
        event(subtype="message_changed", message=event()["event"]),
        event(subtype="message_deleted"),
        event(f"<@{BOT}> now", type="app_mention", edited={"ts": TS}),
        event(type="reaction_added"),
        event(ts=None),
        event() | {"team_id": "T0ELSEWHERE"},
        {"type": "app_rate_limited"},
    ],
)
def test_what_is_no_new_message_for_us_gives_no_page(payload):
    assert answer(payload) == []


def test_a_shared_channel_is_heard_whichever_team_wrote():
    assert read(envelope(event()["event"]) | {"team_id": "T0PARTNER"})


def test_a_notice_is_kept_and_never_answered():
    [row] = read(event(f"<@{BOT}> has joined", subtype="channel_join"))
    assert (row.passive, row.mentioned, row.thread, row.format) == (True, False, "", "unsupported")


@pytest.mark.parametrize(
    ("fields", "origin"),
    [
        ({"user": BOT}, "echo"),
        ({"user": None, "bot_id": BOT_ID, "subtype": "bot_message"}, "echo"),
        ({"bot_id": "B0OTHER"}, "bot"),
        ({"user": "USLACKBOT"}, "bot"),
        ({"bot_id": None}, "person"),
    ],
)
def test_who_wrote_it(fields, origin):
    metadata = {"event_type": "trilogue_send", "event_payload": {"key": "1.0.5"}}
    [row] = read(event(metadata=metadata, **fields))
    assert (row.origin, row.echo_key) == (origin, "1.0.5" if origin == "echo" else "")


def test_an_account_that_only_receives_knows_itself_from_the_envelope():
    assert read(envelope(event(f"<@{BOT}>")["event"]), NOBODY)[0].mentioned
    assert read(envelope(event(user=BOT)["event"]), NOBODY)[0].origin == "echo"


@pytest.mark.parametrize(("source", "conversation"), [("C0FORCED", "C0FORCED"), ("slack", ANN)])
def test_a_forced_source_beats_the_channel(source, conversation):
    assert read(event(), source=source)[0].conversation == conversation


_JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("<@|>&.19é", max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from([*PHOTO]), inner),
    max_leaves=4,
)
_FIELDS = ["text", "user", "thread_ts", "subtype", "files", "attachments", "metadata", "bot_id"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.sampled_from(_FIELDS), _JUNK, max_size=3))
def test_an_odd_field_never_costs_the_message(fields):
    assert read(event(**fields))[0].id == TS


def test_recorded_samples():
    recordings = [sample for sample in samples("slack").values() if "botUserId" in sample]
    seen = [
        (row.text, row.sender_id, row.conversation, row.kind, row.thread, row.mentioned)
        for recording in recordings
        for payload in recording.values()
        if isinstance(payload, dict)
        for row in read(payload, Identity(recording["botUserId"], "bot"))
    ]
    in_channel = ("U00FAKEUSER1", "C00FAKECHAN1", "group")
    question = "@bot Can you see the name of this channel: #C00FAKECHAN2?"
    assert sorted(seen) == [
        (question, *in_channel, "1773327463.619929", True),
        ("@bot Hey", *in_channel, "1767224888.280449", True),
        ("@bot Hey", *in_channel, "1767376988.871629", True),
        ("@bot test", *in_channel, "1772518347.953719", True),
        ("DM me", *in_channel, "1767376988.871629", False),
        ("Hey!", "U00FAKEUSER1", "D0A5319PS02", "direct", "", False),
        ("Hi", *in_channel, "1767224888.280449", False),
        ("cool!!", "U0ADXQT6CRW", "D0ACX51K95H", "direct", "", False),
        ("hello hello", "U0ADXQT6CRW", "D0ACX51K95H", "direct", "", False),
    ]


def test_samples_of_every_shape():
    """Their values are blank, so each is given a channel and a time."""
    found = {}
    for name, sample in samples("slack").items():
        if name.endswith("Payload.json"):
            filled = sample | {"event": sample.get("event", {}) | {"channel": CHANNEL, "ts": TS}}
            found[name.rpartition("/")[2].removesuffix("Payload.json")] = [
                (row.origin, row.format, row.passive) for row in read(filled, NOBODY)
            ]
    wordless = [("person", "unsupported", False)]
    assert found == {
        **{name: [] for name in ("AppRateLimited", "AppUninstalled", "TokensRevoked")},
        **{name: [] for name in ("MessageChanged", "MessageDeleted")},
        **dict.fromkeys(("AppMention", "Message", "MessageMe", "MessageThreadBroadcast"), wordless),
        "MessageBot": [("bot", "unsupported", False)],
        "MessageChannelJoin": [("person", "unsupported", True)],
        "MessageFileShare": [("person", "file", False)],
    }
