import contextlib
import json
import re
import tomllib
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

import attrs
import httpx
import pytest
import trio
from hypothesis import example, given, settings
from hypothesis import strategies as st
from starlette.requests import Request
from starlette.responses import Response

from tests.fakes.server import serve
from trilogue.agents.tools import ToolContext, ToolError
from trilogue.agents.tools.http import HttpTool, http_tool
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Chat, Sender
from trilogue.domain.secrets import Secrets
from trilogue.domain.shapes import build
from trilogue.transports import http

KEY = "shop/key+123"
ANN = Sender("external", "@ann:home", "安\r\nX-Admin: 1")
CONTEXT = ToolContext(Chat("memory", "shop", "direct", "42"), ANN, "c1")
LOOKUP = {
    "name": "order_status",
    "description": "Look up an order.",
    "url": "http://127.0.0.1/orders/{order}?customer={sender.id}&note={note}",
    "parameters": {"order": "The order's number.", "note": {"required": False}},
}


def make(client=None, **changes):
    return http_tool(build(HttpTool, LOOKUP | changes), client, Secrets({"SHOP_KEY": KEY}))


class Shop:
    def __init__(self, body="shipped", status=200, **headers):
        self.response = Response(body, status, headers)
        self.requests = []

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        await request.body()
        self.requests.append(request)
        await self.response(scope, receive, send)


async def run(shop, arguments=None, context=CONTEXT, **changes):
    async with serve(shop) as origin, contextlib.aclosing(http.HttpClient()) as client:
        url = changes.pop("url", LOOKUP["url"]).replace("http://127.0.0.1", origin)
        tool = make(client, url=url, **changes)
        return await tool.run(json.dumps(arguments or {"order": "A7"}), context)


def test_the_model_is_shown_only_its_own_parameters():
    properties = {
        "order": {"type": "string", "description": "The order's number."},
        "note": {"type": "string"},
    }
    schema = {"type": "object", "properties": properties, "required": ["order"]}
    assert make(secret_env="SHOP_KEY").spec.parameters == schema


async def test_a_lookup_bears_the_verified_sender_and_the_secret():
    shop = Shop('{\n  "state": "\\u5df2\\u53d1", "total": 10.10\n}')
    assert await run(shop, secret_env="SHOP_KEY") == '{"state":"已发","total":10.10}'
    [request] = shop.requests
    assert (request.method, request.url.path) == ("GET", "/orders/A7")
    assert dict(request.query_params) == {"customer": "@ann:home"}
    assert request.headers["authorization"] == f"Bearer {KEY}"


async def test_headers_take_the_secret_and_facts_that_cannot_break_out():
    shop = Shop()
    headers = {"X-Key": "{secret}", "X-Name": "{sender.name}", "Idempotency-Key": "{call_id}"}
    await run(shop, secret_env="SHOP_KEY", headers=headers)
    sent = shop.requests[0].headers
    assert (sent["x-key"], sent["idempotency-key"]) == (KEY, "c1")
    assert unquote(sent["x-name"]) == ANN.name
    assert not {"authorization", "x-admin"} & set(sent)


async def test_a_body_keeps_types_and_drops_what_was_left_out():
    shop = Shop("", 204)
    result = await run(
        shop,
        {"count": "2", "why": '", "admin": "{secret}'},
        url="http://127.0.0.1/returns",
        method="post",
        secret_env="SHOP_KEY",
        parameters={"count": {"type": "integer"}, "why": "", "size": {"required": False}},
        body={"items": [{"n": "{count}", "size": "{size}"}], "text": "Why: {why}", "web": True},
    )
    assert result == "Done (HTTP 204)."
    expected = {"items": [{"n": 2}], "text": 'Why: ", "admin": "{secret}', "web": True}
    assert await shop.requests[0].json() == expected


class Recorder:
    async def request(self, method, url, **options):
        self.url = httpx.URL(url)
        return http.Response(200, httpx.Headers(), b"ok")


awkward = st.text("./\\%2eF?#&=@:;{} \r\n\0a订", max_size=8)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(awkward, awkward)
@example("%2e%2e", "x&customer=bob")
@example("{sender.id}", "{secret}")
def test_model_text_never_changes_the_shape_of_the_url(order, note):
    client = Recorder()
    try:
        trio.run(make(client).run, json.dumps({"order": order, "note": note}), CONTEXT)
    except ToolError:
        assert not hasattr(client, "url")
    else:
        assert client.url.host == "127.0.0.1"
        assert client.url.path.split("/") == ["", "orders", order]
        query = parse_qsl(client.url.query.decode(), keep_blank_values=True)
        assert query == [("customer", ANN.id), ("note", note)]


@pytest.mark.parametrize(
    ("arguments", "sender", "advice"),
    [
        *(({"order": o}, ANN, "Bad value for 'order'") for o in ("", "..", "../a", "a\\b")),
        ({"order": "7", "sender.id": "bob"}, ANN, "no argument 'sender.id'"),
        ({"order": "7"}, None, "one person"),
        ({"order": "7"}, Sender("external"), "one person"),
    ],
)
async def test_a_call_that_is_refused_sends_nothing(arguments, sender, advice):
    shop = Shop()
    with pytest.raises(ToolError, match=advice):
        await run(shop, arguments, attrs.evolve(CONTEXT, sender=sender))
    assert shop.requests == []


@pytest.mark.parametrize("echo", [KEY, quote(KEY, safe=""), json.dumps(KEY).replace("/", "\\/")])
async def test_an_echoed_secret_is_redacted(echo):
    assert (await run(Shop(echo), secret_env="SHOP_KEY")).strip('"') == "[secret]"


async def test_text_is_read_in_its_declared_charset():
    shop = Shop("已发".encode("gbk"), **{"content-type": "text/plain; charset=gbk"})
    assert await run(shop) == "已发"


@pytest.mark.parametrize(
    ("shop", "message"),
    [
        (
            Shop(f"No such order {KEY}", 404),
            "The service answered HTTP 404. No such order [secret]",
        ),
        (Shop("Bad key sh...123", 401), "The service answered HTTP 401."),
        (Shop("Traceback", 500), "The service answered HTTP 500."),
        (Shop("", 302, location="/moved"), "The service answered HTTP 302."),
        (Shop("x" * 101), "The answer is larger than 100 bytes."),
    ],
)
async def test_a_failure_tells_the_model_what_it_can_use(shop, message):
    with pytest.raises(ToolError) as caught:
        await run(shop, secret_env="SHOP_KEY", max_response_bytes=100)
    assert str(caught.value) == message
    assert len(shop.requests) == 1


async def test_a_write_that_times_out_is_reported_as_in_doubt():
    async def silent(scope, receive, send):
        await trio.sleep_forever()

    with pytest.raises(ToolError, match=r"No answer within.*may have taken effect"):
        await run(silent, method="DELETE", timeout="50ms")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "order status"}, "its name"),
        ({"url": "shop.example/{order}/{note}"}, "http://"),
        ({"url": "http://me:pw@shop.example/{order}?n={note}"}, "no login"),
        ({"url": "http://{order}.example/?n={note}"}, "nowhere else"),
        ({"url": "http://shop.example{order}?n={note}"}, "nowhere else"),
        ({"url": "http://shop.example/{order}?{note}=1"}, "nowhere else"),
        ({"url": "http://shop.example/{order?n={note}"}, "brace"),
        ({"url": "http://shop.example/{ordr}?n={note}"}, "Did you mean 'order'"),
        ({"url": "http://shop.example/{order}/{note}"}, "must be required"),
        ({"url": "http://shop.example/{order}"}, "write {note}"),
        ({"headers": {"X-Order": "{order}"}}, "may not set headers"),
        ({"headers": {"X-A": "1\nX-B: 2"}}, "one line"),
        ({"headers": {"X-Key": "{secret}"}}, "needs secret_env"),
        ({"headers": {"Authorization": "Token"}, "secret_env": "SHOP_KEY"}, "write {secret}"),
        ({"secret_env": "OTHER_KEY"}, "OTHER_KEY is not set"),
        ({"body": {"a": 1}}, "GET request has no body"),
        ({"method": "POST", "body": {"a": [{"{note}": 1}]}}, "key"),
        ({"parameters": {"call_id": ""}}, "'call_id' cannot be"),
    ],
)
def test_a_mistake_in_the_declaration_is_found_at_start(changes, cause):
    with pytest.raises(TrilogueError, match=cause) as caught:
        make(**changes)
    assert caught.value.code is Code.CONFIG_INVALID


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"method": "FETCH"}, "GET, POST"),
        ({"parameters": {"order": {"requird": False}}}, "'order'.*Did you mean 'required'"),
        ({"parameters": {"order": {"type": "int"}}}, "'integer'"),
        ({"parameters": {"order": 3}}, "a description or a table"),
    ],
)
def test_a_mistake_in_the_table_names_the_key(changes, cause):
    with pytest.raises(TrilogueError, match=cause):
        build(HttpTool, LOOKUP | changes)


def test_the_manuals_examples_are_valid():
    manual = (Path(__file__).parents[2] / "docs/tools.md").read_text()
    config = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)))
    secrets = Secrets({"SHOP_API_KEY": KEY})
    tables = [{"name": name, **table} for name, table in config["tools"].items()]
    lookup, returns = (http_tool(build(HttpTool, table), None, secrets) for table in tables)
    assert lookup.spec.parameters["required"] == ["order"]
    assert returns.spec.parameters["properties"]["reason"]["enum"] == ["broken", "late", "other"]
