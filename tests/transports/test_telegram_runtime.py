"""The real runtime on a Telegram account, against the fake Bot API."""

import contextlib

import pytest

import trilogue
from tests.fakes.telegram import ANN, GROUP, FakeTelegram
from tests.transports import telegram_support as support
from tests.transports.support import until
from trilogue.domain.settings import World

api, url = support.api, support.url

PNG = b"\x89PNG\r\n\x1a\n"
HOOKED = {"webhook_url": "https://bots.example/inbound/shop", "webhook_secret_env": "HOOK"}
WITH_ANN = {"account": "shop", "conversation": "101"}
SMALL_GROUP = GROUP | {"id": -9, "type": "group"}


async def parrot(turn):
    heard = [m.text or m.format for m in turn.messages if m.sender.kind == "external"]
    return f"**re:** {'+'.join(heard)}" if heard else None


@pytest.fixture
def shop(tmp_path, api, url):
    @contextlib.asynccontextmanager
    async def run(agent=parrot, group="all", **options):
        account = trilogue.Account("telegram", token_env="TOKEN", base_url=url, **options)
        usual = {"account": "shop", "preset": "support"}
        async with trilogue.open_runtime(
            tmp_path / "data",
            accounts={"shop": account},
            routes=[
                trilogue.Route(kind="direct", **usual),
                trilogue.Route(kind="group", target=group, mention=True, **usual),
            ],
            presets={"support": trilogue.Preset(agent=agent)},
            world=World(environ={"TOKEN": api.token, "HOOK": "hook-secret"}),
        ) as runtime:
            await until(lambda: listener_is(runtime, "running"))
            yield runtime

    return run


async def listener_is(runtime, state):
    return (await runtime.account_list()).items[0].listener.state == state


async def has_sent(runtime, count):
    replies = (await runtime.outbox_list(**WITH_ANN)).items
    return [reply.state for reply in replies] == ["sent"] * count


async def test_from_polling_to_a_webhook_and_back_each_message_is_answered_once(api, shop):
    async with shop() as runtime:
        polled = api.say(ANN, "one")
        await until(lambda: has_sent(runtime, 1))
    api.unconfirmed.clear()
    api.push(message=polled)  # As if its confirmation had not got through.
    api.say(ANN, "two")
    async with shop(**HOOKED) as runtime:
        answers = await api.deliver(trilogue.inbound_app(runtime))
        assert [answer.json()["action"] for answer in answers] == ["duplicate", "spawned"]
        await until(lambda: has_sent(runtime, 2))
    api.say(ANN, "three")
    async with shop() as runtime:
        await until(lambda: has_sent(runtime, 3))
    assert (api.texts(101), api.webhook) == (["re: one", "re: two", "re: three"], None)


async def test_an_endpoint_ends_the_conflict_with_a_webhook_set_by_hand(api, shop):
    async with shop() as runtime:
        api.webhook, api.webhook_secret = "https://bots.example/inbound/tg", "by-hand"
        api.say(ANN, "@shop_bot hi", chat=GROUP)
        await until(lambda: listener_is(runtime, "reconnecting"))
        await runtime.inbound_endpoint_create(
            slug="tg", provider="telegram", alias="shop", secret="by-hand"
        )
        await until(lambda: listener_is(runtime, "running"))
        await api.deliver(trilogue.inbound_app(runtime))
        assert await until(lambda: api.texts(GROUP["id"])) == ["re: @shop_bot hi"]


async def test_an_endpoint_with_no_token_keeps_history(shop):
    async with shop() as runtime:
        made = await runtime.inbound_endpoint_create(slug="tg", provider="telegram", alias="ear")
        sender = FakeTelegram()
        sender.webhook, sender.webhook_secret = "https://bots.example/inbound/tg", made.secret
        sender.push(message={"message_id": 1, "chat": {"id": 5}, "text": "hi"})
        [answer] = await sender.deliver(trilogue.inbound_app(runtime))
        [message] = (await runtime.history_list(account="ear", conversation="5")).items
    assert (answer.json()["action"], message.text) == ("skipped", "hi")
    assert message.sender.kind == "external"


async def test_an_album_gets_one_answer_and_files_travel_both_ways(api, shop):
    async with shop() as runtime:
        api.share(ANN, "photo", PNG + b"front", media_group_id="7", caption="Broken")
        api.share(ANN, "photo", PNG + b"back", media_group_id="7")
        assert await until(lambda: api.texts(101)) == ["re: Broken+image"]
        assert (await runtime.media_get(**WITH_ANN, seq=2)).data == PNG + b"back"

        files = [{"name": f"{n}.png", "data": PNG + bytes([n])} for n in range(2)]
        reply = await runtime.manual_send(**WITH_ANN, text="*Like these?*", attachments=files)
    assert (reply.state, api.texts(101)[-1]) == ("sent", "*Like these?*")
    assert [upload.data for _, upload, _ in api.uploads(101)] == [file["data"] for file in files]
    assert "sendMediaGroup" in dict(api.calls)


async def test_each_topic_is_answered_in_itself_and_a_slow_turn_shows_typing(api, shop):
    def typing_in():
        return {a["message_thread_id"] for method, a in api.calls if method == "sendChatAction"}

    async def slow(turn):
        await until(lambda: int(turn.chat.thread) in typing_in())
        return await parrot(turn)

    async with shop(slow):
        for topic in (4, 5):
            fields = {"message_thread_id": topic, "is_topic_message": True}
            api.say(ANN, f"@shop_bot {topic}", chat=GROUP, **fields)
        await until(lambda: len(api.sent) == 2)
    answers = {message["message_thread_id"]: message["text"] for message in api.sent}
    assert answers == {4: "re: @shop_bot 4", 5: "re: @shop_bot 5"}


async def test_a_route_and_a_pause_follow_a_group_to_its_new_id(api, shop):
    moved = {"account": "shop", "conversation": "-10077"}
    async with shop(group="-9") as runtime:
        api.say(ANN, "@shop_bot before", chat=SMALL_GROUP)
        await until(lambda: api.texts(-9))
        await runtime.handling_set(account="shop", conversation="-9", paused=True)
        supergroup = api.upgrade(SMALL_GROUP, -10077)
        api.say(ANN, "@shop_bot paused", chat=supergroup)
        await until(lambda: not api.unconfirmed)
        [customer] = (await runtime.customer_list(account="shop", search="-10077")).items
        assert customer.paused
        await runtime.handling_set(**moved, paused=False)
    async with shop(group="-9"):
        api.say(ANN, "@shop_bot after", chat=supergroup)
        assert await until(lambda: api.texts(-10077)) == ["re: @shop_bot after"]
