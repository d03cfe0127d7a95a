"""The HTTP face by itself, over a runtime that only records its calls."""

import httpx
import pytest
import structlog.testing
import trio
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

from trilogue.api.bodies import MAX_BODY
from trilogue.api.http import asgi_app
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.views import Listing

TOKEN = "a-token-for-the-tests"
BEARER = {"authorization": f"Bearer {TOKEN}"}


class Recorder:
    troubles = ()
    failure = None

    def __init__(self):
        self.calls = []

    async def call(self, name, arguments, *, caller):
        self.calls.append((name, arguments, caller.name))
        if self.failure:
            raise self.failure
        return Listing([name])

    def authenticate(self, token):
        return None

    async def problems(self):
        return self.troubles


class Endless(httpx.AsyncByteStream):
    read = 0

    def __aiter__(self):
        return self

    async def __anext__(self):
        self.read += 2**16
        return b" " * 2**16


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1:8470")


async def post_stream(http, stream, headers):
    request = http.build_request("POST", "/api/account_list", headers=headers)
    request.stream = stream
    return await http.send(request)


def refusal(response):
    body = response.json()
    assert list(body) == ["error"]
    assert list(body["error"]) == ["code", "message"]
    return response.status_code, body["error"]["code"]


@pytest.fixture
def runtime():
    return Recorder()


@pytest.fixture(params=["", "/chat"], ids=["alone", "mounted"])
async def http(request, runtime):
    app = asgi_app(runtime, token=TOKEN, allowed_origins=["https://Desk.example:443/"])
    if request.param:
        app = Starlette(routes=[Mount(request.param, app)])
    async with client_of(app) as client:
        client.base_url = f"http://127.0.0.1:8470{request.param}"
        yield client


async def test_every_operation_is_served_and_acts_as_admin(http, runtime):
    names = [name for name, operation in OPERATIONS.items() if "admin" in operation.roles]
    for name in names:
        response = await http.post(f"/api/{name}", json={"account": "小店"}, headers=BEARER)
        assert (response.status_code, response.json()) == (200, {"items": [name], "next": None})
    assert runtime.calls == [(name, {"account": "小店"}, "admin") for name in names]


@pytest.mark.parametrize("body", [b"", b" \r\n"])
async def test_an_empty_body_is_an_empty_object(http, runtime, body):
    await http.post("/api/account_list", content=body, headers=BEARER)
    assert runtime.calls == [("account_list", {}, "admin")]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"account": ', "truncated"),
        (b"account=shop", "malformed"),
        (b"[]", "got array"),
        (b"null", "got null"),
        (b'{"text": "\xff"}', "UTF-8"),
        (b'{"text": "\\ud800 stands alone"}', "surrogate"),
        (b'{"limit": NaN}', "malformed"),
        (b'{"limit": 1e999}', "out of range"),
        pytest.param(b'{"a":' * 100_000, "nested too deeply", id="deep"),
    ],
)
async def test_a_body_that_is_no_json_object_is_refused_with_its_cause(http, runtime, body, cause):
    response = await http.post("/api/account_list", content=body, headers=BEARER)
    assert refusal(response) == (400, "IM_INVALID")
    assert cause in response.text
    assert not runtime.calls


async def test_an_endless_body_is_refused_at_the_limit(http):
    body = Endless()
    response = await post_stream(http, body, BEARER)
    assert refusal(response) == (413, "IM_TOO_LARGE")
    assert body.read == MAX_BODY + 2**16


async def test_the_longest_text_fits_however_it_is_escaped(http):
    body = b'{"text": "' + b"\\ud83d\\ude00" * 100_000 + b'"}'
    assert (await http.post("/api/manual_send", content=body, headers=BEARER)).status_code == 200


@pytest.mark.parametrize("code", Code)
async def test_each_refusal_keeps_its_code_and_message(http, runtime, code):
    runtime.failure = TrilogueError(code, "The cause.")
    response = await http.post("/api/account_list", headers=BEARER)
    assert response.json() == {"error": {"code": code.value, "message": "The cause."}}
    assert response.status_code >= 400
    assert (response.status_code == 404) == code.endswith("NOT_FOUND")


async def test_a_crash_is_logged_and_its_text_shown_nowhere(http, runtime):
    runtime.failure = KeyError("hunter2")
    with structlog.testing.capture_logs() as logs:
        response = await http.post("/api/account_list", headers=BEARER)
    assert refusal(response) == (500, "IM_INTERNAL")
    assert [entry["error"] for entry in logs] == ["KeyError"]
    assert "hunter2" not in response.text + repr(logs)


async def test_wrong_paths_and_methods(http):
    for path in ("/api", "/api/account_list/"):
        assert refusal(await http.post(path, headers=BEARER)) == (404, "IM_NOT_FOUND")
    fetched = await http.get("/api/account_list", headers=BEARER)
    assert refusal(fetched) == (405, "IM_METHOD_NOT_ALLOWED")
    assert fetched.headers["allow"] == "POST"


@pytest.mark.parametrize(
    "given",
    [None, "", "Bearer", "Bearer x", f"Bearer {TOKEN}x", TOKEN, f"Basic {TOKEN}", b"\xe9 \xe9"],
)
async def test_without_the_token_nothing_is_read_or_revealed(http, runtime, given):
    headers = {} if given is None else {"authorization": given}
    body = Endless()
    answers = [
        await post_stream(http, body, headers),
        await http.post("/api/no_such_thing", headers=headers),
        await http.get("/api/account_list", headers=headers),
        await http.get("/elsewhere", params={"token": TOKEN}, headers=headers),
    ]
    assert {refusal(answer) for answer in answers} == {(401, "IM_UNAUTHORIZED")}
    assert len({answer.text for answer in answers}) == 1
    assert (body.read, runtime.calls) == (0, [])


@pytest.mark.parametrize(
    "origin",
    [
        "https://other.example",
        "null",
        "",
        "http://127.0.0.1:8471",
        "https://127.0.0.1:8470",
        "http://desk.example",
        "https://desk.example.other.example",
    ],
)
async def test_a_foreign_origin_is_refused_even_with_the_token(http, runtime, origin):
    response = await http.post("/api/account_list", headers=BEARER | {"origin": origin})
    assert refusal(response) == (403, "IM_FOREIGN_ORIGIN")
    assert not runtime.calls


async def test_the_host_header_cannot_make_an_origin_our_own(http):
    headers = BEARER | {"origin": "http://other.example:8470", "host": "other.example:8470"}
    assert (await http.post("/api/account_list", headers=headers)).status_code == 403


@pytest.mark.parametrize("origin", ["http://127.0.0.1:8470", "http://localhost:8470"])
async def test_our_own_origin_is_accepted_and_still_needs_the_token(http, origin):
    headers = {"origin": origin}
    assert (await http.post("/api/account_list", headers=headers)).status_code == 401
    assert (await http.post("/api/account_list", headers=BEARER | headers)).status_code == 200


async def test_a_page_of_an_allowed_origin_can_call_and_read_errors(http):
    page = {"origin": "https://desk.example"}
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization, content-type",
    }
    answers = [
        await http.options("/api/account_list", headers=page | asking),
        await http.post("/api/account_list", headers=page | BEARER),
        await http.post("/api/account_list", headers=page),
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 401]
    assert {answer.headers["access-control-allow-origin"] for answer in answers} == {page["origin"]}


async def test_health_needs_no_token_and_tells_one_fact(autojump_clock, http, runtime):
    well = await http.get("/healthz")
    runtime.troubles = ["The shop is stuck."]
    await trio.sleep(1)
    unwell = await http.get("/healthz")
    assert (well.status_code, well.json()) == (200, {"healthy": True})
    assert (unwell.status_code, unwell.json()) == (503, {"healthy": False})


async def test_a_host_names_its_own_callers_and_keeps_its_own_routes(runtime):
    async def authenticate(request):
        return {"s1": "night-shift"}.get(request.cookies.get("session"))

    home = Route("/", lambda request: PlainTextResponse("home"))
    host = Starlette(routes=[home, Mount("/chat", asgi_app(runtime, authenticate=authenticate))])
    async with client_of(host) as http:
        assert (await http.get("/")).text == "home"
        for headers in ({}, {"cookie": "session=s2"}, {"authorization": "Bearer "}):
            refused = await http.post("/chat/api/account_list", headers=headers)
            assert refusal(refused) == (401, "IM_UNAUTHORIZED")
        await http.post("/chat/api/account_list", headers={"cookie": "session=s1"})
    assert runtime.calls == [("account_list", {}, "night-shift")]


async def test_extra_routes_are_guarded_like_the_rest_and_know_their_caller(runtime):
    async def greet(request):
        if request.query_params:
            raise TrilogueError(Code.INVALID, "No keys, please.")
        return PlainTextResponse(f"Hello, {request.user.name}")

    routes = [Route("/api/greet", greet, methods=["POST"])]
    async with client_of(asgi_app(runtime, token=TOKEN, extra_routes=routes)) as http:
        assert (await http.post("/api/greet", headers=BEARER)).text == "Hello, admin"
        assert refusal(await http.post("/api/greet")) == (401, "IM_UNAUTHORIZED")
        foreign = await http.post("/api/greet", headers=BEARER | {"origin": "https://a.example"})
        assert refusal(foreign) == (403, "IM_FOREIGN_ORIGIN")
        assert refusal(await http.post("/api/greet?a=1", headers=BEARER)) == (400, "IM_INVALID")
        await http.post("/api/account_list", headers=BEARER)
    assert runtime.calls == [("account_list", {}, "admin")]


@pytest.mark.parametrize("token", [None, ""])
def test_the_api_cannot_be_left_open(runtime, token):
    with pytest.raises(ValueError, match="token or an authenticate"):
        asgi_app(runtime, token=token)


@pytest.mark.parametrize("given", [["*"], ["desk.example"], ["https://a.example/x"], "https://a.b"])
def test_an_allowed_origin_must_be_an_origin(runtime, given):
    with pytest.raises(ValueError, match="list of origins"):
        asgi_app(runtime, token=TOKEN, allowed_origins=given)
