import itertools
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from tests.fakes.telegram import ANN, BOT, GROUP
from tests.transports import telegram_support as support
from tests.transports.support import EVERYTHING, Inbox, allow, listening, samples, until
from trilogue.transports import (
    Identity,
    Media,
    Move,
    Outgoing,
    Quote,
    Refused,
    Retry,
    Sent,
    TransportError,
    Unauthorized,
)
from trilogue.transports.loose import Loose
from trilogue.transports.telegram import TelegramTransport
from trilogue.transports.telegram.updates import translate
from trilogue.transports.webhook import Address

US = Identity(str(BOT["id"]), "Shop", handles=(BOT["username"],))
BARE = {"message_id": 5, "from": ANN, "chat": GROUP, "date": 1000}
OUR_MESSAGE = BARE | {"message_id": 4, "from": BOT, "text": "We open at nine"}


api, url, connection = support.api, support.url, support.connection


def heard(**fields):
    return translate(Loose({"update_id": 77, "message": BARE | fields}), US, now=2000)


def entity(kind, offset, length, **fields):
    return [{"type": kind, "offset": offset, "length": length, **fields}]


@pytest.mark.parametrize(
    ("fields", "mentioned"),
    [
        ({"text": "😀😀 @Shop_Bot hi", "entities": entity("mention", 5, 9)}, True),
        ({"text": "@shop_bot2", "entities": entity("mention", 0, 10)}, False),
        ({"text": "@shop_bot", "entities": entity("code", 0, 9)}, False),
        ({"text": "@shop_bot"}, False),
        ({"text": "/help@shop_bot", "entities": entity("bot_command", 0, 14)}, True),
        ({"text": "/help", "entities": entity("bot_command", 0, 5)}, False),
        ({"text": "Shop", "entities": entity("text_mention", 0, 4, user=BOT)}, True),
        ({"text": "Ann", "entities": entity("text_mention", 0, 3, user=ANN)}, False),
        ({"caption": "@shop_bot", "caption_entities": entity("mention", 0, 9)}, True),
        ({"text": "Thanks", "reply_to_message": OUR_MESSAGE}, True),
        ({"text": "Thanks", "reply_to_message": OUR_MESSAGE | {"from": ANN}}, False),
    ],
)
def test_mentions_come_from_metadata(fields, mentioned):
    assert heard(**fields).mentioned is mentioned


def test_a_reply_quotes_the_original_or_the_chosen_excerpt():
    assert heard(reply_to_message=OUR_MESSAGE).quote == Quote("4", "Shop", "We open at nine")
    assert heard(reply_to_message=OUR_MESSAGE, quote={"text": "nine"}).quote.text == "nine"


def test_only_a_topic_is_a_thread_and_its_creation_is_not_a_quote():
    assert heard(text="Hi", message_thread_id=4).thread == ""
    created = OUR_MESSAGE | {"forum_topic_created": {"name": "Orders"}}
    message = heard(text="Hi", message_thread_id=4, is_topic_message=True, reply_to_message=created)
    assert (message.thread, message.quote, message.mentioned) == ("4", None, False)


@pytest.mark.parametrize(
    ("fields", "shape", "media"),
    [
        (
            {"photo": [{"file_id": "s"}, {"file_id": "l", "file_size": 9}]},
            "image",
            Media("photo", "", "l", "image/jpeg", 9),
        ),
        (
            {"document": {"file_id": "f", "mime_type": "image/png"}},
            "image",
            Media("document", "", "f", "image/png"),
        ),
        (
            {"sticker": {"file_id": "s", "is_animated": True, "thumbnail": {"file_id": "t"}}},
            "image",
            Media("sticker", "", "t"),
        ),
        ({"document": {"file_id": "f", "file_name": "a"}}, "file", Media("document", "a", "f")),
        ({"voice": {"file_id": "v"}}, "file", Media("voice", "", "v")),
        ({"sticker": {"file_id": "s", "emoji": "👍"}}, "image", Media("sticker", "👍", "s")),
        ({"location": {"latitude": 1.5}}, "unsupported", Media("location")),
        (
            {"location": {"latitude": 1.5, "longitude": 0}},
            "unsupported",
            Media("location", "1.5, 0"),
        ),
        (
            {"contact": {"first_name": "Ann", "phone_number": "+100"}},
            "unsupported",
            Media("contact", "Ann +100"),
        ),
    ],
)
def test_other_content_is_a_placeholder_with_its_caption(fields, shape, media):
    message = heard(caption="Look", **fields)
    assert (message.format, message.media, message.text) == (shape, media, "Look")
    assert not heard(**fields).passive


@pytest.mark.parametrize("kind", ["new_chat_members", "pinned_message", "not_invented_yet"])
def test_a_service_message_is_stored_and_never_answered(kind):
    message = heard(**{kind: {"text": "Hi"}})
    assert (message.format, message.media.type, message.passive) == ("unsupported", kind, True)


def test_senders():
    dummy = {"from": {"id": 1087968824, "is_bot": True, "first_name": "Group"}}
    admin = heard(text="Hi", sender_chat=GROUP, **dummy)
    assert (admin.sender_id, admin.sender_name) == (str(GROUP["id"]), "Neighbours")
    assert admin.origin == "person"
    assert heard(text="Hi", **dummy).origin == "bot"
    assert heard(text="News", sender_chat={"id": -5}, is_automatic_forward=True).origin == "bot"


def test_a_channel_post_is_history_only():
    post = {"message_id": 1, "chat": {"id": -5, "type": "channel"}, "text": "News"}
    message = translate(Loose({"update_id": 1, "channel_post": post}), US, now=2000)
    assert (message.sender_id, message.passive, message.occurred_at) == ("-5", True, 2000)


def test_messages_with_the_id_zero_stay_distinct():
    assert heard(text="Hi", message_id=0).id == "update-77"


@pytest.mark.parametrize("marker", ["business_connection_id", "guest_query_id"])
def test_a_separate_chat_that_reuses_an_id_is_left_out(marker):
    assert heard(text="Hi", **{marker: "1"}) is None


KEYS = st.sampled_from(["id", "type", "offset", "length", "user", "from", "text", "message_id"])
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["mention", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
OPTIONAL = (
    "from date entities reply_to_message quote sender_chat message_thread_id message_id photo"
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(st.sampled_from(OPTIONAL.split()), JUNK))
def test_a_misshapen_field_does_not_lose_the_message(fields):
    assert heard(text="Hi", **fields).text == "Hi"


def test_the_recorded_samples():
    [sample] = samples("telegram").values()
    bot = Identity(sample["botUserId"], handles=(sample["botName"],))
    first, second = (translate(Loose(sample[name]), bot, 0) for name in ("mention", "followUp"))
    assert (first.conversation, first.kind, first.id) == ("7527593", "direct", "133")
    assert (first.sender_name, first.occurred_at, first.mentioned) == (
        "Test User",
        1767224888,
        True,
    )
    assert (second.text, second.mentioned) == ("how are you", False)


async def test_odd_updates_and_edits_are_passed_over_and_confirmed(api, connection):
    api.push(edited_message=BARE | {"text": "Edited", "edit_date": 1001})
    api.push(not_invented_yet={})
    api.push(message="nonsense")
    api.say(ANN, "Hello")
    api.push(message={"chat": None})
    async with listening(connection) as inbox:
        await until(lambda: not api.unconfirmed)
    assert inbox.texts == ["Hello"]


async def test_a_backlog_of_several_pages_arrives_in_order(api, connection):
    texts = [api.say(ANN, f"Line {n}")["text"] for n in range(250)]
    async with listening(connection) as inbox:
        await inbox.heard(texts[-1])
    assert inbox.texts == texts


async def test_after_a_quiet_week_a_lower_update_id_is_heard(api, connection, monkeypatch):
    api.update_ids = itertools.count(9000)
    api.say(ANN, "Before")
    async with listening(connection) as inbox:
        await until(lambda: not api.unconfirmed)
    next_week = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: next_week)
    api.update_ids = itertools.count(12)
    api.say(ANN, "After")
    async with listening(connection, inbox):
        await until(lambda: not api.unconfirmed)
    assert inbox.texts == ["Before", "After"]


async def test_a_webhook_is_named_as_the_cause_and_left_alone(api, connection):
    api.webhook = "https://example.org/hook"
    with pytest.raises(TransportError, match="has a webhook") as caught:
        await connection.listen(EVERYTHING, Inbox())
    assert not isinstance(caught.value, Unauthorized)
    assert [method for method, _ in api.calls] == ["getMe", "getUpdates"]


async def test_a_second_poller_is_named_as_the_cause(connection):
    with pytest.RaisesGroup(pytest.RaisesExc(TransportError, match="another program is polling")):
        async with listening(connection):
            await connection.listen(EVERYTHING, Inbox())


async def test_a_group_that_becomes_a_supergroup_moves_once(api, connection):
    api.upgrade(GROUP | {"id": -9, "type": "group"}, -10077)
    async with listening(connection) as inbox:
        assert inbox.pages[0].moves == [Move("-9", "-10077")]
    assert [message.passive for message in inbox.messages] == [True, True]
    refusal = await connection.send(Outgoing("-9", "", "Hi", "key"), allow)
    assert refusal == Refused("The group became a supergroup, whose id is -10077")


@pytest.mark.parametrize(
    ("source", "contact", "expected"),
    [
        ("telegram", "101", Address("101")),
        ("my-bot", "-9", Address("-9")),
        ("", "@news", Address("@news")),
        ("101", "", Address("101")),
        ("101", "ann", Address("101")),
        ("101", "101", Address("101")),
        ("-9", "-9", Address("-9")),
        ("-9", "101", Address("-9", "101")),
        ("2024", "101", Address("101")),
    ],
)
def test_the_chat_id_may_come_as_source_or_as_contact(source, contact, expected):
    assert TelegramTransport().address(source, contact) == expected


async def test_a_chat_has_a_title_if_the_bot_is_in_it(api, connection):
    api.say(ANN, "Hello", chat=GROUP)
    found = await connection.conversation(str(GROUP["id"]))
    assert (found.kind, found.title) == ("group", "Neighbours")
    assert await connection.conversation("-1") is None


async def test_typing_shows_in_its_topic(api, connection):
    api.say(ANN, "Hello", chat=GROUP)
    await connection.show_typing(str(GROUP["id"]), "4", "1")
    arguments = {"chat_id": GROUP["id"], "message_thread_id": 4, "action": "typing"}
    assert api.calls[-1] == ("sendChatAction", arguments)


async def test_a_reply_is_literal_and_goes_to_its_topic(api, connection):
    api.say(ANN, "Hello", chat=GROUP)
    reply = Outgoing(str(GROUP["id"]), "4", "*a* <b>_[", "key", reply_to="1")
    assert await connection.send(reply, allow) == Sent("2")
    assert api.calls[-1][1] == {
        "chat_id": GROUP["id"],
        "text": "*a* <b>_[",
        "message_thread_id": 4,
        "reply_parameters": {"message_id": 1, "allow_sending_without_reply": True},
    }


async def test_long_text_is_cut_into_parts_that_are_accepted(api, connection):
    api.say(ANN, "Hello")
    text = "😀" * 3000 + "x" * 5000
    assert isinstance(await connection.send(Outgoing("101", "", text, "key"), allow), Refused)
    for part in connection.split(text, False):
        assert len(part.encode("utf-16-le")) <= 2 * 4096
        await connection.send(Outgoing("101", "", part, "key"), allow)
    assert "".join(api.texts(101)) == text


async def test_a_flood_is_told_to_wait_and_a_block_is_final(api, connection):
    api.say(ANN, "Hello")
    reply = Outgoing("101", "", "Hi", "key")
    while isinstance(outcome := await connection.send(reply, allow), Sent):
        pass
    assert isinstance(outcome, Retry)
    assert 1 <= outcome.delay <= 5
    api.blocked.add(101)
    assert "blocked" in (await connection.send(reply, allow)).reason


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        (200, {"ok": True, "result": {"message_id": 0}}, Sent("deferred-key")),
        (200, {"ok": False, "error_code": 401}, Refused("Telegram rejects the bot token")),
    ],
)
async def test_unusual_answers_to_a_send(api, connection, status, body, outcome):
    api.overrides["sendMessage"].append(JSONResponse(body, status))
    assert await connection.send(Outgoing("101", "", "Hi", "key"), allow) == outcome
