"""Slack through the real runtime."""

import contextlib
import json

import httpx
import pytest

import trilogue
from tests.fakes.server import serve
from tests.fakes.slack import ANN, BEN, BOT, CHANNEL, DIRECT, FakeSlack, envelope
from tests.transports.support import until, wired
from trilogue.domain.settings import World


class Shop:
    """Its agent answers with everything that people have said in the session's conversation."""

    def __init__(self, api, folder):
        self.api, self.folder, self.turns = api, folder, []

    async def agent(self, turn):
        self.turns.append(turn)
        heard = await turn.history(50)
        said = sorted((m.seq, m.text) for m in heard if m.sender.kind == "external")
        return " | ".join(text for _, text in said)

    @contextlib.asynccontextmanager
    async def open(self, way_in="app_token", url=None):
        environ = {"TOKEN": self.api.token, "WAY_IN": getattr(self.api, way_in)}
        options = {"token_env": "TOKEN", f"{way_in}_env": "WAY_IN", "base_url": url or self.api.url}
        route = {"account": "shop", "preset": "echo", "pause_on_human_reply": "30m"}
        async with trilogue.open_runtime(
            self.folder / "data",
            accounts={"shop": trilogue.Account("slack", **options)},
            routes=[
                trilogue.Route(kind="direct", **route),
                trilogue.Route(kind="group", mention=True, **route),
            ],
            presets={"echo": trilogue.Preset(agent=self.agent)},
            world=World(environ=environ),
        ) as self.runtime:
            yield self.runtime

    async def answers(self, count):
        await until(lambda: len(self.api.sent) >= count)
        return [(m["channel"], m.get("thread_ts"), m["text"]) for m in self.api.sent]

    async def assert_calm(self):
        """Once every echo is in, nothing is paused or flagged."""
        await until(lambda: not self.api.unacknowledged)
        customers = (await self.runtime.customer_list(account="shop")).items
        assert {(customer.paused, *customer.flags) for customer in customers} == {(False,)}


@pytest.fixture
async def shop(tmp_path):
    api = FakeSlack()
    async with serve(api) as api.url:
        yield Shop(api, tmp_path)


async def test_each_message_is_answered_where_people_look_for_it(shop):
    api = shop.api
    async with shop.open():
        api.say(BEN, CHANNEL, "Morning, all")
        root = api.say(ANN, CHANNEL, f"<@{BOT}> rye?")["ts"]
        await shop.answers(1)
        api.say(BEN, CHANNEL, "or spelt", thread_ts=root)
        api.say(ANN, CHANNEL, f"<@{BOT}> and?", thread_ts=root)
        await shop.answers(2)
        api.say(ANN, DIRECT, "Privately")
        assert await shop.answers(3) == [
            (CHANNEL, root, "@shop rye?"),
            (CHANNEL, root, "@shop rye? | or spelt | @shop and?"),
            (DIRECT, None, "Privately"),
        ]
        await shop.assert_calm()
    assert len(shop.turns) == 3


async def test_an_agent_called_into_a_thread_sees_its_root(shop):
    async with shop.open():
        root = shop.api.say(BEN, CHANNEL, "The oven is cold")["ts"]
        shop.api.say(ANN, CHANNEL, f"<@{BOT}> why?", thread_ts=root)
        assert await shop.answers(1) == [(CHANNEL, root, "@shop why?")]
    quote = shop.turns[0].messages[0].quote
    assert (quote.sender, quote.text) == ("Ben", "The oven is cold")


@pytest.mark.parametrize("echoes_first", [False, True])
async def test_no_echo_reads_as_the_operator_or_a_counterpart(shop, echoes_first):
    shop.api.echoes_first = echoes_first
    api, chat = shop.api, {"account": "shop", "conversation": DIRECT}
    attachments = [{"name": name, "data": b"rye"} for name in ("menu.txt", "prices.txt")]
    async with shop.open() as runtime:
        api.say(ANN, DIRECT, "Menu?")
        await shop.answers(1)
        api.say(BOT, DIRECT, "Another program has our token")
        await shop.assert_calm()
        await runtime.manual_send(**chat, attachments=attachments)
        await until(lambda: len(api.sent) >= 3 and not api.unacknowledged)
        history = (await runtime.history_list(**chat)).items
        [customer] = (await runtime.customer_list(account="shop")).items
    assert not customer.flags
    assert sorted((m.sender.kind, m.media and m.media.name) for m in history) == [
        ("ai", None),
        ("external", None),
        ("human-console", "menu.txt"),
        ("human-console", "prices.txt"),
        ("unknown", None),
    ]


async def test_an_echo_settles_a_send_whose_answer_was_lost(shop):
    async def states():
        outbox = await shop.runtime.outbox_list(account="shop", conversation=DIRECT)
        return [reply.state for reply in outbox.items] == ["sent"]

    async with wired(shop.api.url) as wire, shop.open(url=wire.url):
        wire.lose_answer_to = b"trilogue_send"
        shop.api.say(ANN, DIRECT, "Hello")
        await shop.answers(1)
        await until(states)
        await shop.assert_calm()
    assert len(shop.api.sent) == 1


async def test_pushes_that_slack_gave_up_on_are_answered_after_a_restart(shop):
    api = shop.api
    async with shop.open("signing_secret") as runtime:
        body = json.dumps(envelope(api.write(ANN, DIRECT, "Pushed"))).encode()
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(trilogue.inbound_app(runtime))
        ) as http:
            await http.post("http://127.0.0.1/inbound/shop", content=body, headers=api.sign(body))
        await shop.answers(1)
    api.write(ANN, DIRECT, "Dropped")
    async with shop.open("signing_secret"):
        assert [text for *_, text in await shop.answers(2)] == ["Pushed", "Pushed | Dropped"]
    assert len(api.sent) == 2


async def test_an_uninstalled_app_needs_authorization(shop):
    async def verdict():
        [account] = (await shop.runtime.account_list()).items
        return account.authorization.state == "required" and account.authorization.reason

    async with shop.open():
        shop.api.push(envelope({"type": "app_uninstalled"}))
        assert "uninstalled" in await until(verdict)


@pytest.mark.parametrize("place", ["top level", "thread"])
async def test_history_does_not_turn_an_edit_into_a_new_message(shop, place):
    api = shop.api

    def edit(event):
        [stored] = [message for message in api.messages if message["ts"] == event["ts"]]
        stored |= {"text": f"<@{BOT}> edited", "edited": {"user": ANN, "ts": event["ts"]}}

    async with shop.open():
        root = api.say(BEN, CHANNEL, "Morning")["ts"]
        heard = api.say(ANN, CHANNEL, "Rye?", **({"thread_ts": root} if place == "thread" else {}))
        await until(lambda: not api.unacknowledged)
    edit(heard)
    edit(unheard := api.write(ANN, CHANNEL, "Written while we were away"))
    async with shop.open() as runtime:
        await shop.answers(1)
        chats = (await runtime.customer_list(account="shop")).items
        histories = [
            await runtime.history_list(account="shop", conversation=CHANNEL, thread=chat.thread)
            for chat in chats
        ]
    assert [m.id for history in histories for m in history.items if m.mentioned] == [unheard["ts"]]
