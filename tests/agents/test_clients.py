import contextlib
import json
import logging
import subprocess
import sys

import httpx
import msgspec
import pytest
import trio

from tests.fakes.models import FakeAnthropic, FakeOpenAI, Raw
from tests.fakes.server import serve
from trilogue.agents.clients import connect_model
from trilogue.agents.model import ContextOverflow, Image, ModelError, ModelRequest, ToolSpec
from trilogue.domain.entries import AssistantMessage, ToolCall, ToolResult, Usage, UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import Secrets
from trilogue.testing.scripted import call
from trilogue.transports.http import HttpClient, Response

KEY = "sk-the-configured-key"
HELLO = UserMessage("Hello")
LOOKUP = ToolSpec("lookup", "Finds an order.", {"type": "object", "properties": {}})
VENDORS = {FakeOpenAI: "openai", FakeAnthropic: "anthropic"}

both = pytest.mark.parametrize("fake", VENDORS)


def connect(name, base_url=None, api_key_env=None, **environ):
    return connect_model(name, base_url=base_url, api_key_env=api_key_env, secrets=Secrets(environ))


@contextlib.asynccontextmanager
async def client_of(server, *, name="small:7b", path="/v1", key="KEY", **environ):
    async with serve(server) as url:
        model = connect(f"{VENDORS[type(server)]}:{name}", url + path, key, KEY=KEY, **environ)
        async with contextlib.aclosing(model):
            yield model


async def ask(server, *messages, tools=(), limit=None, **options):
    async with client_of(server, **options) as model:
        return await model.complete(ModelRequest("Be brief.", messages or [HELLO], tools, limit))


def completion(**message):
    return Raw(body={"choices": [{"message": message}]})


def refusal(status, message, **headers):
    return Raw(status, {"error": {"message": message}}, headers)


# Connecting


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gpt-5"], "'openai:NAME'"),
        (["openai:"], "'openai:NAME'"),
        (["ollama:llama3"], "OpenAI-compatible"),
        (["openai:x"], "OPENAI_API_KEY is not set"),
        (["anthropic:x"], "ANTHROPIC_API_KEY is not set"),
        (["openai:x", "https://api.openai.com/v1/"], "OPENAI_API_KEY is not set"),
        (["openai:x", "http://127.0.0.1/v1", "MODEL_KEY"], "MODEL_KEY is not set"),
        (["openai:x", "localhost:8080"], "base_url"),
    ],
)
def test_a_bad_setting_is_named(arguments, cause):
    with pytest.raises(TrilogueError, match=cause) as caught:
        connect(*arguments)
    assert caught.value.code is Code.CONFIG_INVALID


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(TrilogueError, match=r"pip install 'trilogue\[anthropic\]'"):
        connect("anthropic:x", ANTHROPIC_API_KEY=KEY)


def test_no_sdk_is_imported_until_a_model_is_connected():
    code = "import sys, trilogue.agents.clients; print({'openai', 'anthropic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@both
@pytest.mark.parametrize("key", ["KEY", None])
async def test_another_host_gets_the_named_key_and_nothing_ambient(fake, key, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    headers = "Authorization: Bearer ambient\nX-Api-Key: ambient\nX-Team: ambient"
    ambient = {"OPENAI_CUSTOM_HEADERS": headers, "ANTHROPIC_CUSTOM_HEADERS": headers}
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "BASE_URL"):
        ambient |= {f"OPENAI_{name}": "ambient", f"ANTHROPIC_{name}": "ambient"}
    for name, value in ambient.items():
        monkeypatch.setenv(name, value)
    server = fake("Hi")
    await ask(server, key=key, **ambient)
    sent = server.requests[0].headers
    credentials = {name: sent[name] for name in ("authorization", "x-api-key") if name in sent}
    expected = {"authorization": f"Bearer {KEY}"} if fake is FakeOpenAI else {"x-api-key": KEY}
    assert credentials == (expected if key else {})
    assert "ambient" not in str(sent)
    assert KEY not in caplog.text


@pytest.mark.parametrize(
    ("fake", "url", "limit_key"),
    [
        (FakeOpenAI, "https://api.openai.com/v1/chat/completions", "max_completion_tokens"),
        (FakeAnthropic, "https://api.anthropic.com/v1/messages", "max_tokens"),
    ],
)
async def test_the_vendors_own_host_takes_its_usual_variable(fake, url, limit_key, monkeypatch):
    sent = []

    async def record(self, method, url, **request):
        sent.append((url, request))
        answer = json.dumps(fake().encode(AssistantMessage("Hi"))).encode()
        return Response(200, httpx.Headers(), answer)

    vendor = VENDORS[fake]
    monkeypatch.setattr(HttpClient, "request", record)
    monkeypatch.setenv(f"{vendor.upper()}_BASE_URL", "http://127.0.0.1/elsewhere")
    model = connect(f"{vendor}:x", **{f"{vendor.upper()}_API_KEY": KEY})
    async with contextlib.aclosing(model):
        await model.complete(ModelRequest("", [HELLO], max_output_tokens=9))
    [(address, request)] = sent
    assert address == url
    assert KEY in str(request["headers"])
    assert json.loads(request["content"])[limit_key] == 9


@pytest.mark.parametrize(
    ("fake", "path", "reached"),
    [
        (FakeOpenAI, "/v1/", "/v1/chat/completions"),
        (FakeOpenAI, "/v1/chat/completions", "/v1/chat/completions"),
        (FakeAnthropic, "", "/v1/messages"),
        (FakeAnthropic, "/proxy/v1", "/proxy/v1/messages"),
    ],
)
async def test_base_url_is_taken_as_people_paste_it(fake, path, reached):
    server = fake("Hi")
    await ask(server, path=path)
    assert server.requests[0].path == reached


# Ordinary calls


@both
async def test_text_calls_and_usage_come_back(fake):
    answer = AssistantMessage("稍等", (ToolCall("a", "lookup", '{"n":7}'),), Usage(100, 5, 60))
    server = fake(answer)
    assert await ask(server, tools=[LOOKUP]) == answer
    [request] = server.requests
    assert request.body["model"] == "small:7b"
    assert (request.last_text, request.tool_names) == ("Hello", ["lookup"])


@both
async def test_hung_calls_hold_up_no_other_and_can_be_cancelled(fake):
    async def answer(request):
        return await trio.sleep_forever() if request.last_text == "hang" else "Hi"

    server = fake(answer)
    async with client_of(server) as model, trio.open_nursery() as nursery:
        for _ in range(20):
            nursery.start_soon(model.complete, ModelRequest("", [UserMessage("hang")]))
        await server.wait_for_requests(20)
        with trio.fail_after(10):
            assert (await model.complete(ModelRequest("", [HELLO]))).text == "Hi"
        nursery.cancel_scope.cancel()


# Failures


@both
@pytest.mark.parametrize(
    ("status", "passing", "advice"),
    [
        (302, False, "base_url"),
        (400, False, "model's name"),
        (401, False, "api_key_env"),
        (404, False, "base_url"),
        (408, True, "waiting"),
        (409, True, "busy"),
        (429, True, "rate limit"),
        (500, True, "failing"),
        (529, True, "overloaded"),
    ],
)
async def test_a_refusal_is_one_attempt_told_in_our_own_words(fake, status, passing, advice):
    server = fake(refusal(status, f"Their words, with {KEY}", location="/v1/moved"))
    with pytest.raises(ModelError, match=f"HTTP {status}.*{advice}") as caught:
        await ask(server)
    assert caught.value.passing is passing
    assert "Their words" not in str(caught.value)
    assert caught.value.__context__ is None
    assert len(server.requests) == 1


@both
async def test_a_rate_limit_carries_its_delay_and_is_never_an_overflow(fake):
    with pytest.raises(ModelError) as caught:
        await ask(fake(refusal(429, "prompt is too long for this minute", **{"retry-after": "7"})))
    assert (caught.value.passing, caught.value.retry_after) == (True, 7)


@both
@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", b'{"choices": [', b"[" * 100_000, [], {"choices": []}, {"error": "busy"}],
    ids=lambda body: str(body)[:20],
)
async def test_a_garbled_success_is_passing(fake, body):
    with pytest.raises(ModelError, match="HTTP 200") as caught:
        await ask(fake(Raw(body=body)))
    assert caught.value.passing


@pytest.mark.parametrize("vendor", VENDORS.values())
async def test_a_server_that_is_down_is_passing(vendor):
    with trio.socket.socket() as closed:
        await closed.bind(("127.0.0.1", 0))
        model = connect(f"{vendor}:x", f"http://127.0.0.1:{closed.getsockname()[1]}")
        async with contextlib.aclosing(model):
            with pytest.raises(ModelError, match="Could not connect") as caught:
                await model.complete(ModelRequest("", [HELLO]))
    assert caught.value.passing


@pytest.mark.parametrize(
    ("fake", "answer"),
    [
        (FakeOpenAI, Raw(400, {"error": {"code": "context_length_exceeded"}})),
        (FakeOpenAI, refusal(400, "This model's maximum context length is 4096 tokens.")),
        (FakeOpenAI, refusal(400, "The prompt is longer than the maximum model length of 2048.")),
        (FakeOpenAI, refusal(400, "request (6010 tokens) exceeds the available context size")),
        (FakeOpenAI, refusal(400, "prompt too long; exceeded max context length by 4 tokens")),
        (FakeOpenAI, refusal(500, "the input length exceeds the context length")),
        (FakeOpenAI, refusal(200, "This endpoint's maximum context length is 8192 tokens.")),
        (FakeOpenAI, Raw(413, b"<html>")),
        (FakeAnthropic, refusal(400, "prompt is too long: 200251 tokens > 200000 maximum")),
        (FakeAnthropic, refusal(400, "input length and `max_tokens` exceed context limit")),
        (FakeAnthropic, Raw(body={"content": [], "stop_reason": "model_context_window_exceeded"})),
    ],
)
async def test_an_overflow_is_known_by_any_spelling(fake, answer):
    with pytest.raises(ContextOverflow):
        await ask(fake(answer))


# Compatible servers


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": None, "tool_calls": None}, ""),
        ({"content": "Hi", "reasoning_content": "Hmm", "reasoning": "Hmm"}, "Hi"),
        ({"content": [{"type": "thinking", "text": "Hmm"}, {"type": "text", "text": "Hi"}]}, "Hi"),
        ({"content": "Half an emoji \ud83d"}, "Half an emoji ?"),
        ({"content": "The maximum context length is 9"}, "The maximum context length is 9"),
    ],
)
async def test_only_the_answer_becomes_text(message, text):
    assert await ask(FakeOpenAI(completion(**message))) == AssistantMessage(text)


async def test_calls_get_unique_ids_and_arguments_as_text():
    function = {"name": "lookup", "arguments": {"n": 7}}
    written = [{"id": i, "function": function} for i in (None, "", "a", "a", "call_1", 3)]
    earlier = [HELLO, call("lookup"), ToolResult("call_1", "none")]
    answer = await ask(FakeOpenAI(completion(tool_calls=written)), *earlier)
    assert len({call.id for call in answer.calls} - {"", "call_1"}) == 6
    assert answer.calls[2].id == "a"
    assert {call.arguments for call in answer.calls} == {'{"n":7}'}


UNTIDY = [
    UserMessage("One"),
    AssistantMessage(" "),
    UserMessage("Two"),
    AssistantMessage(calls=(ToolCall("f.x:0", "look up", '{"n": '),)),
    ToolResult("f.x:0", "Bad JSON", failed=True),
    AssistantMessage(calls=(ToolCall("f.x:0", "lookup", '{"n": 7}'),)),
    ToolResult("f.x:0", "Shipped"),
    UserMessage("Three"),
]


async def test_openai_is_sent_a_tidy_history():
    server = FakeOpenAI("Hi")
    await ask(server, *UNTIDY)
    system, user, bad, _, good, result, last = server.requests[0].messages
    assert system == {"role": "system", "content": "Be brief."}
    assert user == {"role": "user", "content": "One\n\nTwo"}
    assert bad["tool_calls"][0]["function"] == {"name": "look_up", "arguments": "{}"}
    assert good["tool_calls"][0]["function"] == {"name": "lookup", "arguments": '{"n":7}'}
    assert result == {"role": "tool", "tool_call_id": "f.x:0", "content": "Shipped"}
    assert last == {"role": "user", "content": "Three"}
    assert set(server.requests[0].body) == {"model", "messages"}


async def test_anthropic_is_sent_a_tidy_history_with_cache_breakpoints():
    server = FakeAnthropic("Hi")
    await ask(server, *UNTIDY)
    [request] = server.requests
    assert [m["role"] for m in request.messages] == ["user", "assistant"] * 2 + ["user"]
    _, [bad], [failure], [good], [result, last] = (m["content"] for m in request.messages)
    assert (bad["input"], good["input"], failure["is_error"]) == ({}, {"n": 7}, True)
    assert bad["id"] == failure["tool_use_id"] == "f_x_0"
    assert good["id"] == result["tool_use_id"] != bad["id"]
    assert all("cache_control" in block for block in (request.body["system"][0], failure, last))
    assert json.dumps(request.body).count("cache_control") == 3
    assert request.headers["anthropic-version"]


async def test_a_servers_demands_are_learned_once():
    def strict(request):
        roles = " ".join(message["role"] for message in request.messages)
        if "max_tokens" in request.body:
            return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if "tool user" in roles:
            return refusal(400, "Unexpected role 'user' after role 'tool'")
        return "Hi"

    server = FakeOpenAI(strict)
    async with client_of(server) as model:
        for _ in range(2):
            assert (await model.complete(ModelRequest("", UNTIDY, (), 9))).text == "Hi"
    assert len(server.requests) == 4
    assert server.requests[-1].body["max_completion_tokens"] == 9


async def test_a_demand_that_cannot_be_met_ends_in_an_error():
    server = FakeOpenAI(refusal(400, "Conversation roles must alternate"))
    with pytest.raises(ModelError, match="HTTP 400"):
        await ask(server)
    assert len(server.requests) == 2


async def handed_back(server, *, to="small:7b"):
    """The server's first answer, as it is sent to the model `to` after a trip through storage."""
    answer = await ask(server)
    assert answer.text == ""
    stored = msgspec.json.decode(msgspec.json.encode(answer), type=AssistantMessage)
    await ask(server, HELLO, stored, ToolResult("a", "Shipped"), name=to)
    return server.requests[-1].messages[-2]


async def test_reasoning_behind_a_call_goes_back_to_the_same_model_only():
    signed = {"id": "a", "function": {"name": "lookup"}, "extra_content": {"signature": "s"}}
    server = FakeOpenAI(completion(tool_calls=[signed], reasoning_content="Hmm", reasoning="Hm"))
    message = await handed_back(server)
    assert set(message) == {"role", "content", "tool_calls", "reasoning_content"}
    assert message["tool_calls"][0]["extra_content"] == {"signature": "s"}
    other = json.dumps(await handed_back(server, to="other"))
    assert "Hmm" not in other
    assert "signature" not in other


async def test_anthropics_signed_thinking_goes_back_unchanged():
    content = [
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "redacted_thinking", "data": "d"},
        {"type": "tool_use", "id": "a", "name": "lookup", "input": {}},
    ]
    assert (await handed_back(FakeAnthropic(Raw(body={"content": content}))))["content"] == content


# Images


@pytest.mark.parametrize(
    ("fake", "block"),
    [
        (FakeOpenAI, {"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGOA=="}}),
        (
            FakeAnthropic,
            {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/gif", "data": "R0lGOA=="},
            },
        ),
    ],
)
async def test_an_image_follows_its_message_and_its_heading(fake, block):
    server, image = fake("A cat"), Image("[counterpart] [image]", "image/gif", b"GIF8")
    async with client_of(server) as model:
        await model.complete(ModelRequest("", [HELLO, UserMessage("Well?")], images={0: [image]}))
    [message] = server.requests[0].messages
    assert [part.get("text", part) for part in message["content"]] == [
        "Hello",
        image.heading,
        block,
        "Well?",
    ]


async def test_a_server_without_vision_is_not_taken_to_be_failing():
    with pytest.raises(ModelError, match="takes no images") as caught:
        await ask(FakeOpenAI(refusal(500, "image input is not supported")))
    assert not caught.value.passing
