"""`trilogue serve` as a child process, with a fake Telegram and a fake model on loopback."""

import contextlib
import functools
import json
import os
import signal
import socket

import pytest
import trio

from tests.cli.support import CHAT, mode, until
from tests.fakes.daemon import COMMAND, ApiError, free_port
from tests.fakes.telegram import ANN


async def test_a_day_at_the_shop(shop):
    async with shop.run() as daemon:
        facts = json.loads((shop.data / "runtime.json").read_text())
        assert (facts.pop("console_url"), facts.pop("public_url")) == (daemon.url, None)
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
    events = [json.loads(line)["event"] for line in daemon.log.splitlines()]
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


async def test_the_printed_link_signs_in_and_stays_out_of_the_log(shop, cli):
    shop.configure(edit=("[server]", '[server]\nconsole_url = "https://Ops.example/desk/"'))
    async with shop.run() as daemon:
        fresh = await cli("console --config", shop.config)
        for link in (daemon.link, fresh.out.strip()):
            page, _, code = link.partition("#code=")
            assert page == "https://ops.example/desk/"
            assert code not in daemon.log
            response = await daemon.http.post(
                f"{daemon.url}/api/sign_in",
                json={"code": code},
                headers={"origin": "https://ops.example"},
            )
            daemon.token = response.json()["token"]
            assert (await daemon.call("caller_get"))["role"] == "admin"


async def test_every_unset_variable_is_named_at_once(shop):
    hooks = 'webhook_secret_env = "HOOK_SECRET"\n[[notify]]\nwebhook_env = "HOOK_URL"\n[[routes]]'
    shop.configure(edit=("[[routes]]", hooks))
    shop.env = {}
    line = await shop.failure()
    for name in ("MODEL_KEY", "SHOP_TOKEN", "HOOK_SECRET", "HOOK_URL"):
        assert line.count(f"{name} is not set") == 1
