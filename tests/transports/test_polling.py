"""What the transports that poll over HTTP have in common, beyond the contract suite."""

import logging
import traceback

import pytest
import trio
from starlette.responses import JSONResponse, Response

from tests.fakes import matrix, telegram
from tests.fakes.server import serve
from tests.transports.support import (
    EVERYTHING,
    Inbox,
    allow,
    connect,
    dead_url,
    listening,
    until,
    wired,
)
from trilogue.transports import (
    Outgoing,
    Refused,
    Retry,
    TransportError,
    Unauthorized,
    Unknown,
)
from trilogue.transports.matrix import MatrixTransport
from trilogue.transports.telegram import TelegramTransport


class Telegram(telegram.FakeTelegram):
    transport, conversation = TelegramTransport(), str(telegram.ANN["id"])
    poll_call, send_call = "getUpdates", "sendMessage"
    slow_down = JSONResponse({"ok": False, "parameters": {"retry_after": 1000}}, 429)

    def write(self, text):
        self.say(telegram.ANN, text)


class Matrix(matrix.FakeMatrix):
    transport, conversation = MatrixTransport(), matrix.ROOM
    poll_call, send_call = "sync", "send"
    slow_down = JSONResponse({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 1_000_000}, 429)

    def write(self, text):
        self.post(matrix.text(text))


@pytest.fixture(params=[Telegram, Matrix])
def platform(request):
    return request.param()


@pytest.fixture
async def wire(platform):
    async with serve(platform) as url, wired(url) as wire:
        yield wire


@pytest.fixture
async def connection(platform, wire):
    async with connect(platform.transport, wire.url, platform.token) as connection:
        await connection.identify()
        yield connection


@pytest.fixture
def reply(platform):
    platform.write("Hello")
    return Outgoing(platform.conversation, "", "Good day", "key-1")


def polls(platform):
    return [arguments for call, arguments in platform.calls if call == platform.poll_call]


async def test_a_quiet_account_is_running_without_waiting_out_a_long_poll(connection, platform):
    async with listening(connection) as inbox:
        await until(lambda: len(polls(platform)) == 2)
        assert [int(poll["timeout"]) > 0 for poll in polls(platform)] == [False, True]
        assert inbox.messages == []


async def test_a_server_that_does_not_hold_polls_is_not_hammered(connection, platform):
    platform.holds_polls = False
    started = trio.current_time()
    async with listening(connection):
        await until(lambda: len(polls(platform)) >= 4)
    assert trio.current_time() - started >= 0.5


@pytest.mark.parametrize("answer", [Response("<html>", 502), Response("<html>"), JSONResponse([])])
async def test_a_nonsensical_poll_is_a_passing_fault(connection, platform, answer):
    platform.overrides[platform.poll_call].append(answer)
    inbox = Inbox()
    with pytest.raises(TransportError) as caught:
        await connection.listen(EVERYTHING, inbox)
    assert not isinstance(caught.value, Unauthorized)
    assert inbox.pages == []


async def test_a_rate_limit_carries_the_platforms_delay(connection, platform, reply):
    platform.overrides[platform.poll_call].append(platform.slow_down)
    with pytest.raises(TransportError) as caught:
        await connection.listen(EVERYTHING, Inbox())
    assert caught.value.retry_after == 1000

    in_a_header = Response("<html>", 429, {"retry-after": "7"})
    platform.overrides[platform.send_call] += [platform.slow_down, in_a_header]
    outcomes = [await connection.send(reply, allow) for _ in range(2)]
    assert [(type(outcome), outcome.delay) for outcome in outcomes] == [(Retry, 1000), (Retry, 7)]


async def test_a_wrong_address_is_not_blamed_on_the_token(platform, wire):
    async with connect(platform.transport, f"{wire.url}/elsewhere", platform.token) as connection:
        with pytest.raises(TransportError, match="base_url") as caught:
            await connection.identify()
    assert not isinstance(caught.value, Unauthorized)


async def test_a_refused_connection_is_never_authorized(platform, reply):
    async def authorize():
        pytest.fail("Authorized with no connection")

    with dead_url() as url:
        async with connect(platform.transport, url, platform.token) as connection:
            try:
                outcome = await connection.send(reply, authorize)
            except TransportError as error:  # Before the authorization, it means the same.
                outcome = Retry(str(error))
    assert outcome == Retry("Could not connect")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (JSONResponse({}, 400), Refused),
        (JSONResponse({}, 403), Refused),
        (Response("<html>", 413), Refused),
        (JSONResponse({}, 500), Unknown),
        (Response("<html>", 504), Unknown),
        (Response("", 302), Unknown),
        (Response("<html>"), Unknown),
        (JSONResponse({"ok": True, "result": True}), Unknown),
    ],
)
async def test_only_a_refusal_proves_that_nothing_was_sent(
    connection, platform, reply, answer, outcome
):
    platform.overrides[platform.send_call].append(answer)
    assert type(await connection.send(reply, allow)) is outcome


async def test_the_token_reaches_no_log_error_or_repr(connection, platform, wire, reply, caplog):
    caplog.set_level(logging.DEBUG)
    quoting = {"ok": False, "description": platform.token, "error": platform.token}
    shown = [repr(vars(connection))]
    for status in (400, 401, 409, 429, 500):
        platform.overrides[platform.send_call].append(JSONResponse(quoting, status))
        shown.append(repr(await connection.send(reply, allow)))
        platform.overrides[platform.poll_call].append(JSONResponse(quoting, status))
        with pytest.raises(TransportError) as caught:
            await connection.listen(EVERYTHING, Inbox())
        shown += traceback.format_exception(caught.value)
    wire.lose_answer_to = b"HTTP"
    with pytest.raises(TransportError) as caught:
        await connection.identify()
    shown += traceback.format_exception(caught.value)
    assert caplog.records
    assert "fake-token" not in "".join(shown) + caplog.text


@pytest.mark.parametrize(("asked", "kept"), [(7, 7), (-1, None), (None, None), (1e18, 3600)])
def test_a_senseless_delay_neither_crashes_a_listener_nor_stops_it_for_good(asked, kept):
    assert TransportError("Too fast", retry_after=asked).retry_after == kept
