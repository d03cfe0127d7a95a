"""The fixtures that the Telegram tests share."""

import pytest

from tests.fakes.server import serve
from tests.fakes.telegram import FakeTelegram
from tests.transports.support import connect
from trilogue.transports.telegram import TelegramTransport


@pytest.fixture
def api():
    return FakeTelegram()


@pytest.fixture
async def url(api):
    async with serve(api) as url:
        yield url


@pytest.fixture
async def connection(api, url):
    async with connect(TelegramTransport(), url, api.token) as connection:
        await connection.identify()
        yield connection
