"""A shop with a config file, a fake Telegram and a fake model, and ways to run commands."""

import json
import stat

import attrs
import trio

from tests.fakes.daemon import COMMAND, DEADLINE, SHOP_CONFIG, environment, run_daemon
from tests.fakes.models import FakeOpenAI
from tests.fakes.telegram import ANN, FakeTelegram
from trilogue.domain.events import LogEvent
from trilogue.testing import send

CHAT = {"account": "shop", "conversation": str(ANN["id"])}


class Shop:
    def __init__(self, folder):
        self.telegram, self.model = FakeTelegram(), FakeOpenAI(send("We open at nine."))
        self.config, self.data = folder / "shop.toml", folder / "data"
        self.env = {"SHOP_TOKEN": self.telegram.token, "MODEL_KEY": "a-key-for-the-model"}
        self.urls = {}
        self.contacted, self.reachable = trio.Event(), trio.Event()
        self.reachable.set()

    async def platform(self, scope, receive, send):
        self.contacted.set()
        await self.reachable.wait()
        await self.telegram(scope, receive, send)

    def configure(self, *, port=0, edit=("", "")):
        self.config.write_text(SHOP_CONFIG.format(port=port, **self.urls).replace(*edit))

    def run(self, **options):
        return run_daemon(self.config, self.env, **options)

    def hold_the_model(self):
        """Ann writes, and the model thinks until the event that this returns is set."""
        released = trio.Event()

        async def answer(request):
            await released.wait()
            return send("Sorry for the wait.")

        self.model.answers = [answer]
        self.telegram.say(ANN, "Hello?")
        return released

    async def failure(self):
        """The one line with which the daemon gives up."""
        async with self.run(ready=False) as daemon:
            assert await daemon.wait() == 1
        (line,) = daemon.output.splitlines()
        return line


async def until(condition):
    with trio.fail_after(DEADLINE):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.02)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@attrs.frozen
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


async def in_a_process(*arguments, env=None, stdin=""):
    with trio.fail_after(DEADLINE):
        done = await trio.run_process(
            [*COMMAND, *map(str, arguments)],
            env=environment(env),
            stdin=stdin.encode(),
            capture_stdout=True,
            capture_stderr=True,
            check=False,
        )
    return Run(done.returncode, done.stdout.decode(), done.stderr.decode())


async def said_in_turn(frames):
    said = ""
    with trio.fail_after(DEADLINE):
        async for frame in frames:
            for logged in frame.entries if isinstance(frame, LogEvent) else ():
                if logged.kind == "end":
                    return said
                said += logged.entry.get("text", "")
    return said
