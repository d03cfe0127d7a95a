"""What a command loads, which is nearly all of its time."""

import re

import pytest

from tests.cli.support import in_a_process
from trilogue.api.client import Client
from trilogue.domain.operations import OPERATIONS, Operations
from trilogue.domain.subjects import NOUNS

UNUSED_BY_CLIENTS = {
    *(f"trilogue.{name}" for name in ("actors", "agents", "simulation", "domain.operations")),
    *("trilogue.api.http", "trilogue.cli.config", "trilogue.storage.store"),
    *("starlette", "hypercorn", "structlog", "mcp", "openai", "markdown_it", "asyncio"),
    *("click", "pygments", "h2", "rich.progress", "trio_websocket"),
}


async def loaded_by(*words):
    run = await in_a_process(*words, env={"PYTHONVERBOSE": "1"})
    assert run.status == 0
    return set(re.findall(r"(?m)^import '([\w.]+)'", run.err))


@pytest.mark.parametrize("flags", [[], ["--json"]])
async def test_a_plain_command_loads_only_what_it_needs(desk, tmp_path, flags):
    loaded = await loaded_by("account", "list", "--data-dir", tmp_path / "data", *flags)
    assert loaded & UNUSED_BY_CLIENTS == set()
    assert ("rich.console" in loaded) == (not flags)
    subjects = {name for name in NOUNS if f"trilogue.domain.requests.{name}" in loaded}
    assert subjects == {"accounts"}


async def test_the_help_loads_neither_the_operations_nor_a_client():
    loaded = await loaded_by("--help")
    assert "cyclopts" in loaded
    assert not loaded & {"trio", "httpx", "msgspec", "trilogue.domain.calls"}


def test_each_subject_is_listed_with_exactly_its_nouns():
    found = {
        base.__module__.rpartition(".")[2]: {
            name.partition("_")[0] for name in vars(base) if name in OPERATIONS
        }
        for base in Operations.__bases__
    }
    assert found == {subject: set(nouns) for subject, nouns in NOUNS.items()}


def test_a_client_has_each_operation_and_no_misspelt_one():
    client = Client("http://127.0.0.1:1", "a token")
    assert OPERATIONS.keys() <= set(dir(client))
    assert client.account_list.__doc__ == OPERATIONS["account_list"].__doc__
    with pytest.raises(AttributeError, match="'Client' object has no attribute 'account_lst'"):
        client.account_lst  # noqa: B018
