import asyncio
import itertools
import time

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from tests.fakes.server import serve
from tests.fakes.telegram import ANN, BOT, GROUP, FakeTelegram
from tests.transports.support import EVERYTHING, Inbox, allow, connect, listening, samples, until
from trilogue.transports import (
    Identity,
    Media,
    Outgoing,
    Plan,
    Quote,
    Refused,
    Retry,
    Sent,
    TransportError,
    Unauthorized,
)
from trilogue.transports.loose import Loose
from trilogue.transports.telegram import TelegramTransport
from trilogue.transports.telegram.updates import Bot, translate

US = Bot(str(BOT["id"]), BOT["username"])
BARE = {"message_id": 5, "from": ANN, "chat": GROUP, "date": 1000}
OUR_MESSAGE = BARE | {"message_id": 4, "from": BOT, "text": "We open at nine"}


def heard(**fields):
    return translate(Loose({"update_id": 77, "message": BARE | fields}), US, now=2000)


def entity(kind, offset, length, **fields):
    return [{"type": kind, "offset": offset, "length": length, **fields}]


@pytest.fixture
def api():
    return FakeTelegram()


@pytest.fixture
async def url(api):
    async with serve(api) as url:
        yield url


@pytest.fixture
async def connection(api, url):
    async with connect(TelegramTransport(), url, api.token) as connection:
        assert await connection.identify() == Identity(US.id, "Shop")
        yield connection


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
        ({"photo": [{"file_id": "s"}, {"file_id": "l"}]}, "image", Media("photo", "", "l")),
        ({"document": {"file_id": "f", "file_name": "a"}}, "file", Media("document", "a", "f")),
        ({"voice": {"file_id": "v"}}, "file", Media("voice", "", "v")),
        ({"sticker": {"file_id": "s", "emoji": "👍"}}, "image", Media("sticker", "👍", "s")),
        ({"location": {"latitude": 1.5}}, "unsupported", Media("location")),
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
    bot = Bot(sample["botUserId"], sample["botName"])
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


async def test_a_routed_group_that_changes_its_id_is_flagged(api, connection):
    for chat in (GROUP, GROUP | {"id": -9}):
        api.push(message=BARE | {"chat": chat, "migrate_to_chat_id": -10077})
    async with listening(connection, plan=Plan(frozenset({("group", "-9")}))) as inbox:
        [alert] = inbox.alerts
    assert (alert.conversation, alert.flag) == ("-9", "migrated")
    assert "-10077" in alert.detail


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
        (
            400,
            {"ok": False, "parameters": {"migrate_to_chat_id": -10077}},
            Refused("The group became a supergroup, whose id is -10077"),
        ),
    ],
)
async def test_unusual_answers_to_a_send(api, connection, status, body, outcome):
    api.overrides["sendMessage"].append(JSONResponse(body, status))
    assert await connection.send(Outgoing("101", "", "Hi", "key"), allow) == outcome


async def test_aiogram_accepts_the_fake(api, url):
    """Its models are generated from the Bot API's reference, and validate each answer."""
    api.say(ANN, "Hello")
    api.say(ANN, "😀 @shop_bot", chat=GROUP)
    await trio.to_thread.run_sync(asyncio.run, talk_through_aiogram(url, api.token))
    assert api.texts(ANN["id"]) == ["Good day"]
    assert api.unconfirmed == []


async def talk_through_aiogram(url, token):
    from aiogram import Bot, exceptions, types  # Slow to import, so only this test does.
    from aiogram.client.session.aiohttp import AiohttpSession
    from aiogram.client.telegram import TelegramAPIServer

    async with AiohttpSession(api=TelegramAPIServer.from_base(url)) as session:
        bot = Bot(token, session)
        assert (await bot.get_me()).username == "shop_bot"
        direct, group = await bot.get_updates(timeout=1, allowed_updates=["message"])
        assert (direct.message.chat.type, direct.message.text) == ("private", "Hello")
        assert group.message.entities[0].extract_from(group.message.text) == "@shop_bot"
        assert await bot.get_updates(offset=group.update_id + 1) == []

        quoting = types.ReplyParameters(message_id=direct.message.message_id)
        sent = await bot.send_message(ANN["id"], "Good day", reply_parameters=quoting)
        assert (sent.from_user.id, sent.text) == (BOT["id"], "Good day")
        with pytest.raises(exceptions.TelegramBadRequest):
            await bot.send_message(ANN["id"], "x" * 4097)
        with pytest.raises(exceptions.TelegramRetryAfter):
            await asyncio.wait_for(flood(bot), 30)
        with pytest.raises(exceptions.TelegramUnauthorizedError):
            await Bot("1:wrong", session).get_me()


async def flood(bot):
    while True:
        await bot.send_message(GROUP["id"], "Again")
