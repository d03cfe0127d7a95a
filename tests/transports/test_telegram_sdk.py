"""aiogram's models are generated from the Bot API's reference, and validate each answer."""

import asyncio

import pytest
import trio

from tests.fakes.telegram import ANN, BOT, GROUP
from tests.transports import telegram_support as support

api, url = support.api, support.url


async def test_aiogram_accepts_the_fake(api, url):
    api.say(ANN, "Hello")
    api.say(ANN, "😀 @shop_bot", chat=GROUP)
    api.share(ANN, "document", b"prices", name="prices.txt", mime="text/plain")
    api.upgrade(GROUP | {"id": -9, "type": "group"}, -10077)
    await trio.to_thread.run_sync(asyncio.run, talk(url, api.token))
    assert api.texts(ANN["id"]) == ["Good day"]
    assert [kind for kind, _, _ in api.uploads(ANN["id"])] == ["audio", "photo", "video"]
    assert api.unconfirmed == []


async def talk(url, token):
    from aiogram import Bot, exceptions, types  # Slow to import, so only this test does.
    from aiogram.client.session.aiohttp import AiohttpSession
    from aiogram.client.telegram import TelegramAPIServer

    async with AiohttpSession(api=TelegramAPIServer.from_base(url)) as session:
        bot = Bot(token, session)
        assert (await bot.get_me()).username == "shop_bot"
        for step in (read, write, overstep, use_a_webhook):
            await step(bot, types, exceptions)
        with pytest.raises(exceptions.TelegramUnauthorizedError):
            await Bot("1:wrong", session).get_me()


async def read(bot, types, exceptions):
    updates = await bot.get_updates(timeout=1, allowed_updates=["message"])
    direct, group, file, left, arrived = (update.message for update in updates)
    assert (direct.chat.type, direct.text) == ("private", "Hello")
    assert group.entities[0].extract_from(group.text) == "@shop_bot"
    assert (await bot.download(file.document)).read() == b"prices"
    assert (left.migrate_to_chat_id, arrived.migrate_from_chat_id) == (-10077, -9)
    assert (await bot.get_chat(GROUP["id"])).title == "Neighbours"
    assert await bot.get_updates(offset=updates[-1].update_id + 1) == []


async def write(bot, types, exceptions):
    assert await bot.send_chat_action(ANN["id"], "typing")
    quoting = types.ReplyParameters(message_id=1)
    bold = [types.MessageEntity(type="bold", offset=5, length=3)]
    sent = await bot.send_message(ANN["id"], "Good day", entities=bold, reply_parameters=quoting)
    assert (sent.from_user.id, sent.html_text) == (BOT["id"], "Good <b>day</b>")

    file = types.BufferedInputFile(b"bytes", "name")
    assert (await bot.send_audio(ANN["id"], file, caption="Listen")).caption == "Listen"
    album = [types.InputMediaPhoto(media=file), types.InputMediaVideo(media=file)]
    photo, video = await bot.send_media_group(ANN["id"], album)
    assert photo.media_group_id == video.media_group_id is not None


async def overstep(bot, types, exceptions):
    file = types.BufferedInputFile(b"bytes", "name")
    mixed = [types.InputMediaPhoto(media=file), types.InputMediaDocument(media=file)]
    for call in (
        bot.send_message(ANN["id"], "x" * 4097),
        bot.send_photo(ANN["id"], file, caption="x" * 1025),
        bot.send_media_group(ANN["id"], mixed),
    ):
        with pytest.raises(exceptions.TelegramBadRequest):
            await call
    with pytest.raises(exceptions.TelegramMigrateToChat):
        await bot.send_message(-9, "Hello?")
    with pytest.raises(exceptions.TelegramRetryAfter):
        await asyncio.wait_for(flood(bot), 30)


async def use_a_webhook(bot, types, exceptions):
    assert await bot.set_webhook("https://bots.example/hook", secret_token="secret")
    assert (await bot.get_webhook_info()).url == "https://bots.example/hook"
    with pytest.raises(exceptions.TelegramConflictError):
        await bot.get_updates()
    assert await bot.delete_webhook()
    assert await bot.get_updates() == []


async def flood(bot):
    while True:
        await bot.send_message(GROUP["id"], "Again")
