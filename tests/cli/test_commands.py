"""The short commands, run as a user runs them."""

import importlib.metadata
import re
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.fakes.daemon import COMMAND, DEADLINE, environment
from trilogue.cli.config import load
from trilogue.domain.secrets import Secrets
from trilogue.transports.registry import TransportRegistry, read_options


@pytest.fixture
def trilogue(tmp_path):
    def run(*arguments, command=COMMAND, **env):
        return subprocess.run(
            [*command, *arguments],
            cwd=tmp_path,
            env=environment(env),
            capture_output=True,
            text=True,
            timeout=DEADLINE,
        )

    return run


def imported_by(run):
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_help_lists_the_commands_without_loading_the_runtime(trilogue):
    run = trilogue("--help", PYTHONPROFILEIMPORTTIME="1")
    assert run.returncode == 0
    assert all(command in run.stdout for command in ("demo", "init", "serve"))
    imported = imported_by(run)
    assert "cyclopts" in imported
    assert imported.isdisjoint({"trio", "apsw", "httpx", "starlette", "openai", "structlog"})
    assert "trilogue.domain.operations" not in imported


def test_an_operation_finds_its_daemon_without_loading_the_agents_or_the_server(trilogue, tmp_path):
    (tmp_path / "trilogue.toml").write_text('data_dir = "elsewhere"')
    run = trilogue("account", "list", PYTHONPROFILEIMPORTTIME="1")
    assert f"No daemon is running on {tmp_path / 'elsewhere'}." in run.stderr
    assert imported_by(run).isdisjoint({"trilogue.cli.config", "trilogue.agents", "starlette"})


def test_the_installed_script_tells_its_version(trilogue):
    run = trilogue("--version", command=[Path(sys.executable).with_name("trilogue")])
    assert (run.returncode, run.stdout.strip()) == (0, importlib.metadata.version("trilogue"))


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--platform", "matrix", "--homeserver", "http://127.0.0.1:8008/"],
        ["--model", "anthropic:some-model"],
        ["--model", 'openai:a"b\\c🦙:7b', "--base-url", "http://127.0.0.1:8089/v1"],
    ],
)
def test_init_writes_a_short_config_and_names_each_variable_to_set(trilogue, tmp_path, flags):
    run = trilogue("init", *flags)
    text = (tmp_path / "trilogue.toml").read_text()
    config = load(tmp_path / "trilogue.toml")
    assert len([line for line in text.splitlines() if line]) <= 16
    assert [route.pause_on_human_reply for route in config.routes] == [1800]
    if "--model" in flags:
        assert config.presets["assistant"].model == flags[1]
    assert set(re.findall(r"export (\w+)=", run.stdout)) == set(re.findall(r'_env = "(\w+)', text))
    assert "trilogue serve" in run.stdout


@pytest.mark.parametrize(
    "platform", ["slack", "whatsapp", "dingtalk", "dingtalk-robot", "wangwang", "generic"]
)
async def test_each_platform_takes_its_template_once_it_is_filled_in(cli, tmp_path, platform):
    url = ["--platform-url", "http://127.0.0.1:8081"] if platform != "dingtalk" else []
    run, path = await cli("init --platform", platform, *url), tmp_path / "trilogue.toml"
    filled = re.sub(r'# profile = ""', 'profile = "corp:user"', path.read_text())
    path.write_text(re.sub(r'# (\w+) = ""', r'\1 = "1234"', filled))
    secrets = Secrets(dict.fromkeys(re.findall(r"export (\w+)=", run.out), "xapp-a-long-secret"))
    account = load(path).accounts["main"]
    assert read_options(TransportRegistry(()).get(platform), account.options, secrets)


def test_init_never_points_a_vendors_key_at_another_server(trilogue, tmp_path):
    trilogue("init", "--base-url", "http://127.0.0.1:8089/v1")
    preset = tomllib.loads((tmp_path / "trilogue.toml").read_text())["presets"]["assistant"]
    assert preset["api_key_env"] == "MODEL_API_KEY"


def test_init_never_overwrites(trilogue, tmp_path):
    (tmp_path / "mine.toml").write_text("# mine")
    run = trilogue("init", "--config", "mine.toml")
    assert (run.returncode, (tmp_path / "mine.toml").read_text()) == (1, "# mine")
    assert "mine.toml already exists" in run.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["init", "--platform", "matrix"], "--homeserver"),
        (["init", "--platform", "slak"], "'slack'"),
        (["init", "--platform", "wangwang"], "--platform-url"),
        (["init", "--model", "some-model"], "openai:NAME"),
        (["init", "--base-url", "localhost:8089"], "--base-url"),
        (["init", "--config", "absent/trilogue.toml"], "No such file"),
        (["serve"], "`trilogue init` writes one"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(trilogue, tmp_path, arguments, cause):
    run = trilogue(*arguments)
    (line,) = run.stderr.splitlines()
    assert cause in line
    assert (run.returncode, run.stdout, list(tmp_path.iterdir())) == (1, "", [])


@pytest.mark.parametrize(("encoding", "mark"), [("utf-8", "✓"), ("ascii", "ok")])
def test_the_demo_proves_its_claims_and_leaves_nothing_behind(trilogue, tmp_path, encoding, mark):
    run = trilogue("demo", "--once", TMPDIR=str(tmp_path), PYTHONIOENCODING=encoding)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.split().count(mark) == 4
    assert "One pot of chamomile" in run.stdout
    assert "handling-paused" in run.stdout
    assert list(tmp_path.iterdir()) == []


def test_the_demo_names_a_taken_port_before_it_begins(trilogue):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = trilogue("demo", "--port", str(taken.getsockname()[1]))
    assert (run.returncode, run.stdout, "Cannot listen on port" in run.stderr) == (1, "", True)


def test_ctrl_c_while_the_command_loads_prints_no_traceback(trilogue, tmp_path):
    (tmp_path / "cyclopts.py").write_text("raise KeyboardInterrupt")
    run = trilogue("status")
    assert (run.returncode, run.stderr) == (130, "")


SLOW_TO_HEAR = """
import trio, trilogue.cli, trilogue.storage.store as store
commit = store._in_thread
async def slowly(*arguments):
    await commit(*arguments)
    with trio.CancelScope(shield=True):
        await trio.sleep(0.05)
store._in_thread = slowly
trilogue.cli.main()
"""


def test_the_demo_holds_when_the_actors_are_slow_to_hear_of_commits(trilogue):
    run = trilogue("demo", "--once", command=[sys.executable, "-c", SLOW_TO_HEAR])
    assert (run.returncode, run.stderr) == (0, "")


async def test_init_keeps_a_receivers_trailing_slash(cli, tmp_path):
    await cli("init --platform generic --platform-url https://shop.example/replies/")
    assert 'url = "https://shop.example/replies/"' in (tmp_path / "trilogue.toml").read_text()
