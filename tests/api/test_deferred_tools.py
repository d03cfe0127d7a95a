"""Deferred tools, and the search that finds them."""

import pytest

from tests.api.mcp_support import Hanging, call, connect, lend, names, start_session
from trilogue.api.mcp import catalog
from trilogue.domain.spawning import Spawn

DEFERRED = "/mcp?deferred=1"


async def search(client, query, **more):
    return [
        tool["name"] for tool in (await call(client, "tool_search", query=query, **more))["tools"]
    ]


@pytest.mark.parametrize("winner", [True, False])
@pytest.mark.parametrize("rank", range(4))
def test_the_spawn_beats_the_mount_the_role_and_the_config(rank, winner):
    own, mount, role, config = [None] * rank + [winner] + [not winner] * (3 - rank)
    always_on = catalog.always_on(Spawn(deferred=own, deferred_by_role=role), mount, config)
    assert (always_on is not None) == winner


async def test_a_deferred_tool_is_unlisted_found_and_callable(site):
    async with connect(site) as client:
        full = {tool.name: tool for tool in (await client.list_tools()).tools}
    async with connect(site, path=DEFERRED) as client:
        assert await names(client) == (catalog.ALWAYS_ON & full.keys()) | {"tool_search"}
        (found,) = (await call(client, "tool_search", query="select:workspace_save"))["tools"]
        assert (await call(client, "workspace_save", name="annex"))["name"] == "annex"
    assert "tool_search" not in full
    assert found == {
        "name": "workspace_save",
        "description": full["workspace_save"].description,
        "inputSchema": full["workspace_save"].input_schema,
    }


@pytest.mark.parametrize("always_on", [("caller_get",), ()])
async def test_the_config_names_its_own_set_and_the_mount_overrules_it(site, always_on):
    site.runtime.gateway.deferred_tools = always_on
    for path in "/mcp", DEFERRED:
        async with connect(site, path=path) as client:
            assert await names(client) == {*always_on, "tool_search"}
    async with connect(site, path="/mcp?deferred=0") as client:
        assert "route_list" in await names(client)


async def test_an_executor_is_deferred_unless_its_spawn_or_mount_says_otherwise(site):
    async def is_deferred(path, **spawn):
        _, token = await start_session(site, role="executor", **spawn)
        async with connect(site, token, path) as client:
            return "tool_search" in await names(client)

    assert await is_deferred("/mcp")
    assert not await is_deferred("/mcp?deferred=0")
    assert not await is_deferred(DEFERRED, deferredTools=False)


async def test_names_outrank_descriptions_and_select_is_exact_and_uncapped(site):
    routes = ["route_list", "route_create", "route_save", "route_rebind", "route_delete"]
    async with connect(site, path=DEFERRED) as client:
        assert await search(client, "ROUTE_") == routes
        assert (await search(client, "rebind route"))[0] == "route_rebind"
        assert len(await search(client, "list", maxResults=7)) == 7
        assert await search(client, f"select:{', '.join(routes)},no", maxResults=1) == routes
        assert await search(client, "select:Route_List,agent_start") == []
        assert "note" in await call(client, "tool_search", query="zebra")
        assert (await call(client, "tool_search", query="a", maxResults=21))["ok"] is False


async def test_search_shows_nothing_that_the_caller_may_not_call(site):
    async with connect(site, await site.token("staff"), DEFERRED) as client:
        assert await search(client, "select:token_create,manual_send") == ["manual_send"]
        assert "token_create" not in await search(client, "token_create", maxResults=20)


async def test_a_messengers_tools_and_a_conversations_own_stay_listed(site, chat):
    token = await site.token("messenger")
    async with connect(site, token) as eager, connect(site, token, DEFERRED) as deferred:
        assert await names(deferred) == await names(eager) | {"tool_search"}
    chat.say("ann", "Hello")
    await chat.reply("ann")
    (session,) = (await site.runtime.generation_list(account="shop", conversation="ann")).items
    lend(site, session.id, im_send_message=Hanging())
    async with connect(site, site.runtime.gateway.token(session.id), DEFERRED) as client:
        assert await names(client) == {"im_send_message", "tool_search"}
