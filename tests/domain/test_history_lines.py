import json

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.history_lines import MAX_LINE, chunks, line_of, parse
from trilogue.domain.messages import Media, Message, Quote, Sender

AT = 1_767_323_045.0
PLAIN = {
    "externalMessageId": "h1",
    "sender": {"kind": "external", "senderId": "b1"},
    "content": {"text": "hi", "format": "text"},
    "occurredAt": "2026-01-02T03:04:05.000Z",
}
MESSAGE = Message(0, "h1", Sender("external", "b1"), "hi", AT, 0.0, "imported")


def line(**changes):
    return json.dumps(PLAIN | changes)


def read(text):
    return [message for chunk in chunks(text) for message in parse(chunk)]


def refusal(text):
    with pytest.raises(TrilogueError) as caught:
        read(text)
    assert caught.value.code == Code.JSONL_INVALID
    return caught.value.message


def test_the_plainest_line_reads_and_writes_back_unchanged():
    assert read(line()) == [MESSAGE]
    assert json.loads(line_of(MESSAGE)) == PLAIN


@pytest.mark.parametrize(
    "layout", ["\ufeff{0}\n{0}", "{0}\r\n{0}\r\n", "\n {0} \n\t\r\n\n{0}\n\n", "{0}\n\ufeff{0}\n"]
)
def test_marks_line_ends_and_blank_lines_make_no_difference(layout):
    assert read(layout.format(line())) == [MESSAGE, MESSAGE]


@pytest.mark.parametrize(
    "time",
    [
        "2026-01-02T03:04:05Z",
        "2026-01-02t03:04:05z",
        "2026-01-02 03:04:05+00:00",
        "2026-01-02T11:04:05+0800",
        "2026-01-01T22:04:05,000-05",
        "2026-01-02T03:04:05.000000000Z",
        "20260102T030405Z",
    ],
)
def test_the_usual_spellings_of_a_time_agree(time):
    assert read(line(occurredAt=time)) == [MESSAGE]


@pytest.mark.parametrize(
    ("written", "sender"),
    [
        (
            {"kind": "external", "senderId": 7, "senderDisplayName": "Ann", "userId": "u"},
            Sender("external", "7", "Ann"),
        ),
        (
            {"kind": "human-native", "accountId": "a", "providerActorId": "me"},
            Sender("human-native", "me"),
        ),
        ({"kind": "human-dsh", "outboundRequestId": "r"}, Sender("human-console")),
        ({"kind": "human-console"}, Sender("human-console")),
        ({"kind": "ai", "outboundRequestId": "r"}, Sender("ai")),
        (
            {"kind": "unknown", "reason": "unmatched-self", "observedSenderId": "x"},
            Sender("unknown", "x"),
        ),
    ],
)
def test_each_kind_of_sender_is_read(written, sender):
    assert read(line(sender=written))[0].sender == sender


def test_half_an_emoji_does_not_spoil_the_file():
    [message] = read(line(content={"text": "cut \ud83d", "format": "text"}))

    assert message.text == "cut ?"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (line()[:-1], "not JSON"),
        ("[]", "Expected object"),
        ("[" * 100_000, "nested too deeply"),
        ("{}", "externalMessageId"),
        (line(externalMessageId=""), "externalMessageId"),
        (line(sender={"kind": "robot" * 1000}), "robot"),
        (line(sender={"kind": "\ud83d"}), "surrogate"),
        (line(content={"text": 1, "format": "text"}), "content.text"),
        (line(content={"text": "", "format": "html"}), "content.format"),
        (line(occurredAt="yesterday"), "not an ISO 8601 time"),
        (line(occurredAt="2026-01-02T03:04:05"), "no time zone"),
        (line(occurredAt="2026-01-02"), "no time zone"),
        (line(occurredAt=AT), "occurredAt"),
        (line(padding="x" * MAX_LINE), "longer than"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_line_is_named_with_its_cause(bad, cause):
    message = refusal(f"{line()}\n\n{bad}\n{line()}")

    assert message.startswith("Line 3: ")
    assert cause in message
    assert len(message) < 300


def test_lines_are_counted_across_chunks():
    good = f"{line()}\r\n\r\n" * 1000

    assert len(list(chunks(good))) > 2
    assert len(read(good)) == 1000
    assert refusal(good + "oops").startswith("Line 2001: ")


TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from('\n\r\u2028\x85\ufeff"'), max_size=8)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.builds(
        Message,
        seq=st.just(0),
        id=TEXT.filter(bool),
        sender=st.builds(Sender, id=TEXT, name=TEXT),
        text=TEXT,
        occurred_at=st.integers(0, 4 * 10**15).map(lambda microseconds: microseconds / 10**6),
        received_at=st.just(0.0),
        stage=st.just("imported"),
        mentioned=st.booleans(),
        format=st.sampled_from(["text", "markdown", "image", "file", "unsupported"]),
        media=st.none() | st.builds(Media, TEXT, TEXT, TEXT),
        quote=st.none() | st.builds(Quote, TEXT, TEXT, TEXT),
    )
)
def test_any_message_survives_being_written_and_read(message):
    assert read(line_of(message)) == [message]


@pytest.mark.parametrize(("seconds", "year"), [(-(2.0**37), "0001"), (2.0**40, "9999")])
def test_a_time_beyond_the_calendar_is_written_as_its_nearest_end(seconds, year):
    written = line_of(attrs.evolve(MESSAGE, occurred_at=seconds))

    assert json.loads(written)["occurredAt"].startswith(year)
    assert len(read(written)) == 1
