"""What the server really says fits the schemas that it publishes, and the client can read it."""

import json
import sys

import jsonschema
import openapi_spec_validator
import pytest
import trio

from tests.api import tour
from tests.api.support import TOKEN, answer, bearer, open_site
from tests.fakes import harness
from tests.fakes.server import serve
from tests.fakes.telegram import FakeTelegram
from tests.runtime.importing import agentpush
from trilogue import Harness, Preset
from trilogue.api.client._wire import decode
from trilogue.domain.accounts import Authorization
from trilogue.domain.discovery import Candidate, Conversation, LoginPrompt
from trilogue.domain.events import FRAMES, Subscription
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.views import Listing
from trilogue.testing import MemoryTransport, ScriptedModel
from trilogue.transports import Unknown

PRESETS = {
    "support": Preset(agent=answer),
    "judge": Preset(model=ScriptedModel(lambda request: "I cannot tell.")),
}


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


@pytest.fixture
async def site(tmp_path, chat):
    scripted = Harness(command=[sys.executable, "-IS", harness.__file__, str(tmp_path)])
    settings = {"harnesses": {"scripted": scripted}, "presets": PRESETS}
    async with open_site(tmp_path, chat, **settings) as opened:
        yield opened


async def published(site, path):
    return (await site.http.get(path, headers=bearer(TOKEN))).json()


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

    async def call(name, token=TOKEN, /, **arguments):
        post = document["paths"][f"/api/{name}"]["post"]
        check(arguments, post["requestBody"])
        response = await site.http.post(f"/api/{name}", json=arguments, headers=bearer(token))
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
        await tour.use_accounts(call)
        await tour.use_discovery(call)
        await tour.use_endpoints(call)
        await tour.use_files(call)
        await tour.use_routes(call)
        await tour.use_conversations(call, chat)
        async with site.runtime.subscribe(Subscription(types=("reply",))) as replies:
            await tour.use_replies(call, chat, replies)
        await tour.use_sessions(call)
        await tour.use_mail(call)
        await tour.use_permissions(call)
        await tour.use_transmitter(call, chat)
        await tour.use_simulations(call)
        async with agentpush() as push, serve(telegram := FakeTelegram()) as url:
            await tour.use_imports(call, push.access)
            await tour.use_telegram(call, telegram.token, url)
        await tour.use_administration(call)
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
