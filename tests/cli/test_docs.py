"""The reference pages name everything that the code accepts."""

import re
from pathlib import Path

import attrs
import pytest
import trio

from trilogue import Endpoint, Harness, McpServer, SessionRole, SessionSettings, Workspace
from trilogue.agents.preset import PresetOptions
from trilogue.agents.tools.http import HttpParameter, HttpTool
from trilogue.api.errors import STATUS
from trilogue.cli.commands import COMMANDS
from trilogue.cli.config import Config, Server
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.routes import Route
from trilogue.domain.settings import Limits, Notify
from trilogue.domain.tracing import TracingOptions

DOCS = Path(__file__).parents[2] / "docs"
CONFIG, API = (DOCS / "config.md").read_text(), (DOCS / "api.md").read_text()


TABLES = {
    "[server]": [Server],
    "[limits]": [Limits],
    "[endpoints.SLUG]": [Endpoint],
    "[presets.NAME]": [PresetOptions, "model", "agent", "tools"],
    "[tools.NAME]": [HttpTool, HttpParameter],
    "[harnesses.NAME]": [Harness],
    "[mcp_servers.ALIAS]": [McpServer],
    "[sessions]": [SessionSettings, SessionRole],
    "[tracing]": [TracingOptions],
    "[workspaces.NAME]": [Workspace],
    "[[routes]]": [Route],
    "[[notify]]": [Notify],
}


def first_column(text):
    return set(re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE))


@pytest.mark.parametrize("table", TABLES)
def test_a_tables_keys_are_described_and_no_others(table):
    keys = [[each] if isinstance(each, str) else attrs.fields_dict(each) for each in TABLES[table]]
    section = CONFIG.partition(f"\n## `{table}`\n")[2].partition("\n## ")[0]
    assert first_column(section) == set().union(*keys)


def test_every_table_and_top_level_key_is_described():
    top = first_column(CONFIG.partition("\n## Top level\n")[2].partition("\n## ")[0])
    tables = re.findall(r"^## `\[+(\w+)", CONFIG, re.MULTILINE)
    assert {"path", *top, *tables} == set(attrs.fields_dict(Config)) | {"tools"}


async def test_every_file_of_the_data_folder_is_described(desk):
    await desk.chat("ann", "Hello")
    await desk.runtime.inbound_endpoint_create(slug="site", provider="generic", alias="site")
    await desk.runtime.preset_save(id="mine", label="Mine")
    files = [path.name for path in await trio.Path(desk.runtime.data_dir).iterdir()]
    assert {"trilogue.sqlite", "credentials.json", "presets.json"} < set(files)
    page = (DOCS / "operating.md").read_text()
    assert [name for name in files if f"`{name}`" not in page] == []


def test_every_command_is_described():
    page = (DOCS / "cli.md").read_text()
    assert [command for command in COMMANDS if f"| `{command.__name__}" not in page] == []


def test_every_operation_and_error_is_listed():
    assert first_column(API) == set(OPERATIONS)
    listed = {code: int(status) for status, code in re.findall(r"\| (\d+) \| `(\w+)`", API)}
    assert listed == STATUS
