"""The product as users get it: installed outside the checkout, with no development package."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.cli.support import CHAT, Shop
from tests.fakes import daemon
from tests.fakes.server import serve
from tests.fakes.telegram import ANN
from tests.harnesses.support import until

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")

IMPORT_ALL = """
import importlib, importlib.util, pkgutil, trilogue
assert "site-packages" in trilogue.__file__ and not importlib.util.find_spec("pytest")
skipped = "__main__ testing.contract testing.fixtures actors.tracing. clients.anthropic".split()
for module in pkgutil.walk_packages(trilogue.__path__, "trilogue."):
    if not any(part in module.name for part in skipped):
        importlib.import_module(module.name)
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(package):
    files = (path for path in package.rglob("*") if path.is_file())
    return {path.relative_to(package) for path in files if "__pycache__" not in path.parts}


def from_a_wheel(source):
    """With the versions that the other tests run on."""
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", "dist", ".", cwd=source)
    return [*(source / "dist").glob("*.whl"), "--constraint", ROOT / "constraints.txt"]


def from_git(source):
    """With the oldest version of each dependency that the project claims to work with."""
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "test"]:
        run("git", *command, cwd=source)
    oldest = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]
    return [f"git+{source.as_uri()}", *oldest]


@pytest.fixture(scope="module", params=[from_a_wheel, from_git])
def venv(request, tmp_path_factory):
    venv = tmp_path_factory.mktemp("install") / "venv"
    source = venv.with_name("source")
    shutil.copytree(ROOT / "trilogue", source / "trilogue")
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=source)
    run(*PIP, "--python", venv, "install", *request.param(source), cwd=venv)
    return venv


@pytest.fixture(autouse=True)
def use_the_installed_command(venv, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(daemon, "COMMAND", [venv / "bin" / "trilogue"])


def test_it_has_every_file_and_each_module_imports(venv):
    [package] = venv.glob("lib/*/site-packages/trilogue")
    assert files_in(package) == files_in(venv.with_name("source") / "trilogue")
    run(venv / "bin" / "python", "-c", IMPORT_ALL, cwd=venv)


async def test_the_demo_runs_and_serves_the_console(tmp_path):
    async with daemon.run_demo(tmp_path) as demo:
        page = await demo.http.get(demo.url)
        assets = re.findall(r'(?:src|href)="((?:\./)?console/[^"]+)"', page.text)
        assert any(asset.endswith("main.js") for asset in assets)
        for asset in assets:
            assert (await demo.http.get(httpx.URL(demo.url).join(asset))).status_code == 200
        assert (await demo.call("account_list"))["items"]
        assert await demo.terminate() == 0


async def test_serve_answers_a_customer_and_an_mcp_client(tmp_path):
    shop = Shop(tmp_path)
    async with serve(shop.platform) as telegram_url, serve(shop.model) as model_url:
        shop.urls = {"telegram_url": telegram_url, "model_url": model_url}
        shop.configure()
        async with shop.run() as running:
            shop.telegram.say(ANN, "When do you open?")
            await until(lambda: any(method == "sendMessage" for method, _ in shop.telegram.calls))
            [reply] = (await running.call("outbox_list", **CHAT))["items"]
            assert reply["text"] == "We open at nine."
            itself = {"alias": "itself", "url": f"{running.url}/mcp", "token": running.token}
            await running.call("mcp_import", **itself)

            async def is_running():
                return (await running.call("mcp_imported_list"))["items"][0]["state"] == "running"

            await until(is_running)
            answer = await running.call("mcp_imported_call", alias="itself", toolName="route_list")
            assert "support" in answer["content"][0]["text"]
            assert await running.terminate() == 0
