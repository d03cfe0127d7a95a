"""The reference pages name everything that the code accepts."""

import re
from pathlib import Path

import attrs
import pytest
import trio

from trilogue.agents.http_tool import HttpParameter, HttpTool
from trilogue.agents.preset import PresetOptions
from trilogue.api.errors import STATUS
from trilogue.cli.commands import COMMANDS
from trilogue.cli.config import Server, load
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.routes import Route
from trilogue.domain.settings import Limits, Notify

DOCS = Path(__file__).parents[2] / "docs"
CONFIG, API = (DOCS / "config.md").read_text(), (DOCS / "api.md").read_text()


@pytest.mark.parametrize(
    "record", [Server, Limits, Notify, PresetOptions, HttpTool, HttpParameter, Route]
)
def test_every_key_is_described(record):
    assert [key for key in attrs.fields_dict(record) if f"\n| `{key}` |" not in CONFIG] == []


async def test_every_file_of_the_data_folder_is_described(desk):
    await desk.chat("ann", "Hello")
    files = [path.name for path in await trio.Path(desk.runtime.data_dir).iterdir()]
    assert "trilogue.sqlite" in files
    assert [name for name in files if f"`{name}`" not in CONFIG] == []


def test_every_command_is_described():
    page = (DOCS / "cli.md").read_text()
    assert [command for command in COMMANDS if f"| `{command.__name__}" not in page] == []


def test_the_example_config_loads(tmp_path):
    (tmp_path / "a.toml").write_text(re.search(r"```toml\n(.*?)```", CONFIG, re.DOTALL)[1])
    assert [route.kind for route in load(tmp_path / "a.toml").routes] == ["direct", "group"]


def test_every_operation_and_error_is_listed():
    assert set(re.findall(r"^\| `(\w+)` \|", API, re.MULTILINE)) == set(OPERATIONS)
    listed = {code: int(status) for status, code in re.findall(r"\| (\d+) \| `(\w+)`", API)}
    assert listed == STATUS
