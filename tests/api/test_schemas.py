"""What the server really says fits the schemas that it publishes, and the client can read it."""

import base64
import json

import jsonschema
import openapi_spec_validator
import pytest
import trio

from tests.api.support import TOKEN, bearer
from trilogue.api.client._wire import decode
from trilogue.api.signin import sign_in_link
from trilogue.domain.accounts import Authorization
from trilogue.domain.discovery import Candidate, Conversation, LoginPrompt
from trilogue.domain.events import FRAMES, Subscription
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.views import Listing
from trilogue.testing import MemoryTransport
from trilogue.transports import Unknown

ANN = {"account": "shop", "conversation": "ann"}
BEN = {"account": "shop", "conversation": "ben"}


class Doubtful(MemoryTransport):
    async def send(self, message, authorize):
        sent = await super().send(message, authorize)
        return Unknown("no answer came") if message.text == "In doubt" else sent

    async def candidates(self, options):
        return [Candidate(id="one", name="One", authorization=Authorization(), options={})]

    async def log_in(self, options, prompt):
        prompt(LoginPrompt(url="https://login.example", code="1234"))
        await trio.sleep_forever()

    async def conversation(self, conversation):
        return Conversation(conversation=conversation, kind="direct", title="Ann")

    async def conversations(self, cursor):
        return Listing([await self.conversation("ann")])


@pytest.fixture
def chat():
    return Doubtful()


async def published(site, path):
    return (await site.http.get(path, headers=bearer(TOKEN))).json()


async def next_reply(frames, wanted):
    async for frame in frames:
        if frame.type == "reply" and wanted(frame.reply):
            return frame.reply.request_id
    return None


async def use_accounts(call):
    kiosk, new = {"account": "kiosk"}, {"name": "kiosk", "platform": "spare"}
    await call("platform_list")
    await call("account_cancel", setup_id=(await call("account_preview", **new))["setup_id"])
    await call("account_confirm", setup_id=(await call("account_preview", **new))["setup_id"])
    await call("account_refresh", **kiosk)
    await call("account_reauthorize", secrets={}, **kiosk)
    await call("account_list")
    record = await call("account_set", paused=True, **kiosk)
    await call("account_delete", revision=record["revision"], **kiosk)


async def use_discovery(call):
    await call("account_candidates", platform="memory")
    login = {"login_id": (await call("login_start", platform="memory"))["login_id"]}
    await call("login_status", **login)
    await call("login_cancel", **login)
    await call("conversation_list", account="shop")
    await call("conversation_get", **ANN)


async def use_endpoints(call):
    await call("inbound_endpoint_create", slug="site", provider="generic", alias="site")
    await call("inbound_endpoint_list")
    await call("inbound_endpoint_delete", slug="site")


async def use_files(call):
    chat = {"account": "shop", "conversation": "files"}
    file = {"name": "a.txt", "data": base64.b64encode(b"Prices").decode()}
    await call("manual_send", attachments=[file], **chat)
    assert (await call("media_get", seq=1, **chat))["data"] == file["data"]


async def use_routes(call):
    await call("preset_list")
    workspace = await call("workspace_save", name="annex")
    await call("workspace_list")
    group = {"kind": "group", "preset": "support", "interval": "10m", "allow_from": [7]}
    route = await call("route_create", account="shop", pause_on_human_reply="30m", **group)

    def current():
        return {"id": route["id"], "revision": route["revision"]}

    route = await call("route_save", pause_on_human_reply="until-resumed", **current())
    route = await call("route_rebind", workspace="default", to="annex", **current())
    await call("route_list")
    await call("route_delete", workspace="annex", **current())
    await call("workspace_delete", name="annex", revision=workspace["revision"])


async def use_conversations(call, chat):
    chat.say("ann", "Hello")
    await chat.reply("ann")
    await call("session_prompt", text="Who is this?", **ANN)
    await call("handling_set", paused=True, duration="1h", **ANN)
    lines = (await call("history_export", **ANN))["items"]
    await call("history_import", account="shop", conversation="copy", lines="\n".join(lines))
    for name in "customer_get", "customer_read", "history_list", "handling_resolve":
        await call(name, **ANN)
    await call("customer_rebuild", account="shop")
    await call("customer_list", account="shop", limit=1)
    (generation,) = (await call("generation_list", **ANN))["items"]
    await call("session_log", session=generation["id"])


async def use_replies(call, chat, frames):
    await call("manual_send", text="In doubt", request_id="first", **ANN)
    await next_reply(frames, lambda reply: reply.state == "result-unknown")
    await call("manual_query", request_id="first", **ANN)
    await call("manual_confirm", request_id="first", **ANN)
    await call("manual_retry", request_id="second", retry_of="first", **ANN)
    await call("reply_settle", request_id="second", arrived=False, **ANN)
    await call("outbox_list", **ANN)
    held = {"kind": "direct", "target": "ben", "preset": "support", "approve": True}
    await call("route_create", account="shop", **held)
    for decision in "reply_reject", "reply_approve":
        chat.say("ben", decision)
        request_id = await next_reply(
            frames, lambda reply, said=decision: reply.awaits_approval and said in reply.text
        )
        await call(decision, request_id=request_id, **BEN)


async def use_administration(call):
    await call("token_create", name="night", role="staff", account="shop")
    await call("token_list")
    await call("token_revoke", name="night", operation_id="once")
    await call("receipt_get", operation_id="once")
    await call("traffic_get", window="1h")
    await call("sign_in", code=sign_in_link("", TOKEN).partition("=")[2])
    for name in "caller_get", "runtime_status", "ticket":
        await call(name)


async def test_the_document_is_openapi_with_each_fields_own_words(site):
    document = await published(site, "/openapi.json")
    openapi_spec_validator.validate(document)
    schemas = document["components"]["schemas"]
    secrets = schemas["AccountPreview"]["properties"]["secrets"]
    assert secrets["writeOnly"]
    assert "never shown again" in secrets["description"]
    assert "same id" in schemas["RouteCreate"]["properties"]["operation_id"]["description"]


async def test_every_operation_and_every_frame_fits(site, chat):
    document, unused = await published(site, "/openapi.json"), {*OPERATIONS, "ticket", "sign_in"}
    operations = {path for path in document["paths"] if path.startswith("/api/")}
    assert operations == {f"/api/{name}" for name in unused}

    def check(value, part):
        schema = document | part["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(schema).validate(value)

    async def call(name, /, **arguments):
        post = document["paths"][f"/api/{name}"]["post"]
        check(arguments, post["requestBody"])
        response = await site.http.post(f"/api/{name}", json=arguments, headers=bearer(TOKEN))
        assert response.is_success, response.text
        check(response.json(), post["responses"]["200"])
        if name in OPERATIONS:
            decode(response.content, OPERATIONS[name].reply)
        unused.discard(name)
        return response.json()

    frames = jsonschema.Draft202012Validator(await published(site, "/events.schema.json"))
    unseen = set(FRAMES)

    async def check_frame(socket):
        frame = json.loads(text := await socket.get_message())
        frames.validate(frame)
        decode(text, FRAMES[frame["type"]])
        unseen.discard(frame["type"])
        return frame

    async with site.events(bearer(TOKEN)) as socket:
        await use_accounts(call)
        await use_discovery(call)
        await use_endpoints(call)
        await use_files(call)
        await use_routes(call)
        await use_conversations(call, chat)
        async with site.runtime.subscribe(Subscription(types=("reply",))) as replies:
            await use_replies(call, chat, replies)
        await use_administration(call)
        await call("account_set", account="shop", paused=True)
        async with site.events(bearer(TOKEN)) as late:
            end = (await check_frame(late))["position"]
        while (await check_frame(socket))["position"] < end or "listener" in unseen:
            pass
    async with site.events(bearer(TOKEN), f"after={end}") as socket:
        await check_frame(socket)
    assert (unused, unseen) == (set(), set())

    check(
        (await site.http.post("/api/ticket")).json(), document["components"]["responses"]["Failure"]
    )
    health = await site.http.get("/healthz")
    check(health.json(), document["paths"]["/healthz"]["get"]["responses"][str(health.status_code)])
