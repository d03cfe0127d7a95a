"""Agentpush's MCP server, on the official SDK and over HTTP."""

import base64
import contextlib
import json

import mcp_types
import trio
from mcp.server.lowlevel import Server
from starlette.responses import Response

from trilogue.supervision import open_plain_nursery

TOKEN = "agentpush-token-0123456789"
_TOOLS = ("send_message", "upload_media", "check_delivery", "poll_inbound")


class FakeAgentpush:
    """`answers` holds what the next calls of each tool return: JSON, or a whole result."""

    def __init__(self):
        self.token = TOKEN
        self.sent, self.uploads, self.events, self.polls = [], {}, [], []
        self.answers = {name: [] for name in _TOOLS}
        self.limited_for = None
        self._server = Server("agentpush", on_list_tools=self._list, on_call_tool=self._call)
        self._app = self._server.streamable_http_app(stateless_http=True)

    @contextlib.asynccontextmanager
    async def running(self):
        async def manage(task_status):
            async with self._server.session_manager.run():
                task_status.started()
                await trio.sleep_forever()

        async with open_plain_nursery() as nursery:
            await nursery.start(manage)
            yield self
            nursery.cancel_scope.cancel()

    async def __call__(self, scope, receive, send):
        headers = dict(scope["headers"])
        app = self._app
        if headers.get(b"authorization") != f"Bearer {self.token}".encode():
            app = Response(status_code=401)
        elif self.limited_for and headers.get(b"mcp-name") == b"send_message":
            app = Response(status_code=429, headers={"retry-after": str(self.limited_for)})
            self.limited_for = None
        await app(scope, receive, send)

    @property
    def texts(self):
        return [each["content"]["text"] for each in self.sent if each["content"]["text"]]

    @property
    def files(self):
        media = [entry for each in self.sent for entry in each["content"].get("media", ())]
        return [base64.b64decode(self.uploads[entry["providerMediaId"]]["data"]) for entry in media]

    async def _list(self, context, params):
        tools = [mcp_types.Tool(name=name, input_schema={"type": "object"}) for name in _TOOLS]
        return mcp_types.ListToolsResult(tools=tools)

    async def _call(self, context, params):
        await trio.lowlevel.checkpoint()
        planned = self.answers[params.name]
        answer = planned.pop(0) if planned else getattr(self, params.name)(**params.arguments)
        if isinstance(answer, mcp_types.CallToolResult):
            return answer
        return mcp_types.CallToolResult(content=[mcp_types.TextContent(text=json.dumps(answer))])

    def send_message(self, to, content):
        if len(content["text"]) > 4096:
            return {"status": "failed", "error": "too long"}
        self.sent.append({"to": to, "content": content})
        return {"status": "sent", "messageId": f"ap-{len(self.sent)}"}

    def upload_media(self, **upload):
        self.uploads[media_id := f"media-{len(self.uploads)}"] = upload
        return {"media_id": media_id}

    def check_delivery(self, message_id):
        return {}

    def poll_inbound(self, source, since=0):
        self.polls.append((source, since))
        return {"events": [each for each in self.events if each.get("timestamp", since) >= since]}
