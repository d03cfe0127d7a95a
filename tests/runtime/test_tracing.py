"""Traces, as a collector on loopback and a host's own provider receive them."""

import contextlib
import json
import socket
import subprocess
import sys

import pytest
import trio
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from starlette.requests import Request
from starlette.responses import Response

import trilogue
from tests.fakes.server import serve
from tests.rig import Puppet, settle
from trilogue import AssistantMessage, ToolCall, Tracing, TrilogueError
from trilogue.api.signin import sign_in_link
from trilogue.cli.folder import admin_token
from trilogue.domain.entries import Usage
from trilogue.domain.settings import World
from trilogue.testing import ScriptedModel

LOOKUP = ToolCall("c1", "look_up", '{"order": "17", "password": "hunter2"}')


async def look_up(order: str, password: str) -> str:
    """Find an order."""
    return "shipped"


def clerk(request):
    if request.messages[-1].text == "shipped":
        return AssistantMessage("It is on its way.", usage=Usage(30, 4, 20))
    return AssistantMessage(calls=(LOOKUP,), usage=Usage(20, 5))


class Collector:
    def __init__(self, *refusals):
        self.refusals, self.requests, self.taken = list(refusals), [], trio.Event()
        self.bodies = b""

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            request = Request(scope, receive)
            self.requests.append(request)
            body, status = await request.body(), self.refusals.pop() if self.refusals else 200
            if status == 200:
                self.bodies += body  # Joined protobuf messages read as one.
                self.taken.set()
            await Response(status_code=status)(scope, receive, send)

    @property
    def spans(self):
        batches = ExportTraceServiceRequest.FromString(self.bodies).resource_spans
        return [span for batch in batches for scope in batch.scope_spans for span in scope.spans]


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


@contextlib.asynccontextmanager
async def traced(folder, tracing, **environ):
    presets = {"clerk": trilogue.Preset(model=ScriptedModel(clerk), tools=[look_up])}
    settings = {"presets": presets, "tracing": tracing, "world": World(environ=environ)}
    async with trilogue.open_runtime(folder, **settings) as runtime:
        yield runtime


async def converse(runtime, prompt="Where is it?", **choices):
    session = (await runtime.agent_start(presetId="clerk", **choices)).sessionId
    token = (await runtime.session_token(sessionId=session)).token
    await runtime.agent_prompt(sessionId=session, prompt=prompt.format(token=token))
    result = await runtime.agent_output(sessionId=session, waitMs=30_000)
    assert result.output == "It is on its way."
    return session


async def test_a_collector_gets_the_turn_with_its_calls_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-ambient=1")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    monkeypatch.setenv("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "1")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "ambient=1")
    async with serve(collector := Collector()) as url:
        tracing = Tracing(endpoint=f"{url}/api/public/otel", headers_env="HEADERS")
        async with traced(tmp_path, tracing, HEADERS="Authorization=Basic%20cGs6c2s=") as runtime:
            await converse(runtime, "Untraced")
            session = await converse(runtime, "Try cGs6c2s= or {token}", trace=True)
            token = runtime.gateway.token(session)
    first, tool, second, turn = collector.spans
    assert [span.name for span in collector.spans] == [
        *("chat", "execute_tool look_up", "chat", "invoke_agent clerk")
    ]
    assert {(s.trace_id, s.parent_span_id) for s in (first, tool, second)} == {
        (turn.trace_id, turn.span_id)
    }
    assert attributes(second)["gen_ai.usage.cache_read.input_tokens"] == 20
    assert attributes(tool)["gen_ai.tool.call.result"] == "shipped"
    said = attributes(turn)
    assert (said["gen_ai.usage.input_tokens"], said["gen_ai.usage.output_tokens"]) == (50, 9)
    assert (said["gen_ai.conversation.id"], said["trilogue.turn.result"]) == (session, "answered")
    [prompt] = json.loads(said["gen_ai.input.messages"])
    assert prompt["parts"] == [{"type": "text", "content": "Try [secret] or [secret]"}]
    for absent in ("hunter2", token, "ambient", "Untraced"):
        assert absent.encode() not in collector.bodies
    request = collector.requests[0]
    assert request.url.path == "/api/public/otel/v1/traces"
    assert request.headers["authorization"] == "Basic cGs6c2s="
    assert "x-ambient" not in request.headers
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


async def test_spans_wait_for_a_collector_that_is_busy(tmp_path, monkeypatch):
    monkeypatch.setattr("trilogue.actors.tracing.exporter._GATHERING", 0.01)
    async with (
        serve(collector := Collector(503, 429)) as url,
        traced(tmp_path, Tracing(endpoint=url, by_default=True)) as runtime,
    ):
        await converse(runtime)
        await collector.taken.wait()
    assert len({span.span_id for span in collector.spans}) == len(collector.spans) == 4


async def test_a_silent_collector_delays_no_turn_and_shutdown_by_two_seconds(rig, logs):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        async with rig.run(tracing=Tracing(endpoint=endpoint, by_default=True)):
            for text in ("one", "two"):
                await trio.sleep(1.5)
                began = trio.current_time()
                await rig.say(text)
            assert (rig.received(), trio.current_time()) == (["re: one", "re: two"], began)
    assert trio.current_time() - began == pytest.approx(2)
    assert [entry["count"] for entry in logs if entry["event"] == "spans were dropped"] == [6]


class Host:
    def __init__(self):
        self._exporter, self._provider = InMemorySpanExporter(), TracerProvider()
        self._provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    def tracing(self, **options):
        return Tracing(provider=self._provider, by_default=True, **options)

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    @property
    def text(self):
        return "".join(span.to_json() for span in self.spans)


async def test_a_conversation_is_traced_by_default_and_a_session_may_opt_out(rig):
    async def slowly(request):
        await trio.sleep(3)
        return trilogue.testing.send("Hi")

    async with rig.run(slowly, tracing=(host := Host()).tracing()) as runtime:
        await rig.say("Hello")
        await runtime.agent_start(presetId="support", prompt="Unseen", trace=False)
        await trio.sleep(4)
    assert [(span.name, round((span.end_time - span.start_time) / 1e9)) for span in host.spans] == [
        *(("chat", 3), ("execute_tool im_send_message", 0), ("invoke_agent support", 3))
    ]
    assert host.spans[-1].attributes["trilogue.account"] == "shop"


async def test_a_failed_function_is_an_error_with_no_model_call(rig, logs):
    async def agent(turn):
        await turn.send("Hi")
        raise ValueError("password=hunter2")

    async with rig.run(preset={"agent": agent}, tracing=(host := Host()).tracing()):
        await rig.say("Hello")
    tool, turn = host.spans
    assert tool.name == "execute_tool im_send_message"
    assert turn.status.description == "ValueError: password=[secret]"


async def test_a_turn_that_shutdown_cuts_off_still_has_its_span(rig):
    async with rig.run(Puppet(), tracing=(host := Host()).tracing()):
        await rig.say("Hello")
    assert [span.attributes["trilogue.turn.result"] for span in host.spans] == ["cut-off"]


@pytest.mark.parametrize(
    ("options", "present"),
    [
        ({"content": False}, "invoke_agent"),
        ({"redact": lambda text: text.replace("Lisbon", "a city")}, "I live in a city"),
        ({"redact": lambda text: 1 / 0}, "[withheld]"),
    ],
)
async def test_the_host_decides_what_text_leaves(rig, options, present):
    async with rig.run(tracing=(host := Host()).tracing(**options)):
        await rig.say("I live in Lisbon")
    assert rig.received() == ["re: I live in Lisbon"]
    assert present in host.text
    assert "Lisbon" not in host.text


async def test_no_credential_that_trilogue_makes_leaves_even_after_a_restart(tmp_path):
    host, admin = Host(), admin_token(tmp_path)
    async with traced(tmp_path, host.tracing()) as runtime:
        made = [
            admin,
            sign_in_link("http://localhost", admin).partition("=")[2],
            (await runtime.token_create(name="ann", role="staff")).token,
            (await runtime.inbound_endpoint_create(slug="a", provider="generic", alias="a")).secret,
        ]
        await converse(runtime, f"Try {' or '.join(made)}")
    async with traced(tmp_path, host.tracing()) as runtime:
        await converse(runtime, f"Again {' or '.join(made)}")
    assert "Again [secret] or [secret] or [secret] or [secret]" in host.text
    assert [each for each in made if each in host.text] == []


async def test_a_secret_at_the_cut_of_a_long_text_leaves_no_half(rig):
    async with rig.run(lambda _: "ok", tracing=(host := Host()).tracing()) as runtime:
        for lead in (15_990, 19_990):
            prompt = f"{'.' * lead} ghp_{'Z' * 36} {'.' * 9000}"
            await runtime.agent_start(presetId="support", prompt=prompt)
        await settle()
    assert "[cut]" in host.text
    assert "ZZ" not in host.text


@pytest.mark.parametrize(
    ("tracing", "cause"),
    [
        (Tracing(by_default=True), "tracing: Give either an endpoint"),
        (Tracing(endpoint="collector:4318"), "tracing: Bad endpoint"),
        (Tracing(endpoint="http://127.0.0.1", headers_env="UNSET"), "UNSET is not set"),
        (Tracing(endpoint="http://127.0.0.1", headers_env="BARE"), "BARE should hold headers"),
    ],
)
async def test_a_mistake_stops_the_start(tmp_path, tracing, cause):
    with pytest.raises(TrilogueError, match=cause):
        async with traced(tmp_path, tracing, BARE="Basic cGs6c2s="):
            pass


def test_nothing_is_imported_while_tracing_is_off(tmp_path):
    program = """
import sys, trio, trilogue
async def main():
    async with trilogue.open_runtime(sys.argv[1], tracing=trilogue.Tracing()):
        print([name for name in sys.modules if "opentelemetry" in name])
trio.run(main)"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).strip() == b"[]"
