"""Trilogue as a guest in someone else's program."""

import asyncio
import importlib
import inspect
import math
import stat
import subprocess
import sys

import apsw
import httpx
import pytest
import trio
from starlette.applications import Starlette
from starlette.routing import Mount

import trilogue
from tests.rig import Rig, echo
from tests.runtime.scripts import hang, stall_receipt
from tests.storage.disk import Disk, write_lock
from trilogue import Account, Limits, Preset, Route, RuntimeFailed, TrilogueError
from trilogue.domain.operations import OPERATIONS

HOST = """
import logging, signal, sys
import structlog, trio
import trilogue
from trilogue.testing import MemoryTransport

def process_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return handlers, logging.root.handlers[:], logging.root.level, structlog.is_configured()

async def agent(turn):
    return "Hello"

async def main():
    before, sockets, platform = process_state(), [], MemoryTransport()
    sys.addaudithook(lambda event, _: event.startswith("socket.") and sockets.append(event))
    async with trilogue.open_runtime(
        sys.argv[1],
        accounts={"shop": trilogue.Account("memory")},
        routes=[trilogue.Route(account="shop", kind="direct", preset="support")],
        presets={"support": trilogue.Preset(agent=agent)},
        transports=[platform],
    ):
        platform.say("ann", "Hi")
        assert await platform.reply("ann") == "Hello"
        assert process_state() == before
    assert "socket.bind" not in sockets, sockets
    assert not {"hypercorn", "starlette", "openai", "anthropic"} & set(sys.modules)

trio.run(main)
"""

WIRE_TYPES = """
import sys
from trilogue import Account, Chat, Message, Route, TrilogueError
from trilogue.domain.operations import OPERATIONS

loaded = {"trio", "apsw", "httpx", "trilogue.actors", "trilogue.storage"} & set(sys.modules)
assert "history_list" in OPERATIONS and not loaded, loaded
"""


def run_python(*arguments):
    command = [sys.executable, "-c", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stderr


def test_it_opens_no_port_installs_no_signal_handler_and_configures_no_logging(tmp_path):
    assert run_python(HOST, tmp_path / "data") == (0, "")


def test_wire_types_import_without_the_runtime():
    assert run_python(WIRE_TYPES) == (0, "")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"accounts": {"shop": {"platform": "memory"}}}, "accounts['shop']: Expected a trilogue.A"),
        ({"presets": [Preset(agent=echo)]}, "presets: Expected a dict by name, got list."),
        ({"workspaces": {"shop": "folder"}}, "Expected a trilogue.Workspace, got str."),
        ({"routes": Route(account="a", kind="direct")}, "routes: Expected a list, got Route."),
        ({"notify": [{"account": "a"}]}, "notify[0]: Expected a trilogue.Notify, got dict."),
        ({"limits": {"reply_ttl": 3}}, "limits: Expected a trilogue.Limits, got dict."),
        ({"limits": Limits(max_live_conversations=0)}, "'max_live_conversations': expected int >="),
        ({"presets": {"p": Preset(model="openai:m", tools=echo)}}, "].tools: Expected a list"),
        ({"presets": {"p": Preset(model=object())}}, "presets['p'].model: Expected a name, or"),
        ({"presets": {"p": Preset(agent="shop:answer")}}, "].agent: Expected an async function"),
        ({"console_url": "desk.example"}, "console_url: Expected a URL"),
    ],
)
async def test_a_wrong_argument_is_named_before_anything_is_made(tmp_path, settings, error):
    with pytest.raises(TrilogueError) as refusal:
        async with trilogue.open_runtime(tmp_path / "data", **settings):
            pass
    assert error in refusal.value.message
    assert not (tmp_path / "data").exists()


def test_a_host_on_asyncio_is_told_what_to_do(tmp_path):
    async def host():
        async with trilogue.open_runtime(tmp_path / "data"):
            pass

    with pytest.raises(TrilogueError, match="Trilogue runs on trio"):
        asyncio.run(host())


def test_help_shows_the_arguments():
    assert [*inspect.signature(trilogue.open_runtime).parameters][:2] == ["data_dir", "accounts"]
    assert "for the length of a block" in trilogue.open_runtime.__doc__


PUBLIC_NAMES = {
    "trilogue": """
        open_runtime Runtime asgi_app inbound_app RuntimeFailed TrilogueError
        Account Route Endpoint Preset Workspace Limits Notify Holds Policy
        Harness McpServer SessionSettings SessionRole Tracing
        Caller Subscription Upload Turn Chat Message HttpTool ToolContext ToolError
        Model ModelError ModelRequest AssistantMessage ToolCall
    """,
    "trilogue.transports": """
        Transport Connection Traits Inbox Authorize Plan Identity Secret
        Page Incoming Media Quote Alert Report Move Candidate Conversation LoginPrompt
        Outgoing Attachment File Outcome Sent Retry Refused Unknown
        TransportError TooLarge Unauthorized
    """,
    "trilogue.testing": """
        MemoryTransport ScriptedModel call send
        Rehearsal open_rehearsal assert_scenario scenario_files
    """,
}


@pytest.mark.parametrize("package", PUBLIC_NAMES)
def test_the_public_names_are_these_and_each_loads(package):
    module = importlib.import_module(package)
    assert sorted(module.__all__) == sorted(PUBLIC_NAMES[package].split())
    assert [name for name in module.__all__ if not hasattr(module, name)] == []
    assert not hasattr(module, "Store")


async def test_its_asgi_app_serves_the_runtime_under_a_hosts_prefix(rig):
    async with rig.run() as runtime:
        await rig.say("Hi")
        host = Starlette(routes=[Mount("/chat", trilogue.asgi_app(runtime, token="t" * 32))])
        async with httpx.AsyncClient(transport=httpx.ASGITransport(host)) as client:
            response = await client.post(
                "http://127.0.0.1/chat/api/history_list",
                json={"account": "shop", "conversation": "ann"},
                headers={"Authorization": "Bearer " + "t" * 32},
            )
    assert [item["text"] for item in response.json()["items"]] == ["Hi", "re: Hi"]


async def test_history_works_with_no_agent_configured(rig):
    accounts = {"shop": Account("memory", observe=True)}
    async with rig.run(accounts=accounts, routes=[], presets={}):
        await rig.say("Hi")
        assert [message.text for message in await rig.history()] == ["Hi"]


async def test_the_data_folder_is_private_and_has_one_runtime_at_a_time(rig, tmp_path):
    async with rig.run():
        assert stat.S_IMODE(rig.folder.stat().st_mode) == 0o700
        with pytest.raises(TrilogueError, match="in use"):
            async with Rig(tmp_path).run():
                pass
        await rig.say("Hi")
    assert rig.received() == ["re: Hi"]


async def test_a_fatal_failure_ends_the_block_with_one_bare_exception(rig, logs):
    disk = Disk()

    async def host():
        async with rig.run(world=disk.world):
            disk.fail(["open", "read", "write", "sync"], apsw.IOError, times=math.inf)
            await rig.say("Hi")
            await trio.sleep(3600)

    with pytest.raises(RuntimeFailed, match="store"):
        await host()
    logs.clear()
    async with rig.run():
        assert rig.received() == ["re: Hi"]


async def test_the_hosts_own_exception_comes_out_as_it_was_raised(rig):
    with pytest.raises(KeyError, match="mine"):
        async with rig.run():
            raise KeyError("mine")


async def test_a_call_after_the_block_is_a_clear_error(rig):
    async with rig.run():
        pass
    with pytest.raises(TrilogueError, match="stopped"):
        await rig.call("handling_set", paused=True)


async def test_leaving_lets_a_running_turn_finish_and_starts_no_other(rig):
    async def slow(request):
        await trio.sleep(2)
        return echo(request)

    async with rig.run(slow):
        await rig.say("one")
        await rig.say("two")
        left_at = trio.current_time()
    assert rig.received() == ["re: one"]
    assert trio.current_time() - left_at < 2.5
    async with rig.run():
        assert rig.received() == ["re: one", "re: two"]


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_leaving_gives_up_on_a_hung_turn_which_the_next_start_finishes(rig, is_cancelled):
    with trio.CancelScope() as host:
        async with rig.run(hang, limits=Limits(drain_timeout=1)):
            await rig.say("Hi")
            left_at = trio.current_time()
            if is_cancelled:
                host.cancel()
                await trio.sleep_forever()
    assert trio.current_time() - left_at < 1.5
    async with rig.run():
        assert (rig.received(), await rig.flags()) == (["re: Hi"], [])


async def test_a_send_that_outlasts_the_drain_is_in_doubt_and_not_repeated(rig):
    stall_receipt(rig.platform)
    async with rig.run(limits=Limits(drain_timeout=1)):
        await rig.say("Hi")
    async with rig.run():
        assert (rig.received(), await rig.flags()) == (["re: Hi"], ["send-unknown"])


async def test_a_locked_store_cannot_keep_the_block_from_ending(rig):
    lock = write_lock(rig)
    async with rig.run(limits=Limits(drain_timeout=1)):
        lock.__enter__()
        await rig.say("Hi")
        left_at = trio.current_time()
    lock.__exit__(None, None, None)
    assert trio.current_time() - left_at < 3


async def test_the_runtime_has_few_names_besides_its_operations(tmp_path):
    async with trilogue.open_runtime(tmp_path) as runtime:
        names = {name for name in dir(runtime) if not name.startswith("_")} - OPERATIONS.keys()
    assert names == {
        *("call", "subscribe", "authenticate", "data_dir", "problems", "statistics", "tree"),
        *("holds", "is_blocked", "observe", "add_transport", "remove_transport"),
        *("gateway", "pushes"),
    }
