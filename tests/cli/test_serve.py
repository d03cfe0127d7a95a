"""`trilogue serve` as a child process, with a fake Telegram and a fake model on loopback."""

import contextlib
import functools
import json
import os
import signal
import socket
import stat

import pytest
import trio

from tests.fakes.daemon import COMMAND, DEADLINE, ApiError, run_daemon
from tests.fakes.models import FakeOpenAI
from tests.fakes.server import serve
from tests.fakes.telegram import ANN, FakeTelegram
from trilogue.testing import send

CONFIG = """\
data_dir = "data"

[server]
listen = "127.0.0.1:{port}"
allowed_origins = ["https://desk.example"]

[presets.support]
model = "openai:some-model"
base_url = "{model_url}/v1"
api_key_env = "MODEL_KEY"
instructions = "You answer for a small shop."

[accounts.shop]
platform = "telegram"
token_env = "SHOP_TOKEN"
base_url = "{telegram_url}"

[[routes]]
account = "shop"
kind = "direct"
target = "all"
preset = "support"
"""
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
        self.config.write_text(CONFIG.format(port=port, **self.urls).replace(*edit))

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


@pytest.fixture
async def shop(tmp_path):
    shop = Shop(tmp_path)
    async with serve(shop.platform) as telegram_url, serve(shop.model) as model_url:
        shop.urls = {"telegram_url": telegram_url, "model_url": model_url}
        shop.configure()
        yield shop


async def until(condition):
    with trio.fail_after(DEADLINE):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


async def test_a_day_at_the_shop(shop):
    async with shop.run() as daemon:
        facts = json.loads((shop.data / "runtime.json").read_text())
        assert facts == {"url": daemon.url, "token": daemon.token, "pid": daemon.pid}
        assert mode(shop.data) == 0o700
        assert mode(shop.data / "runtime.json") == mode(shop.data / "admin.token") == 0o600
        (account,) = (await daemon.call("account_list"))["items"]
        assert (account["name"], account["listener"]["state"]) == ("shop", "running")

        shop.telegram.say(ANN, "When do you open?")
        await until(lambda: shop.telegram.sent)
        paused = await daemon.call("handling_set", **CHAT, paused=True)
        assert paused["paused_by"] == "admin"
        for _ in range(2):
            await daemon.call("manual_send", **CHAT, text="Ten on Sundays.", request_id="r1")

        replies = ["We open at nine.", "Ten on Sundays."]
        outbox = (await daemon.call("outbox_list", **CHAT))["items"]
        assert [(row["text"], row["state"]) for row in outbox] == [(r, "sent") for r in replies]
        history = (await daemon.call("history_list", **CHAT))["items"]
        assert [row["sender"]["kind"] for row in history] == ["external", "ai", "human-console"]
        customers = await daemon.call("customer_list", account="shop", search="ann")
        (ann,) = customers["items"]
        assert (ann["conversation"], ann["paused"], ann["flags"]) == ("101", True, [])
        assert customers["next"] is None
        assert await daemon.terminate() == 0

    assert shop.telegram.texts(ANN["id"]) == replies
    assert not (shop.data / "runtime.json").exists()
    events = [json.loads(line)["event"] for line in daemon.output.splitlines()]
    assert ("ready" in events, events[-1]) == (True, "stopped")
    stored = b"".join(path.read_bytes() for path in shop.data.glob("trilogue.sqlite*"))
    assert b"Ten on Sundays." in stored
    for secret in (daemon.token, *shop.env.values()):
        assert secret not in daemon.output
        assert secret.encode() not in stored


async def test_the_api_refuses_strangers_and_mistakes(shop):
    async with shop.run() as daemon:

        async def status(**headers):
            response = await daemon.http.post(f"{daemon.url}/api/account_list", headers=headers)
            return response.status_code

        bearer = f"Bearer {daemon.token}"
        assert await status() == 401
        assert await status(authorization=bearer, origin=daemon.url) == 200
        assert await status(authorization=bearer, origin="https://desk.example") == 200
        assert (
            await status(authorization=bearer, origin="http://x.example", host="x.example") == 403
        )
        assert (await daemon.http.get(f"{daemon.url}/healthz")).json() == {"healthy": True}

        with pytest.raises(ApiError, match=r"400 IM_INVALID: .*Did you mean 'paused'"):
            await daemon.call("handling_set", **CHAT, pause=True)
        with pytest.raises(ApiError, match="404 IM_ACCOUNT_NOT_FOUND"):
            await daemon.call("customer_list", account="bakery")
        (route,) = (await daemon.call("route_list"))["items"]
        with pytest.raises(ApiError, match=r"409 IM_DECLARED: .*shop\.toml"):
            await daemon.call("route_delete", id=route["id"], revision=1, workspace="default")


async def test_what_init_writes_serves(shop):
    shop.config.unlink()
    flags = ["--platform-url", shop.urls["telegram_url"], "--base-url", shop.urls["model_url"]]
    await trio.run_process([*COMMAND, "init", "--config", shop.config, *flags])
    with shop.config.open("a") as config:
        config.write('[server]\nlisten = "127.0.0.1:0"\n')  # The default port may be taken here.
    shop.env = {"TELEGRAM_BOT_TOKEN": shop.telegram.token, "MODEL_API_KEY": "none"}
    async with shop.run():
        shop.telegram.say(ANN, "When do you open?")
        await until(lambda: shop.telegram.sent)
    assert shop.telegram.texts(ANN["id"]) == ["We open at nine."]


async def test_after_a_kill_it_restarts_on_the_same_port_with_the_same_token(shop):
    shop.configure(port=(port := free_port()))
    async with shop.run() as first:
        async with await trio.open_tcp_stream("127.0.0.1", port):  # Left open, to linger.
            routes = await first.call("route_list")
            await first.kill()
        assert (shop.data / "runtime.json").exists()

    shop.contacted, shop.reachable = trio.Event(), trio.Event()
    async with shop.run(ready=False) as second:
        await until(shop.contacted.is_set)
        assert not (shop.data / "runtime.json").exists()
        shop.reachable.set()
        await second.wait_until_ready()
        assert (second.url, second.token) == (f"http://127.0.0.1:{port}", first.token)
        assert await second.call("route_list") == routes


@pytest.mark.parametrize("fixed_port", [True, False])
async def test_a_second_daemon_on_the_folder_leaves_the_first_alone(shop, fixed_port):
    shop.configure(port=free_port() if fixed_port else 0)
    async with shop.run() as first:
        announced = (shop.data / "runtime.json").read_text()
        assert f"{shop.data} is in use" in await shop.failure()
        assert (shop.data / "runtime.json").read_text() == announced
        assert await first.call("account_list")


async def test_without_its_port_it_contacts_no_platform(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        shop.configure(port=(port := taken.getsockname()[1]))
        assert f"Port {port} on 127.0.0.1 is already in use" in await shop.failure()
    assert not shop.contacted.is_set()


@pytest.mark.parametrize(
    ("edit", "causes"),
    [
        (("instructions", "instrutions"), ["shop.toml", "[presets.support]", "'instructions'"]),
        (('"SHOP_TOKEN"', '"UNSET_TOKEN"'), ["UNSET_TOKEN is not set"]),
        (('"MODEL_KEY"', '"UNSET_KEY"'), ["UNSET_KEY is not set"]),
        (("token_env", "tokn_env"), ["shop.toml", "shop", "'token_env'"]),
        (('"telegram"', '"telegarm"'), ["shop.toml", "'telegram'"]),
        (('preset = "support"', 'preset = "suport"'), ["shop.toml", "'support'"]),
        (('"direct"', '"group"'), ["shop.toml", "needs a trigger"]),
        (('"data"', '"shop.toml"'), ["data folder", "File exists"]),
    ],
    ids=lambda value: value[-1],
)
async def test_a_bad_config_gets_one_line(shop, edit, causes):
    shop.configure(edit=edit)
    line = await shop.failure()
    assert [cause for cause in causes if cause not in line] == [], line
    assert not (shop.data / "runtime.json").exists()


async def test_an_emptied_token_file_does_not_open_the_api(shop):
    shop.data.mkdir()
    (shop.data / "admin.token").touch()
    assert "Delete it to get a new one" in await shop.failure()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
async def test_a_signal_lets_the_running_turn_finish(shop, number):
    released = shop.hold_the_model()
    async with shop.run() as daemon:
        await shop.model.wait_for_requests(1)
        daemon.process.send_signal(number)
        await until(lambda: "draining" in daemon.output)
        released.set()
        assert await daemon.wait() == 0
    assert shop.telegram.texts(ANN["id"]) == ["Sorry for the wait."]


async def test_a_second_signal_does_not_wait(shop):
    shop.configure(edit=("[server]", '[limits]\ndrain_timeout = "1h"\n[server]'))
    shop.hold_the_model()
    async with shop.run() as daemon:
        await shop.model.wait_for_requests(1)
        daemon.process.terminate()
        await until(lambda: "draining" in daemon.output)
        assert await daemon.terminate() == 1
    assert "Traceback" not in daemon.output


async def test_a_signal_while_the_platform_is_first_contacted_exits_cleanly(shop):
    shop.reachable = trio.Event()
    async with shop.run(ready=False) as daemon:
        await until(shop.contacted.is_set)
        daemon.process.terminate()
        shop.reachable.set()
        assert await daemon.wait() == 0
    assert "Traceback" not in daemon.output
    assert not (shop.data / "runtime.json").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
async def test_a_signal_before_the_config_is_read_exits_cleanly(tmp_path, number):
    os.mkfifo(config := tmp_path / "pipe.toml")
    writers = []

    def being_read():
        with contextlib.suppress(OSError):
            writers.append(os.open(config, os.O_WRONLY | os.O_NONBLOCK))
        return writers

    command = [*COMMAND, "serve", "--config", config]
    async with trio.open_nursery() as nursery:
        process = await nursery.start(functools.partial(trio.run_process, command))
        await until(being_read)
        process.send_signal(number)
    os.close(writers[0])
    assert process.returncode == 0
