"""The real daemon with a fake Telegram and a fake model, for tests that are not async.

Playwright has an event loop of its own, so the fakes run on trio in another thread.
"""

import contextlib
import functools
import itertools
import json
import re
import sys
import threading
from concurrent.futures import Future

import attrs
import trio

from tests.fakes import harness
from tests.fakes.daemon import DEADLINE, SHOP_CONFIG, free_port, run_daemon
from tests.fakes.models import FakeOpenAI
from tests.fakes.server import serve
from tests.fakes.telegram import FakeTelegram, Refusal
from trilogue.testing import call, send

MORE_CONFIG = """
[harnesses.fake]
command = {command}

[presets.worker]
harness = "fake"
cwd = {cwd}

[presets.visitor]
model = "openai:some-model"
base_url = "{model_url}/v1"
api_key_env = "MODEL_KEY"
reply = "final-text"
"""


@contextlib.contextmanager
def in_trio_thread(manager):
    """Enter an async context manager in a thread. Yields its value, and a way to run code there."""
    entered = Future()

    async def main():
        done = trio.Event()
        try:
            async with manager as value:
                entered.set_result((value, done, trio.lowlevel.current_trio_token()))
                await done.wait()
        except BaseException as error:
            if entered.done():
                raise
            entered.set_exception(error)

    thread = threading.Thread(target=trio.run, args=[main], daemon=True)
    thread.start()
    value, done, token = entered.result(DEADLINE)

    def run(function, *args, **kwargs):
        return trio.from_thread.run(functools.partial(function, *args, **kwargs), trio_token=token)

    try:
        yield value, run
    finally:
        token.run_sync_soon(done.set)
        thread.join(DEADLINE)


class Bot(FakeTelegram):
    """Has an identity of its own, and refuses the texts in `troubles`."""

    def __init__(self, number, name):
        super().__init__()
        self.me = {"id": number, "is_bot": True, "first_name": name, "username": f"{name}_bot"}
        self.token = f"{number}:fake-token-for-tests"
        self.troubles = {}

    async def _me(self):
        return self.me

    async def _send(self, chat_id, text="", **rest):
        if text in self.troubles:
            raise self.troubles[text]
        return await super()._send(chat_id, text, **rest)

    def _limit_rate(self, chat):
        pass

    def throttle(self, text):
        self.troubles[text] = Refusal(429, "Too Many Requests", retry_after=1)

    def leave_in_doubt(self, text):
        self.troubles[text] = Refusal(504, "Gateway Timeout")


class Shop:
    """One is shared by all tests, so each test brings its own customers."""

    def __init__(self, folder):
        self.folder = folder
        self.bot, self.spare_bot = Bot(7001, "shop"), Bot(7002, "kiosk")
        self.second_step = trio.Event()  # The model stays in mid-turn until this is set.
        self._numbers = itertools.count(1000)
        self._daemons = contextlib.AsyncExitStack()
        self.run = self.daemon = self.spare_url = None

    @contextlib.asynccontextmanager
    async def open(self):
        async with (
            serve(self.bot) as telegram_url,
            serve(self.spare_bot) as self.spare_url,
            serve(FakeOpenAI(self._think)) as model_url,
            self._daemons,
        ):
            urls = {"model_url": model_url, "telegram_url": telegram_url}
            config = SHOP_CONFIG.format(port=free_port(), **urls) + self._more_config(model_url)
            (self.folder / "shop.toml").write_text(config)
            await self.start()
            yield self

    def _more_config(self, model_url):
        (logs := self.folder / "harness").mkdir()
        command = json.dumps([sys.executable, harness.__file__, str(logs)])
        return MORE_CONFIG.format(command=command, cwd=json.dumps(str(logs)), model_url=model_url)

    async def start(self):
        env = {"SHOP_TOKEN": self.bot.token, "MODEL_KEY": "a-key"}
        running = run_daemon(self.folder / "shop.toml", env)
        self.daemon = await self._daemons.enter_async_context(running)

    async def _think(self, request):
        """Answers "About: <the last line>", unless that line asks for something else."""
        if goal := re.search(r"What you want: (.*)", str(request.messages[0]["content"])):
            has_heard = len(request.messages) > 2 and request.messages[-1]["role"] == "user"
            return call("im_sim_stop", reason="Enough.") if has_heard else goal[1]
        if request.messages[-1]["role"] == "tool":
            await self.second_step.wait()
            return "That is all."
        if isinstance(parts := request.messages[-1]["content"], list):
            return send(f"Images seen: {sum('image_url' in part for part in parts)}")
        label, _, said = request.last_text.splitlines()[-1].partition("] ")
        if not label.startswith("["):
            return "Privately: they want an answer."
        if label.startswith("[operator"):
            return call("im_stay_silent", reason="A person is answering.")
        if "a person" in said:
            return call("im_handoff", reason="They asked for a person.")
        return send(f"About: {said}", done="long story" not in said)

    def call(self, operation, /, **arguments):
        return self.run(self.daemon.call, operation, **arguments)

    def soon(self, function, *args):
        """Call a plain function in the fakes' thread."""

        async def run():
            return function(*args)

        return self.run(run)

    def customer(self, name, account="shop"):
        user = {"id": next(self._numbers), "is_bot": False, "first_name": name}
        return Customer(self, user, account)


@attrs.frozen
class Customer:
    shop: Shop
    user: dict
    account: str

    @property
    def bot(self):
        return self.shop.bot if self.account == "shop" else self.shop.spare_bot

    @property
    def scope(self):
        return {"account": self.account, "conversation": str(self.user["id"])}

    @property
    def link(self):
        return f"{self.shop.daemon.url}/#/inbox/{self.account}/{self.user['id']}"

    @property
    def received(self):
        return self.bot.texts(self.user["id"])

    def say(self, text, **fields):
        self.shop.soon(functools.partial(self.bot.say, self.user, text, **fields))
