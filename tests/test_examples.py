"""The manual's whole programs and its quick start, run against the fakes."""

import contextlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from tests.cli.support import in_a_process, until
from tests.fakes.daemon import COMMAND, DEADLINE, environment, run_daemon
from tests.fakes.models import FakeOpenAI
from tests.fakes.server import serve
from tests.fakes.telegram import ANN, FakeTelegram
from tests.manual import example
from trilogue.testing import call, send

ROOT = Path(__file__).parent.parent
QUICK_START = (ROOT / "docs/quickstart.md").read_text()


def shown(command):
    """The words of the quick start's first line with this command."""
    line = re.search(rf"^trilogue ({command}\b.*)", QUICK_START, re.MULTILINE)[1]
    return shlex.split(line, comments=True)


@contextlib.asynccontextmanager
async def running(*command, env=None):
    process = await trio.lowlevel.open_process(
        command, env=environment(env), stdout=subprocess.PIPE
    )
    try:
        yield process
    finally:
        process.kill()
        with trio.CancelScope(shield=True):
            await process.wait()
            await process.stdout.aclose()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_function_agent_answers_and_hands_off():
    command = [sys.executable, ROOT / "examples/own_agent.py"]
    output = subprocess.check_output(command, env={}, text=True, timeout=DEADLINE)
    assert "When do you open? -> We open at nine." in output
    assert "I want a refund. -> A colleague will take it from here." in output
    assert "paused: True flags: ['handoff']" in output


async def test_the_readmes_program_answers_with_its_tool():
    program = example("../README.md", "python")
    assert program == (ROOT / "examples/telegram_shop.py").read_text()
    telegram = FakeTelegram()
    model = FakeOpenAI(call("order_status", number=7), lambda request: send(request.last_text))
    async with serve(telegram) as telegram_url, serve(model) as model_url:
        for keyword, url in ("token_env=", telegram_url), ("instructions=", model_url):
            assert keyword in program
            program = program.replace(keyword, f"base_url={url!r}, {keyword}")
        async with running(sys.executable, "-c", program, env={"SHOP_TOKEN": telegram.token}):
            telegram.say(ANN, "Where is order 7?")
            await until(lambda: telegram.texts(ANN["id"]))
    assert telegram.texts(ANN["id"]) == ["Order 7 left the bakery this morning."]


async def test_the_quick_start_leads_to_a_bot_a_question_and_a_rehearsal(tmp_path):
    telegram = FakeTelegram()
    model = FakeOpenAI(call("ping", text="hello"), send("We open at nine."))
    key = {"MODEL_API_KEY": "unused"}
    secrets = key | {"TELEGRAM_BOT_TOKEN": telegram.token}
    config = tmp_path / "trilogue.toml"

    async def run(*words, **options):
        done = await in_a_process(*words, **options)
        assert done.status == 0, done.out + done.err
        return done.out

    async with serve(telegram) as telegram_url, serve(model) as model_url:
        await run(*shown("init"), "--platform-url", telegram_url, "--base-url", model_url)
        config.write_text(config.read_text() + '[server]\nlisten = "127.0.0.1:0"\n')
        await run(*shown("doctor"), env=secrets)
        assert "We open at nine." in await run(*shown("chat"), env=secrets, stdin="Hello\n")

        async with run_daemon(config, secrets):
            telegram.say(ANN, "When do you open?")
            await until(lambda: telegram.texts(ANN["id"]) == ["We open at nine."])
            async with running(*COMMAND, *shown("pair"), "--json") as pair:
                with trio.fail_after(DEADLINE):
                    code = json.loads(await pair.stdout.receive_some())["code"]
                    telegram.say(ANN, f"/start {code}")
                    assert await pair.wait() == 0
            asked = json.loads(await run(*shown("ask person"), "--json"))
            telegram.say(ANN, "Yes, ship it.")
            wait = [asked["id"] if word == "ID" else word for word in shown("ask wait")]
            assert "Yes, ship it." in await run(*wait)

        (tmp_path / "scenarios").mkdir()
        (tmp_path / "scenarios/complaint.toml").write_text(example("quickstart.md", "toml"))
        model.answers = [call("im_handoff", reason="Wants a person.")]
        assert "1 passed" in await run(*shown("simulate"), env=key)
