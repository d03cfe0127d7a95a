"""The manual's pieces of Python, run with the names that they leave to the reader."""

import ast
import inspect
from types import SimpleNamespace

import attrs
import httpx
import pytest
import trio
from opentelemetry.sdk.trace import TracerProvider

import trilogue
from tests.cli.support import until
from tests.fakes.daemon import DEADLINE
from tests.fakes.server import serve
from tests.manual import example
from tests.runtime.importing import agentpush
from trilogue.testing import MemoryTransport, ScriptedModel, call, send

CHAT = {"account": "shop", "conversation": "42"}


async def run(page, containing="", **names):
    """Returns the names that the fragment ends with."""
    source, names = example(page, "python", containing), {"trilogue": trilogue, **names}
    running = eval(compile(source, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.isawaitable(running):
        await running
    return SimpleNamespace(**names)


def answering(answer):
    return ScriptedModel(lambda request: answer)


def settings(support=None):
    return {
        "accounts": {"shop": trilogue.Account("memory")},
        "presets": {
            "support": support or trilogue.Preset(model=answering(send("On its way."))),
            "helper": trilogue.Preset(model=answering("Three orders.")),
        },
        "routes": [trilogue.Route(account="shop", kind="direct", preset="support")],
        "transports": [MemoryTransport()],
    }


async def chat(given, conversation, text):
    [platform] = given["transports"]
    platform.say(conversation, text)
    with trio.fail_after(DEADLINE):
        return await platform.reply(conversation)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
async def runtime(tmp_path):
    given = settings()
    async with trilogue.open_runtime(tmp_path / "data", **given) as runtime:
        await chat(given, "42", "Hello")
        yield runtime


async def is_paused(runtime):
    return (await runtime.customer_get(**CHAT)).paused


async def test_a_pause(runtime):
    await run("embedding.md", runtime=runtime)
    assert await is_paused(runtime)


async def test_a_hold_blocks_until_the_pause_does(runtime):
    seen = []

    async def record_pause(*name):
        seen.append((runtime.is_blocked(*name), await is_paused(runtime)))

    journal = SimpleNamespace(record_pause=record_pause)
    await run("embedding.md", "holds.place", runtime=runtime, journal=journal)
    assert seen == [(True, False)]
    assert await is_paused(runtime)


async def test_the_client_pauses_and_follows(runtime):
    async with serve(trilogue.asgi_app(runtime, token="t" * 32)) as url:
        printed = []
        with trio.CancelScope() as following:

            def stop_at_one(*words):
                printed.append(words[0])
                following.cancel()

            await run("api.md", "Client(", url=url, token="t" * 32, print=stop_at_one)
    assert printed == ["snapshot"]
    assert await is_paused(runtime)


@pytest.mark.parametrize(("cookie", "status"), [("anns", 200), ("nobodys", 401)])
async def test_the_mounted_app_asks_its_host_who_calls(runtime, cookie, status):
    async def look_up(session):
        return {"anns": "Ann"}.get(session)

    host = await run("api.md", "Mount(", runtime=runtime, name_of_staff_member=look_up)
    wire, cookies = httpx.ASGITransport(host.app), {"session": cookie}
    async with httpx.AsyncClient(transport=wire, cookies=cookies) as client:
        response = await client.post("http://desk.example/chat/api/customer_get", json=CHAT)
    assert response.status_code == status


async def test_a_watcher_starts(runtime):
    async with agentpush() as fake:
        await runtime.mcp_import(**fake.access)
        await run("imports.md", runtime=runtime)
        await until(lambda: fake.polls)
    assert fake.polls[0] == ("sms", 0)


async def test_a_session_answers(runtime):
    assert (await run("sessions.md", runtime=runtime)).result.output == "Three orders."


async def test_a_simulation_answers():
    lull = (await run("simulation.md", settings=settings())).lull
    assert [message.text for message in lull.messages] == ["Where is my order?", "On its way."]


async def test_the_tool_looks_up_the_senders_own_order():
    async def find(order, customer):
        return SimpleNamespace(state=f"{order} of {customer} has left", arrives="today")

    def clerk(request):
        last = request.messages[-1].text
        return call("order_status", order="7") if last.endswith("?") else send(f"I found {last}")

    preset = (await run("tools.md", shop=SimpleNamespace(find=find))).preset
    given = settings(attrs.evolve(preset, model=ScriptedModel(clerk)))
    async with trilogue.open_runtime("data", **given):
        assert "7 of ann has left" in await chat(given, "ann", "Where is 7?")


async def test_a_hosts_own_tracer_is_accepted():
    provider = TracerProvider(shutdown_on_exit=False)
    await run("tracing.md", my_tracer_provider=provider, my_redactor=str)
    assert await trio.Path("data/trilogue.sqlite").exists()
