"""`/mcp`, through the official client."""

import subprocess
import sys

import jsonschema
import pytest
import structlog.testing
import trio
from starlette.routing import Mount, Router

from tests.api.mcp_support import Hanging, call, connect, lend, names, start_session
from tests.api.support import TOKEN, bearer, open_site
from tests.runtime.importing import PROGRAM
from trilogue.agents.tools import ToolError
from trilogue.api.bodies import MAX_BODY
from trilogue.domain.access import Caller
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.requests.common import Change

BOTH_VERSIONS = pytest.mark.parametrize("mode", ["auto", "legacy"])
RAW = bearer(TOKEN) | {"accept": "application/json"}


def tool_call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_a_client_starts_a_session_and_reads_its_answer(site, mode, version):
    async with connect(site, mode=mode) as client:
        assert client.protocol_version == version
        session = (await call(client, "agent_start", presetId="support", prompt="Hi"))["sessionId"]
        output = await call(client, "agent_output", sessionId=session, waitMs=20_000)
    assert output["output"] == "re: Hi"


@pytest.mark.parametrize("role", ["admin", "staff", "read-only", "messenger"])
async def test_a_role_sees_what_it_may_call_and_can_call_nothing_else(site, role):
    allowed = {name for name, each in OPERATIONS.items() if each.admits(Caller("", role))}
    token = await site.token(role)
    async with connect(site, token) as client:
        assert await names(client) == allowed
        for name in OPERATIONS.keys() - allowed:
            assert (await call(client, name))["error"] == "IM_FORBIDDEN"


async def test_a_session_cannot_use_a_forbidden_tool_or_anothers_scope(site):
    (mine, token), (other, _) = await start_session(site), await start_session(site)
    hanging = Hanging()
    lend(site, other, im_send_message=hanging)
    async with connect(site, token, f"/mcp?callerSessionId={other}") as client:
        assert not {"token_create", "session_token", "im_send_message"} & await names(client)
        for name, arguments in [
            ("token_create", {"name": "mine", "role": "admin"}),
            ("session_token", {"sessionId": other}),
            ("agent_output", {"sessionId": other}),
            ("agent_kill", {"sessionId": other}),
        ]:
            assert (await call(client, name, **arguments))["error"] == "IM_FORBIDDEN"
        assert (await call(client, "im_send_message"))["error"] == "IM_OPERATION_NOT_FOUND"
        assert (await call(client, "agent_start", presetId="support"))["parentSessionId"] == mine
    assert (await site.runtime.token_list()).items == []


async def test_a_token_is_needed_and_a_killed_sessions_is_none(site):
    (session, token), (other, _) = await start_session(site), await start_session(site)

    async def status(headers):
        request = tool_call("session_list")
        return (await site.http.post("/mcp", json=request, headers=headers)).status_code

    assert await status(bearer(token)) == 200
    assert await status(bearer(token.replace(session, other))) == 401
    assert await status(RAW | {"origin": "https://elsewhere.example"}) == 403
    assert await status({}) == 401
    await site.runtime.agent_kill(sessionId=session)
    assert await status(bearer(token)) == 401


async def test_errors_have_a_code_and_name_the_cause(site):
    async with connect(site) as client:
        missing = await call(client, "agent_output", sessionId="nobody")
        mistyped = await call(client, "agent_output", sesionId="nobody")
        unknown = await call(client, "agent_outpt")
    assert (missing["ok"], missing["error"]) == (False, "IM_SESSION_NOT_FOUND")
    assert (mistyped["error"], "sessionId" in mistyped["message"]) == ("IM_INVALID", True)
    assert "Did you mean 'agent_output'?" in unknown["message"]


async def test_lent_tools_answer_in_json_or_text_and_a_crash_tells_nothing(site):
    async def echo(arguments, context):
        return arguments

    async def whose(arguments, context):
        return context.session

    async def refuse(arguments, context):
        raise ToolError("Not today.")

    async def crash(arguments, context):
        raise RuntimeError(arguments)

    session, token = await start_session(site)
    lend(site, session, echo=echo, customer_get=whose, refuse=refuse, crash=crash)
    async with connect(site, token) as client:
        assert await call(client, "echo", n=1) == {"n": 1}
        assert (await client.call_tool("echo", {"ok": False})).is_error
        assert (await client.call_tool("customer_get")).content[0].text == session
        assert (await call(client, "refuse"))["message"] == "Not today."
        with structlog.testing.capture_logs() as logs:
            crashed = await call(client, "crash", key="hunter2")
    assert crashed["error"] == "IM_INTERNAL"
    assert "hunter2" not in f"{crashed}{logs}"


async def test_an_imported_tool_is_only_for_the_session_that_was_granted_it(site):
    await site.runtime.mcp_import(alias="shop", command=PROGRAM, env={"A": "b"})
    _, granted = await start_session(site, servers=["shop"])
    _, other = await start_session(site)
    async with connect(site, granted) as client:
        assert "shop__environment" in await names(client)
        assert (await call(client, "shop__environment"))["A"] == "b"
    async with connect(site, other, "/mcp?deferred=1") as client:
        assert (await call(client, "shop__environment"))["error"] == "IM_OPERATION_NOT_FOUND"
        assert (await call(client, "tool_search", query="select:shop__environment"))["tools"] == []


async def test_schemas_keep_what_a_model_needs_and_no_fine_print(site):
    async with connect(site) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    assert schemas["agent_prompt"]["required"] == ["sessionId", "prompt"]
    assert schemas["agent_prompt"]["properties"]["prompt"]["type"] == "string"
    assert schemas["agent_prompt"]["properties"]["interrupt"]["type"] == "boolean"
    assert schemas["agent_output"]["properties"]["waitMs"]["maximum"] == 49_000
    assert "operation_id" not in schemas["agent_prompt"]["properties"]
    assert "from" in schemas["inbox_list"]["properties"]


async def test_annotations_tell_reads_from_destruction(site):
    async with connect(site) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    reads = [name for name, hint in hints.items() if hint and hint.read_only_hint]
    assert not [name for name in reads if issubclass(OPERATIONS[name].request, Change)]
    assert hints["history_list"].read_only_hint
    assert hints["account_delete"].destructive_hint
    assert hints["manual_send"] is hints["customer_read"] is None


@BOTH_VERSIONS
async def test_a_cancelled_call_ends_its_handler(site, mode):
    session, token = await start_session(site)
    lend(site, session, hang=(hanging := Hanging()))
    async with connect(site, token, mode=mode) as client:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.call_tool, "hang")
            await hanging.began.wait()
            nursery.cancel_scope.cancel()
        await hanging.ended.wait()
        assert (await call(client, "session_list"))["items"]


@pytest.mark.parametrize("how", ["hanging up", "a notice"])
async def test_an_old_client_ends_its_own_call(site, how):
    session, token = await start_session(site)
    lend(site, session, hang=(hanging := Hanging()))
    notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}

    async def post(message, token):
        await site.http.post("/mcp", json=message, headers=bearer(token))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(post, tool_call("hang"), token)
        await hanging.began.wait()
        await post(notice, TOKEN)
        await post(tool_call("caller_get"), TOKEN)
        assert not hanging.ended.is_set()
        if how == "a notice":
            await post(notice, token)
        else:
            nursery.cancel_scope.cancel()
    await hanging.ended.wait()


async def test_bad_requests_are_refused(site):
    async def status(path="/mcp", method="POST", **request):
        return (await site.http.request(method, path, headers=RAW, **request)).status_code

    assert await status(json=tool_call("agent_prompt", prompt="x" * MAX_BODY)) == 413
    assert await status("/mcp?deferred=maybe", json=tool_call("caller_get")) == 400
    assert await status(method="GET") == 405


async def test_an_import_may_be_as_large_as_over_http(site):
    async with connect(site) as client:
        where = {"account": "shop", "conversation": "ann"}
        refused = await call(client, "history_import", lines="x" * (MAX_BODY + 1), **where)
    assert refused["error"] == "IM_JSONL_INVALID"


@BOTH_VERSIONS
async def test_it_works_under_a_prefix_behind_a_proxy(tmp_path, chat, mode):
    async with (
        open_site(tmp_path, chat, lambda app: Router([Mount("/chat", app)])) as site,
        connect(site, path="/chat/mcp", mode=mode, headers={"host": "desk.example"}) as client,
    ):
        assert (await call(client, "caller_get"))["name"] == "admin"


def test_the_sdk_is_not_loaded_until_it_is_used():
    check = "import sys, trilogue.api.http; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
