"""`trilogue serve` on a Telegram account, against the fake Bot API."""

import os

import pytest

from tests.fakes.server import serve
from tests.fakes.telegram import ANN, BOT, GROUP, FakeTelegram
from tests.transports.story import tell

MODEL_URL = os.environ.get("MODEL_URL")


class AnnOnTelegram:
    name = "telegram"
    id = direct = str(ANN["id"])
    group = str(GROUP["id"])

    def __init__(self, api, url):
        self.api, self.url, self.token = api, url, api.token

    async def say(self, chat, text, mention=False):
        text = f"@{BOT['username']} {text}" if mention else text
        return self.api.say(ANN, text, chat=GROUP if chat == self.group else None)["text"]

    async def received(self, chat):
        return self.api.texts(int(chat))


@pytest.fixture
async def platform():
    api = FakeTelegram()
    async with serve(api) as url:
        yield AnnOnTelegram(api, url)


async def test_the_main_job(tmp_path, platform):
    await tell(tmp_path, platform)


@pytest.mark.real
@pytest.mark.skipif(not MODEL_URL, reason="MODEL_URL does not name a real model")
async def test_the_main_job_with_a_real_model(tmp_path, platform):
    await tell(tmp_path, platform, MODEL_URL)
