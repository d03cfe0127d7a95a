"""The official MCP client, connected to a site."""

import contextlib
import json

import httpx2
import mcp
import trio
from mcp.client.streamable_http import streamable_http_client

from tests.api.support import TOKEN, bearer
from trilogue.agents.model import ToolSpec
from trilogue.agents.tools import Tool


@contextlib.asynccontextmanager
async def connect(site, token=TOKEN, path="/mcp", *, mode="auto", headers=None):
    async with (
        httpx2.AsyncClient(headers=bearer(token) | (headers or {}), trust_env=False) as http,
        mcp.Client(streamable_http_client(site.url + path, http_client=http), mode=mode) as client,
    ):
        yield client


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def call(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    answer = result.structured_content
    assert json.loads(result.content[0].text) == answer
    assert result.is_error == (answer.get("ok") is False)
    return answer


async def start_session(site, parent=None, **arguments):
    """A free session's id and token."""
    runtime, arguments = site.runtime, {"presetId": "support", **arguments}
    if parent:
        started = await runtime.gateway.call(parent, "agent_start", arguments)
    else:
        started = await runtime.agent_start(**arguments)
    return started.sessionId, runtime.gateway.token(started.sessionId)


def lend(site, session, **functions):
    site.runtime.gateway.lent[session] = {
        name: Tool(ToolSpec(name, "Lent.", {"type": "object"}), run)
        for name, run in functions.items()
    }


class Hanging:
    def __init__(self):
        self.began, self.ended = trio.Event(), trio.Event()

    async def __call__(self, arguments, context):
        self.began.set()
        try:
            await trio.sleep_forever()
        finally:
            self.ended.set()
