import contextlib

import pytest
import trio
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from tests.fakes.server import serve
from tests.transports.support import dead_url, until, wired
from trilogue.transports import TransportError
from trilogue.transports.http import HttpClient, http_url


async def app(scope, receive, send):
    request = Request(scope, receive)
    match request.url.path:
        case "/hang":
            await trio.sleep_forever()
        case "/large":
            response = Response(b"x" * 2**20)
        case "/moved":
            response = RedirectResponse("/")
        case "/busy":
            response = Response("<html>", 429, {"retry-after": request.query_params["after"]})
        case _:
            body = (await request.body()).decode()
            seen = {"query": request.url.query, "headers": request.headers.items(), "body": body}
            response = JSONResponse(seen)
    await response(scope, receive, send)


@pytest.fixture
async def wire():
    async with serve(app) as url, wired(url) as wire:
        yield wire


@pytest.fixture
async def http(wire):
    async with contextlib.aclosing(HttpClient()) as client:
        yield client


async def test_params_join_the_query_and_headers_replace_the_defaults(http, wire):
    response = await http.request(
        "POST", f"{wire.url}/?a=1", params={"b": 2}, json={"é": 1}, headers={"User-Agent": "mine"}
    )
    seen = response.json()
    assert (seen["query"], seen["body"]) == ("a=1&b=2", '{"é":1}')
    assert [value for name, value in seen["headers"] if name == "user-agent"] == ["mine"]
    assert ["accept-encoding", "identity"] in seen["headers"]


async def test_requests_in_turn_share_one_connection(http, wire):
    for _ in range(3):
        await http.request("GET", wire.url)
    assert wire.connections == 1


async def test_no_request_waits_behind_hung_ones(http, wire, nursery):
    for _ in range(20):
        nursery.start_soon(http.request, "GET", f"{wire.url}/hang")
    await until(lambda: wire.requests.count(b"/hang") == 20)
    assert (await http.request("GET", wire.url)).status == 200
    nursery.cancel_scope.cancel()


async def test_a_silent_server_times_out(http, wire):
    with pytest.raises(TransportError, match=r"No answer within 0\.05 s"):
        await http.request("GET", f"{wire.url}/hang", timeout=0.05)


async def test_an_oversized_answer_is_refused_and_the_client_carries_on(http, wire):
    with pytest.raises(TransportError, match="larger than 1000 bytes"):
        await http.request("GET", f"{wire.url}/large", max_body=1000)
    assert len((await http.request("GET", f"{wire.url}/large", max_body=2**20)).body) == 2**20


async def test_a_redirect_is_not_followed(http, wire):
    assert (await http.request("GET", f"{wire.url}/moved")).status == 307


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("soon", None), ("9" * 400, None)])
async def test_retry_after(http, wire, header, seconds):
    response = await http.request("GET", f"{wire.url}/busy", params={"after": header})
    assert response.retry_after == seconds
    with pytest.raises(TransportError, match="not JSON"):
        response.json()


@pytest.mark.parametrize(
    "options",
    [{"headers": {"key": "sécret"}}, {"headers": {"key": "secret\n"}}, {"json": "secret\ud800"}],
)
async def test_a_request_that_cannot_be_sent_fails_without_quoting_it(http, wire, options):
    with pytest.raises(TransportError) as caught:
        await http.request("POST", wire.url, **options)
    assert "cret" not in str(caught.value)
    assert caught.value.__context__ is None
    assert not wire.requests


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/", "http://127.0.0.1:99999/", "http://[", ""])
async def test_an_unusable_url_is_a_transport_error(http, url):
    with pytest.raises(TransportError):
        await http.request("GET", url)


async def test_an_exception_from_authorize_passes_through_and_nothing_leaves(http, wire):
    async def refuse():
        raise LookupError

    with pytest.raises(LookupError):
        await http.request("POST", wire.url, authorize=refuse)
    await until(lambda: wire.connections)
    assert not wire.requests


async def test_a_failed_tls_handshake_comes_before_authorization(http, wire):
    async def authorize():
        pytest.fail("Authorized with no connection")

    with pytest.raises(TransportError, match="Could not connect"):
        await http.request("GET", wire.url.replace("http", "https"), authorize=authorize)


async def test_loopback_never_goes_through_a_proxy(http, wire, monkeypatch):
    with dead_url() as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        assert (await http.request("GET", wire.url)).status == 200


def test_a_base_url_is_tidied():
    assert http_url(" https://example.org/api/ ") == "https://example.org/api"


@pytest.mark.parametrize(
    "url",
    ["example.org", "ftp://example.org", "http://a:b@example.org", "http://x:99999", "http://x?y"],
)
def test_a_bad_base_url_is_refused(url):
    with pytest.raises(ValueError, match="Expected a URL"):
        http_url(url)
