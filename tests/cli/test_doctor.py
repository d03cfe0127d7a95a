"""`trilogue doctor`, with a fake Telegram and a fake model."""

import contextlib
import json

import apsw
import pytest
from starlette.responses import JSONResponse

from tests.cli.support import until
from tests.fakes.daemon import DEADLINE, free_port
from tests.fakes.models import Raw
from tests.fakes.server import serve
from tests.fakes.telegram import ANN
from tests.fakes.whatsapp import NUMBER_ID, FakeWhatsApp
from trilogue import inbound_app, open_runtime
from trilogue.testing import call


@pytest.fixture
def doctor(shop, cli, monkeypatch):
    """Gives the problems that it finds, by subject."""
    shop.model.answers = [call("ping", text="hello")]
    for name, value in shop.env.items():
        monkeypatch.setenv(name, value)

    async def run():
        info = {"ok": True, "result": {"url": shop.telegram.webhook or ""}}
        shop.telegram.overrides["getWebhookInfo"] = [JSONResponse(info)] * 2
        run = await cli("doctor --json --config", shop.config)
        assert not any(secret in run.out + run.err for secret in shop.env.values())
        findings = json.loads(run.out)["items"]
        problems = {f["subject"]: f["message"] for f in findings if f["result"] == "problem"}
        assert run.status == bool(problems)
        return problems

    return run


async def test_with_no_daemon_it_reads_no_update_and_makes_no_folder(shop, doctor):
    shop.telegram.say(ANN, "Hello?")
    assert await doctor() == {}
    assert [method for method, _ in shop.telegram.calls] == ["getMe", "getWebhookInfo"]
    assert shop.model.requests[0].tool_names == ["ping"]
    assert not shop.data.exists()


async def test_it_reports_every_problem_in_one_run(shop, doctor):
    shop.configure(edit=('preset = "support"', 'preset = "suport"'))
    shop.telegram.webhook = "https://hooks.example/bot"
    shop.model.answers = ["I would rather chat."]
    problems = await doctor()
    assert "Did you mean 'support'" in problems["config"]
    assert "has a webhook" in problems["account shop"]
    assert "final-text" in problems["preset support"]


async def test_a_model_whose_text_is_the_reply_need_not_call_tools(shop, doctor):
    shop.configure(edit=("instructions =", 'reply = "final-text"\ninstructions ='))
    shop.model.answers = ["I would rather chat."]
    assert await doctor() == {}


async def test_it_names_rejected_and_missing_credentials(shop, doctor, monkeypatch):
    shop.telegram.token = "1:another-token"
    shop.model.answers = [Raw(401)]
    problems = await doctor()
    assert "rejects the bot token" in problems["account shop"]
    assert "401" in problems["preset support"]
    monkeypatch.delenv("SHOP_TOKEN")
    assert "SHOP_TOKEN is not set" in (await doctor())["environment"]


async def test_an_unset_secret_is_not_also_called_malformed(shop, doctor):
    shop.configure(edit=("[[routes]]", 'webhook_secret_env = "UNSET_SECRET"\n[[routes]]'))
    assert list(await doctor()) == ["environment"]


async def test_two_accounts_with_one_bot_are_a_conflict(shop, doctor):
    twin = shop.config.read_text().partition("[accounts.shop]")[2].partition("[[routes]]")[0]
    shop.configure(edit=("[[routes]]", f"[accounts.twin]\n{twin}\n[[routes]]"))
    assert "'shop' has the same identity" in (await doctor())["account twin"]


async def test_it_checks_where_notices_go(shop, doctor):
    for keys, subject, cause in [
        ('account = "shpo"\nconversation = 1', "config", "Did you mean 'shop'"),
        ('webhook_env = "UNSET_HOOK"', "environment", "UNSET_HOOK is not set"),
    ]:
        shop.configure(edit=("[[routes]]", f"[[notify]]\n{keys}\n[[routes]]"))
        problems = await doctor()
        assert (list(problems), cause in problems[subject]) == ([subject], True)


async def test_it_names_a_broken_config_or_database(shop, doctor):
    shop.data.mkdir()
    (shop.data / "trilogue.sqlite").write_bytes(b"not a database" * 100)
    assert "Restore a backup" in (await doctor())["database"]
    shop.config.write_text("[server")
    assert "Not valid TOML" in (await doctor())["config"]


async def test_a_running_daemon_is_asked_and_the_platform_is_not(shop, doctor, monkeypatch):
    monkeypatch.delenv("SHOP_TOKEN")
    shop.telegram.webhook = "https://hooks.example/bot"

    def calls(method):
        return [name for name, _ in shop.telegram.calls].count(method)

    async with shop.run():
        await until(lambda: calls("getUpdates") > 1)
        problems = await doctor()
    assert "has a webhook" in problems["account shop"]
    assert "environment" not in problems
    assert calls("getWebhookInfo") == 0


async def test_a_running_account_is_diagnosed_too_if_its_token_is_at_hand(
    shop, doctor, monkeypatch
):
    async def diagnose(self):
        return ["A scope is missing"]

    monkeypatch.setattr(
        "trilogue.transports.telegram.connection.TelegramConnection.diagnose", diagnose
    )
    async with shop.run():
        shop.telegram.say(ANN, "Hello?")
        await shop.model.wait_for_requests(1, timeout=DEADLINE)
        assert (await doctor())["account shop"] == "A scope is missing."


async def test_an_account_added_while_running_is_checked_with_its_filed_token(shop, doctor):
    shop.config.write_text("")
    async with open_runtime(shop.data) as runtime:
        setup = await runtime.account_preview(
            name="bot",
            platform="telegram",
            secrets={"token": shop.telegram.token},
            options={"base_url": shop.urls["telegram_url"]},
        )
        await runtime.account_confirm(setup_id=setup.setup_id)
    assert await doctor() == {}
    shop.telegram.token = "1:another-token"
    assert "rejects the bot token" in (await doctor())["account bot"]
    (shop.data / "credentials.json").unlink()
    assert "token" in (await doctor())["account bot"]


async def test_an_account_that_cannot_poll_is_told_that_it_needs_a_public_address(
    shop, doctor, monkeypatch
):
    meta = FakeWhatsApp()
    monkeypatch.setenv("META_TOKEN", meta.token)
    async with serve(meta) as url:
        shop.config.write_text(f"""
            [accounts]
            one = {{platform = "generic", secret_env = "META_TOKEN"}}
            two = {{platform = "generic"}}
            [accounts.wa]
            platform = "whatsapp"
            base_url = "{url}"
            phone_number_id = "{NUMBER_ID}"
            token_env = "META_TOKEN"
            app_secret_env = "META_TOKEN"
        """)
        problems = await doctor()
    assert list(problems) == ["webhook wa"]
    assert "public_url" in problems["webhook wa"]


async def test_the_public_url_must_lead_to_the_webhooks_and_to_nothing_else(desk, cli, tmp_path):
    async def verdict(url):
        (tmp_path / "trilogue.toml").write_text(f'[server]\npublic_url = "{url}"')
        findings = json.loads((await cli("doctor --json")).out)["items"]
        [found] = [f for f in findings if f["subject"] == "public_url"]
        return f"{found['result']}: {found['message']}"

    async def verdict_on(app):
        async def watched(scope, receive, send):
            assert b"authorization" not in dict(scope["headers"])
            await app(scope, receive, send)

        async with serve(watched) as url:
            return await verdict(url)

    async def lax(scope, receive, send):
        app = JSONResponse({}) if scope["path"] == "/inbound/sms" else inbound_app(desk.runtime)
        await app(scope, receive, send)

    await desk.runtime.inbound_endpoint_create(slug="sms", provider="generic", alias="bridge")
    assert (await verdict_on(inbound_app(desk.runtime))).startswith("ok: ")
    assert "exposes the API and the console" in await verdict(desk.url)
    assert "cannot be reached" in await verdict(f"http://127.0.0.1:{free_port()}")
    assert "not answered by Trilogue" in await verdict_on(JSONResponse({}))
    assert "takes an unsigned push" in await verdict_on(lax)
    async with open_runtime(tmp_path / "other") as other:
        assert "another daemon" in await verdict_on(inbound_app(other))


async def test_it_looks_for_harnesses_and_servers_and_starts_none(shop, doctor, tmp_path):
    program, mark = tmp_path / "program", tmp_path / "started"
    program.write_text(f"#!/bin/sh\ntouch '{mark}'\n")
    program.chmod(0o700)
    shop.config.write_text("""
        sessions.browser_command = ["no-such-browser"]
        [harnesses]
        good = {command = ["./program"]}
        gone = {command = ["no-such-harness"]}
        boxed = {command = ["only-inside"], sandbox = ["./program"]}
        [mcp_servers]
        good = {command = ["./program"]}
        gone = {command = ["./no-such-server"]}
        lost = {command = ["./program"], cwd = "nowhere"}
        [presets]
        coder = {harness = "good", model = "big", imports = ["good.*"]}
        surfer = {harness = "good", browser = "headless"}
    """)
    problems = await doctor()
    assert list(problems) == ["harness gone", "browser", "server gone", "server lost"]
    assert "'no-such-browser'" in problems["browser"]
    assert not mark.exists()


@pytest.mark.parametrize(
    ("preset", "tables", "subject", "cause"),
    [
        ('imports = ["orders.*"]', "", "config", "no imported server 'orders'"),
        ('cwd = "."', "", "config", "contains the data folder"),
        ("", '[sessions]\ndeferred_tools = ["agent_strat"]', "config", "mean 'agent_start'"),
        ("", "[sessions.adapters.sh2]", "config", "Did you mean 'sh'"),
        ("", '[tracing]\nendpoint = "nowhere"', "config", "tracing: "),
        ("", '[tracing]\nendpoint = "http://127.0.0.1"\nheaders_env = "NO"', "environment", "NO"),
    ],
)
async def test_it_finds_what_would_stop_the_daemon_from_starting(
    shop, doctor, preset, tables, subject, cause
):
    coder = '[harnesses.sh]\ncommand = ["sh"]\n[presets.coder]\nharness = "sh"'
    shop.config.write_text(f"{coder}\n{preset}\n{tables}")
    problems = await doctor()
    assert list(problems) == [subject]
    assert cause in problems[subject]


async def test_a_running_daemon_tells_how_its_imported_servers_stand(desk, cli):
    await desk.runtime.mcp_import(alias="gone", command=["no-such-server"])
    findings = json.loads((await cli("doctor --json")).out)["items"]
    [found] = [f for f in findings if f["subject"] == "server gone"]
    assert found["result"] == "problem"
    assert "could not be started" in found["message"]


async def test_a_database_from_a_later_release_is_a_problem(shop, doctor):
    async with open_runtime(shop.data):
        pass
    with contextlib.closing(apsw.Connection(str(shop.data / "trilogue.sqlite"))) as database:
        database.pragma("user_version", 999)
    assert "upgrade Trilogue" in (await doctor())["accounts"]
