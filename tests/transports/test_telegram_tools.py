"""The gateway's Telegram tools, and chats named in each of the ways that callers name them."""

import contextlib
import functools
import hashlib
import json

import pytest
import trio

import trilogue
from tests.fakes.server import serve
from tests.fakes.telegram import ANN, FakeTelegram
from trilogue.domain.accounts import Identity
from trilogue.transports.generic.dialect import NATIVE
from trilogue.transports.registry import TransportRegistry
from trilogue.transports.webhook import Push, Receiver

CHAT = str(ANN["id"])


@contextlib.asynccontextmanager
async def with_bot(folder):
    api, (heard, hear) = FakeTelegram(), reversed(trio.open_memory_channel(10))

    async def agent(turn):
        hear.send_nowait(turn.prompt)

    presets = {"listener": trilogue.Preset(agent=agent)}
    with trio.fail_after(30):
        async with serve(api) as url, trilogue.open_runtime(folder, presets=presets) as runtime:
            assert not (await runtime.telegram_bot_token_status()).configured
            await runtime.telegram_bot_token_set(token=api.token, base_url=url)
            yield api, runtime, heard


async def test_the_reply_finds_its_binding_however_the_chat_was_named(tmp_path):
    async with with_bot(tmp_path) as (api, runtime, heard):
        api.say(ANN, "/start")
        api.unconfirmed.clear()
        for source, contact in ((CHAT, "ann"), ("telegram", CHAT), (CHAT, CHAT), (CHAT, "")):
            session = (await runtime.agent_start(presetId="listener")).sessionId
            sent = await runtime.transmit_message(
                provider="telegram",
                source=source,
                contact_ref=contact,
                text="Hi",
                sessionId=session,
            )
            assert (sent.error, sent.bound) == (None, True)
            api.say(ANN, "Yes")
            assert await heard.receive() == "Yes"
            assert (await runtime.session_log(session=session)).items


async def test_a_token_is_described_and_replaced_and_never_shown(tmp_path):
    async with with_bot(tmp_path) as (api, runtime, _):
        with pytest.raises(trilogue.TrilogueError, match="not verified"):
            await runtime.telegram_bot_token_set(token="1:wrong")
        api.token += "-new"
        await runtime.telegram_bot_token_set(token=api.token)
        status = await runtime.telegram_bot_token_status()
    fingerprint = hashlib.sha256(api.token.encode()).hexdigest()[:16]
    assert (status.configured, status.fingerprint, status.last4) == (True, fingerprint, "-new")


async def test_setting_a_webhook_makes_its_endpoint_and_shows_its_secret_once(tmp_path):
    async with with_bot(tmp_path) as (api, runtime, heard):
        session = (await runtime.agent_start(presetId="listener")).sessionId
        await runtime.binding_create(alias="default", contact_ref=CHAT, sessionId=session)
        url = "https://bot.example/inbound/bot"
        first = await runtime.telegram_bot_set_webhook(url=url)
        second = await runtime.telegram_bot_set_webhook(url=url)
        assert (first.secret_token, second.secret_token) == (api.webhook_secret, None)
        api.say(ANN, "Pushed")
        await api.deliver(trilogue.inbound_app(runtime))
        assert await heard.receive() == "Pushed"
        proxied = await runtime.telegram_bot_set_webhook(url="https://bot.example/hook")
        assert (proxied.path, proxied.secret_token) == ("/inbound/bot", None)


async def test_a_webhook_behind_a_proxy_gets_an_endpoint_of_the_bots_name(tmp_path):
    async with with_bot(tmp_path) as (api, runtime, _):
        made = await runtime.telegram_bot_set_webhook(url="https://bot.example/hook")
        assert (made.path, made.secret_token) == ("/inbound/default", api.webhook_secret)


@pytest.mark.parametrize(
    ("platform", "source", "contact", "kind"),
    [
        ("telegram", "-100", "7", "group"),
        ("telegram", "telegram", "7", "direct"),
        ("slack", "C1", "U1", "group"),
        ("slack", "D1", "U1", "direct"),
    ],
)
def test_a_native_push_from_a_group_is_not_taken_for_a_direct_one(platform, source, contact, kind):
    address = functools.partial(TransportRegistry([]).address, platform)
    body = json.dumps({"source": source, "contact_ref": contact, "text": "Hi"}).encode()
    [page] = NATIVE.read(Push(body=body, now=0), Receiver(identity=Identity(""), address=address))
    assert page.messages[0].kind == kind
