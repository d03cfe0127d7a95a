"""An imported server that answers with event streams, as most on HTTP do."""

import gc
import json

import pytest
from starlette.requests import Request
from starlette.responses import Response

from tests.fakes import mcp_program
from tests.runtime.importing import Bench, use
from trilogue import McpServer, TrilogueError
from trilogue.testing.contract.server import serve
from trilogue.transports.imported import web


async def streaming(scope, receive, send):
    asked, response = await Request(scope, receive).json(), Response(status_code=202)
    if "id" in asked:
        answer = {"id": asked["id"], **mcp_program.answer(asked["method"], asked.get("params", {}))}
        news = {"method": "notifications/message", "params": {"level": "info", "data": "Hm"}}
        events = (
            f"data: {json.dumps({'jsonrpc': '2.0', **each})}" for each in (news, answer, news)
        )
        stream = "\r\n\r\n".join((": a comment", "id: 1\r\ndata:", *events, ""))
        response = Response(stream, media_type="text/event-stream")
    await response(scope, receive, send)


@pytest.mark.filterwarnings("error")
async def test_an_answer_is_read_up_to_a_limit_and_leaves_nothing_open(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "LONGEST_MESSAGE", 100_000)
    async with (
        serve(streaming) as url,
        Bench(tmp_path).run(mcp_servers={"shop": McpServer(url=url)}) as runtime,
    ):
        with pytest.raises(
            TrilogueError, match=r"larger than 100000 bytes\. The tool may have run"
        ):
            await use(runtime, "large")
        assert (await use(runtime, "echo", n=1))["arguments"] == {"n": 1}
        gc.collect()
