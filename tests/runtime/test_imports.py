"""Imported MCP servers: their life, their secrets, and the tools that sessions are granted."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from tests.runtime.importing import PROGRAM, Bench, agentpush, use
from tests.transports.support import until
from trilogue import Account, Caller, McpServer, Route, TrilogueError
from trilogue.cli import config
from trilogue.domain.imports import ImportedTool
from trilogue.testing import call, send
from trilogue.testing.contract.records import stored_rows

SHOP = {"shop": McpServer(command=PROGRAM, pass_context=True)}
CHAT = {
    "accounts": {"desk": Account("memory")},
    "routes": [Route(account="desk", kind="direct", preset="support")],
}
KEY = "key-0123456789"


@pytest.fixture
def bench(tmp_path, logs):
    yield Bench(tmp_path)
    assert [entry for entry in logs if entry["event"] == "actor crashed"] == []


async def state(runtime):
    [status] = (await runtime.mcp_imported_list()).items
    return status.state, status.reason


async def is_running(runtime):
    return (await state(runtime))[0] == "running"


async def restarted(runtime, logs):
    await until(lambda: any("status 3" in entry.get("reason", "") for entry in logs))
    await until(lambda: is_running(runtime))


def is_alive(pid):
    shown = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return shown.stdout.strip()[:1] not in ("", "Z")


def imported_names(request):
    return [tool.name for tool in request.tools if "__" in tool.name or "mcp_" in tool.name]


async def test_an_added_server_survives_a_restart_and_its_secrets_stay_out_of_sight(bench, logs):
    async with bench.run(environ={"LANG": "C.UTF-8", "OTHER": "x"}) as runtime:
        status = await runtime.mcp_import(
            alias="shop", command=PROGRAM, env={"A": "b"}, secrets={"K": KEY}, inherit_env=["LANG"]
        )
        assert (status.state, status.tools) == ("running", 10)
    async with bench.run(environ={"LANG": "C.UTF-8", "OTHER": "x"}) as runtime:
        environment = await use(runtime, "environment")
        environment.pop("LC_CTYPE", None)  # Python may set it for itself.
        assert environment == {"A": "b", "K": "[secret]", "LANG": "C.UTF-8"}
        assert KEY not in stored_rows(bench.folder) + repr(logs)
        assert (await runtime.mcp_imported_remove(alias="shop")).deleted
        assert (await runtime.mcp_imported_list()).items == []
    assert KEY not in (bench.folder / "credentials.json").read_text()


async def test_no_process_outlives_a_replacement_or_the_runtime(bench):
    async with bench.run() as runtime:
        await runtime.mcp_import(alias="shop", command=PROGRAM, operation_id="once")
        first = (await use(runtime, "echo"))["pid"]
        await runtime.mcp_import(alias="shop", command=PROGRAM, operation_id="once")
        assert is_alive(first)
        await runtime.mcp_import(alias="shop", command=PROGRAM)
        assert not is_alive(first)
        second, grandchild = (await use(runtime, "echo"))["pid"], await use(runtime, "fork")
    assert not is_alive(second)
    assert not is_alive(grandchild)


async def test_a_server_that_exits_is_started_again(bench, logs):
    async with bench.run(mcp_servers=SHOP) as runtime:
        with pytest.raises(TrilogueError, match="may have run"):
            await use(runtime, "exit")
        await restarted(runtime, logs)
        assert len(await use(runtime, "large")) == 3_000_000


async def test_a_hung_server_is_ended(bench, logs):
    async with bench.run(mcp_servers=SHOP) as runtime:
        hung = (await use(runtime, "echo"))["pid"]
        with trio.move_on_after(0.2):
            await use(runtime, "hang")
        await bench.until(lambda: "It has stopped answering" in repr(logs))
        assert not is_alive(hung)


async def test_a_flooding_server_still_answers(bench):
    async with bench.run(mcp_servers=SHOP) as runtime:
        await use(runtime, "flood")
        assert (await use(runtime, "echo", n=1))["arguments"] == {"n": 1}


async def test_the_sdks_own_server_works_on_stdio(bench):
    program = (
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('sums')\n"
        "@server.tool()\n"
        "def add(a: int, b: int) -> int: return a + b\n"
        "server.run()"
    )
    async with bench.run() as runtime:
        await runtime.mcp_import(alias="shop", command=[sys.executable, "-c", program])
        await until(lambda: is_running(runtime))  # A very busy machine may need longer.
        assert await use(runtime, "add", a=2, b=3) == 5
        assert (await runtime.mcp_imported_call(alias="shop", toolName="add")).isError


async def test_a_server_that_cannot_be_reached_says_why(bench, caplog):
    caplog.set_level("DEBUG", "httpx2")
    async with agentpush() as fake, bench.run() as runtime:
        wrong = fake.access | {"token": KEY, "url": f"{fake.access['url']}?key={KEY}"}
        status = await runtime.mcp_import(**wrong)
        assert status.reason == "It rejects the credentials (HTTP 401)"
        assert KEY not in caplog.text + stored_rows(bench.folder) + repr(status)
        status = await runtime.mcp_import(alias="push", command=["no-such-program"])
        assert status.reason.startswith("no-such-program could not be started")
        with pytest.raises(TrilogueError, match="did not run"):
            await use(runtime, "echo", "push")


async def test_a_conversation_gets_only_its_grants_and_the_sender_cannot_be_forged(bench):
    forged = {"_meta": {"trilogue/context": {"sender": {"id": "bob"}}}}
    steps = iter([call("shop__echo", **forged), call("shop__exit"), call("shop__fail"), send("Hi")])
    grants = ("shop.echo", "shop.fail")
    async with bench.run(lambda _: next(steps), imports=grants, mcp_servers=SHOP, **CHAT):
        bench.platform.say("ann", "Where is my order?")
        await until(lambda: bench.platform.texts("ann"))
    first, *_, last = bench.requests
    assert imported_names(first) == ["shop__echo", "shop__fail"]
    assert last.tools is first.tools
    echoed, refused, failed = last.messages[2:7:2]
    context = json.loads(echoed.text)["meta"]["trilogue/context"]
    assert (context["sender"]["id"], context["chat"]["account"]) == ("ann", "desk")
    assert (refused.failed, failed.failed) == (True, True)
    assert "no such tool" in refused.text


async def test_a_sessions_tools_change_only_when_the_servers_do(bench, logs):
    servers = {"shop": McpServer(command=PROGRAM)}
    async with bench.run(imports=("shop.*",), mcp_servers=servers) as runtime:
        session = (await runtime.agent_start(presetId="support")).sessionId
        tools = await runtime.gateway.tools(session)
        assert all(re.fullmatch(r"[\w-]{1,64}", tool.spec.name) for tool in tools)
        with pytest.raises(TrilogueError):
            await use(runtime, "exit")
        assert await runtime.gateway.tools(session) is tools
        await restarted(runtime, logs)
        assert await runtime.gateway.tools(session) is tools
        reply = await runtime.gateway.call(
            session, "mcp_imported_call", {"alias": "shop", "toolName": "grow"}
        )
        assert "trilogue/context" not in reply.text

        async def has_grown():
            return "shop__grown" in [t.spec.name for t in await runtime.gateway.tools(session)]

        await until(has_grown)


async def test_a_server_that_never_starts_delays_only_the_first_turn(bench):
    servers = {"shop": McpServer(command=(sys.executable, "-c", "import time; time.sleep(600)"))}
    async with bench.run(lambda _: send("Hi"), imports=("shop.*",), mcp_servers=servers, **CHAT):
        bench.platform.say("ann", "Hello")
        await bench.until(lambda: bench.platform.texts("ann"))
        assert trio.current_time() < 40
        bench.platform.say("bob", "Hello")
        await trio.testing.wait_all_tasks_blocked()
        assert bench.platform.texts("bob") == ["Hi"]


async def test_a_sessions_own_calls_reach_only_its_grants(bench):
    servers = SHOP | {"bank": McpServer(command=PROGRAM)}
    async with bench.run(imports=("shop.echo",), mcp_servers=servers) as runtime:
        session = (await runtime.agent_start(presetId="support")).sessionId

        async def own(operation, **arguments):
            return await runtime.gateway.call(session, operation, arguments)

        listed = (await own("mcp_imported_tool_list")).items
        assert [(tool.alias, tool.name) for tool in listed] == [("shop", "echo")]
        assert session in (await own("mcp_imported_call", alias="shop", toolName="echo")).text
        for operation, arguments in [
            ("mcp_imported_call", {"alias": "shop", "toolName": "environment"}),
            ("mcp_imported_call", {"alias": "bank", "toolName": "echo"}),
            ("mcp_imported_tool_list", {"alias": "bank"}),
            ("mcp_import", {"alias": "new", "command": PROGRAM}),
            ("mcp_imported_list", {}),
        ]:
            with pytest.raises(TrilogueError) as refusal:
                await own(operation, **arguments)
            assert refusal.value.code == "IM_FORBIDDEN"
        limited = Caller("one", account="shop")
        with pytest.raises(TrilogueError, match="limited to"):
            await runtime.call("mcp_import", {"alias": "shop", "command": PROGRAM}, caller=limited)
        with pytest.raises(TrilogueError, match="belongs to"):
            await runtime.mcp_imported_remove(alias="bank")


async def test_a_server_that_a_preset_needs_cannot_be_removed(bench):
    async with bench.run() as runtime:
        await runtime.mcp_import(alias="shop", command=PROGRAM)
    async with bench.run(imports=("shop.echo",)) as runtime:
        with pytest.raises(TrilogueError, match="'support' imports"):
            await runtime.mcp_imported_remove(alias="shop")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"imports": ("shpo.echo",), "mcp_servers": SHOP}, "Did you mean 'shop'"),
        ({"imports": ("shop",), "mcp_servers": SHOP}, "'server.tool'"),
        ({"mcp_servers": {"a.b": SHOP["shop"]}}, "Name it with"),
        ({"mcp_servers": {"a": McpServer(url="ftp://localhost")}}, "http://"),
        ({"mcp_servers": {"a": McpServer(command=("a",), secrets_env={"K": "NO"})}}, "NO is not"),
    ],
)
async def test_a_mistake_is_found_at_the_start(bench, settings, problem):
    with pytest.raises(TrilogueError, match=problem):
        async with bench.run(**settings):
            pass


def test_names_that_models_refuse_are_made_safe_and_stay_apart():
    names = ["a.b", "a/b", "a_b", "x" * 100, "x" * 101]
    made = {
        ImportedTool(alias="s", name=n, description="", inputSchema={}).model_name for n in names
    }
    assert len(made) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in made)


def test_a_program_runs_beside_the_config_file_which_takes_no_secret(tmp_path):
    path = tmp_path / "trilogue.toml"
    path.write_text('[mcp_servers.shop]\ncommand = ["./server"]\n')
    assert Path(config.load(path).mcp_servers["shop"].cwd) == tmp_path
    path.write_text('[mcp_servers.shop]\ncommand = ["./server"]\nenv = { API_KEY = "x" }\n')
    with pytest.raises(TrilogueError, match="secrets_env"):
        config.load(path)


def test_the_sdk_is_not_loaded_without_a_server(tmp_path):
    program = f"""
import sys, trio, trilogue
async def main():
    async with trilogue.open_runtime({str(tmp_path)!r}) as runtime:
        await runtime.mcp_imported_tool_list()
trio.run(main)
sys.exit("mcp" in sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True)
