"""The real runtime on a WhatsApp account, against the fake Cloud API."""

import contextlib
import json

import attrs
import httpx
from starlette.responses import JSONResponse

import trilogue
from tests.fakes.server import serve
from tests.fakes.whatsapp import ANN, HIDDEN, NUMBER_ID, FakeWhatsApp, batch, change, id_of
from tests.transports.support import until, wired
from trilogue.domain.settings import World

CHAT = {"account": "shop", "conversation": ANN["wa_id"]}


async def parrot(turn):
    return " ".join(f"**{m.text}**" for m in turn.messages if m.sender.kind == "external") or None


@attrs.define
class Shop:
    api: FakeWhatsApp
    wire: object
    runtime: trilogue.Runtime
    meta: httpx.AsyncClient

    async def push(self, payload, slug="shop"):
        body = json.dumps(payload).encode()
        response = await self.meta.post(
            f"/inbound/{slug}", content=body, headers=self.api.sign(body)
        )
        assert response.status_code == 200

    async def reply_is(self, state):
        async def find():
            replies = (await self.runtime.outbox_list(**CHAT)).items
            return [reply for reply in replies if reply.state == state]

        [reply] = await until(find)
        return reply

    async def customer(self):
        [customer] = (await self.runtime.customer_list(account="shop")).items
        return customer


@contextlib.asynccontextmanager
async def open_shop(folder, **options):
    api = FakeWhatsApp()
    options |= {"phone_number_id": NUMBER_ID, "token_env": "TOKEN", "app_secret_env": "SECRET"}
    route = trilogue.Route(
        account="shop", kind="direct", preset="parrot", pause_on_human_reply="30m"
    )
    async with (
        serve(api) as url,
        wired(url) as wire,
        trilogue.open_runtime(
            folder / "data",
            accounts={"shop": trilogue.Account("whatsapp", base_url=wire.url, **options)},
            routes=[route],
            presets={"parrot": trilogue.Preset(agent=parrot)},
            world=World(environ={"TOKEN": api.token, "SECRET": api.app_secret}),
        ) as runtime,
        httpx.AsyncClient(
            transport=httpx.ASGITransport(trilogue.inbound_app(runtime)),
            base_url="http://localhost",
        ) as meta,
    ):

        async def is_listening():
            return (await runtime.account_list()).items[0].listener.state == "running"

        await until(is_listening)
        yield Shop(api, wire, runtime, meta)


async def test_after_the_handshake_each_customer_of_this_number_is_answered(tmp_path):
    async with open_shop(tmp_path) as shop:
        query = {
            "hub.mode": "subscribe",
            "hub.verify_token": shop.api.app_secret,
            "hub.challenge": "7",
        }
        assert (await shop.meta.get("/inbound/shop", params=query)).text == "7"

        payload = batch(change(number_id="2", messages=[{"from": "9", "text": {"body": "No"}}]))
        for user, text in ((ANN, "Rye"), (HIDDEN, "Spelt")):
            payload["entry"] += shop.api.say(user, text)["entry"]
        await shop.push(payload)
        await until(lambda: len(shop.api.texts) == 2)
        customers = (await shop.runtime.customer_list(account="shop")).items
    assert {c.conversation for c in customers} == {id_of(ANN), id_of(HIDDEN)}
    assert {
        (sent.get("to") or sent["recipient"], sent["shown"]) for sent in shop.api.delivered
    } == {
        (id_of(ANN), "*Rye*"),
        (id_of(HIDDEN), "*Spelt*"),
    }


async def test_a_status_settles_a_send_whose_answer_was_lost(tmp_path):
    async with open_shop(tmp_path) as shop:
        shop.wire.lose_answer_to = b"*Rye*"
        await shop.push(shop.api.say(ANN, "Rye"))
        await shop.reply_is("result-unknown")
        await shop.push(shop.api.take_statuses())
        [delivered] = shop.api.delivered
        assert (await shop.reply_is("sent")).message_ids == [delivered["id"]]
        assert not (await shop.customer()).flags


async def test_a_failed_status_fails_a_reply_that_was_sent(tmp_path):
    async with open_shop(tmp_path) as shop:
        await shop.push(shop.api.say(ANN, "Rye"))
        await shop.reply_is("sent")
        shop.api.fail(shop.api.delivered[0], 131026)
        await shop.push(shop.api.take_statuses())
        assert "error 131026" in (await shop.reply_is("confirmed-failed")).reason
        assert "send-failed" in (await shop.customer()).flags


async def test_a_held_reply_is_not_sent_until_a_status_says_so(tmp_path):
    async with open_shop(tmp_path) as shop:
        held = {"id": "wamid.held", "message_status": "held_for_quality_assessment"}
        shop.api.overrides["messages"].append(JSONResponse({"messages": [held]}))
        await shop.push(shop.api.say(ANN, "Rye"))
        await shop.reply_is("result-unknown")
        [post] = [post for post in shop.api.posts if "to" in post]
        shop.api.fail(post | held, 132015)
        await shop.push(shop.api.take_statuses())
        assert "paused or disabled" in (await shop.reply_is("confirmed-failed")).reason


async def test_a_reply_from_the_business_app_pauses_the_agent(tmp_path):
    async with open_shop(tmp_path) as shop:
        await shop.push(shop.api.type_in_app(ANN, "I will take this one"))
        await shop.push(shop.api.say(ANN, "Thanks"))
        history = (await shop.runtime.history_list(**CHAT)).items
        assert [(m.sender.kind, m.stage) for m in history] == [
            ("human-native", "aside"),
            ("external", "aside"),
        ]
        assert (await shop.customer()).paused


async def test_a_day_later_the_operators_text_goes_in_the_template(tmp_path):
    async with open_shop(tmp_path, template="follow_up") as shop:
        await shop.push(shop.api.say(ANN, "Rye", ago=25 * 3600))
        # Neither of these opens the window.
        await shop.push(shop.api.say(ANN, system={"body": "User identity changed"}))
        await shop.push(shop.api.type_in_app(ANN, "One moment"))
        await shop.runtime.manual_send(**CHAT, text="It is ready.")
        await shop.reply_is("sent")
    assert shop.api.texts == ["About your enquiry: It is ready. Reply to continue."]


async def test_with_no_template_the_operator_is_told_what_to_do(tmp_path):
    async with open_shop(tmp_path) as shop:
        await shop.runtime.manual_send(**CHAT, text="It is ready.")
        assert "name an approved template" in (await shop.reply_is("confirmed-failed")).reason
        assert (await shop.runtime.history_list(**CHAT)).items == []
    assert shop.api.posts == []


async def test_a_pause_follows_a_changed_number(tmp_path):
    async with open_shop(tmp_path) as shop:
        await shop.runtime.handling_set(**CHAT, paused=True)
        changed = {"type": "user_changed_number", "wa_id": "15550100202"}
        await shop.push(shop.api.say(ANN, system=changed))
        await shop.push(shop.api.say(ANN | {"wa_id": "15550100202"}, "It is me again"))
        history = await shop.runtime.history_list(account="shop", conversation="15550100202")
    assert [(m.text, m.stage) for m in history.items] == [("It is me again", "aside")]


async def test_a_pause_follows_a_person_who_shows_their_number(tmp_path):
    async with open_shop(tmp_path) as shop:
        await shop.runtime.handling_set(account="shop", conversation=id_of(HIDDEN), paused=True)
        await shop.push(shop.api.say(HIDDEN | {"wa_id": "15550100202"}, "Here is my number"))
        history = await shop.runtime.history_list(account="shop", conversation="15550100202")
    assert [message.stage for message in history.items] == ["aside"]


async def test_an_account_that_only_receives_stores_a_minimal_payload(tmp_path):
    async with open_shop(tmp_path) as shop:
        endpoint = {"slug": "bare", "provider": "whatsapp", "alias": "listener"}
        await shop.runtime.inbound_endpoint_create(**endpoint, secret=shop.api.app_secret)
        message = {"from": "15550100303", "id": "a", "type": "text", "text": {"body": "Hello"}}
        for _ in range(2):
            await shop.push({"entry": [{"changes": [{"value": {"messages": [message]}}]}]}, "bare")
        history = await shop.runtime.history_list(account="listener", conversation="15550100303")
    assert [(m.sender.kind, m.text) for m in history.items] == [("external", "Hello")]


async def test_an_edit_is_stored_and_holds_the_window_open_no_longer(tmp_path):
    async with open_shop(tmp_path) as shop:
        await shop.push(shop.api.say(ANN, "Two loaves", ago=120))
        await shop.reply_is("sent")
        heard_at = (await shop.customer()).heard_at
        [original, _] = (await shop.runtime.history_list(**CHAT)).items
        new = {"type": "text", "text": {"body": "Three loaves"}}
        await shop.push(
            shop.api.say(ANN, edit={"original_message_id": original.id, "message": new})
        )
        edit = (await shop.runtime.history_list(**CHAT)).items[-1]
        assert (edit.text, edit.quote.text, edit.stage) == ("Three loaves", "Two loaves", "kept")
        assert (await shop.customer()).heard_at == heard_at
        await shop.runtime.call("customer_rebuild", {"account": "shop"})
        assert (await shop.customer()).heard_at == heard_at
