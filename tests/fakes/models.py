"""Scripted model servers. Each is an ASGI app:

    model = FakeOpenAI(call("lookup", order="7"), Raw(429), "It ships today.")
    async with serve(model) as url:
        ...  # base_url = url, with or without "/v1"
    assert model.requests[0].last_text == "[counterpart Ann] Where is my order?"

Answers are given in order, and the last one repeats. An answer is text, an `AssistantMessage`
(see `trilogue.testing.scripted`), a `Raw` response, or a function from the `Request` to one of
those. The function may be async, so it can hold a request open.
"""

import inspect
import json
from typing import Any

import attrs
import trio
from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from trilogue.domain.entries import AssistantMessage, Usage

USAGE = Usage(input_tokens=10, output_tokens=5)


@attrs.frozen
class Raw:
    """A response to send as it is. A body that is not bytes is sent as JSON."""

    status: int = 200
    body: Any = attrs.field(factory=dict)
    headers: dict[str, str] = attrs.field(factory=dict)


@attrs.frozen
class Request:
    path: str
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def last_text(self):
        """The text of the newest message, which may be a tool's result."""
        content = self.messages[-1]["content"]
        if isinstance(content, str):
            return content
        return "\n\n".join(block.get("text") or block.get("content", "") for block in content)

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]


class _FakeModel:
    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []
        self._arrived = trio.Event()

    async def wait_for_requests(self, count, *, timeout=10):
        with trio.fail_after(timeout):
            while len(self.requests) < count:
                await self._arrived.wait()
        return self.requests

    async def __call__(self, scope, receive, send):
        http = HttpRequest(scope, receive)
        if http.url.path.endswith(self.endpoint):
            raw = await self._answer(Request(http.url.path, dict(http.headers), await http.json()))
        else:
            raw = Raw(404)
        body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        await Response(body, raw.status, raw.headers, "application/json")(scope, receive, send)

    async def _answer(self, request):
        self.requests.append(request)
        self._arrived.set()
        self._arrived = trio.Event()
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if callable(answer):
            answer = answer(request)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, str):
            answer = AssistantMessage(answer)
        return answer if isinstance(answer, Raw) else Raw(body=self.encode(answer))


class FakeOpenAI(_FakeModel):
    """Chat Completions, not streamed."""

    endpoint = "/chat/completions"

    def encode(self, answer):
        usage = answer.usage or USAGE
        message = {"role": "assistant", "content": answer.text or None}
        if answer.calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in answer.calls
            ]
        finish_reason = "tool_calls" if answer.calls else "stop"
        return {
            "id": f"chatcmpl-{len(self.requests)}",
            "object": "chat.completion",
            "created": 0,
            "model": "fake",
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
            },
        }


class FakeAnthropic(_FakeModel):
    """Anthropic's Messages API, not streamed."""

    endpoint = "/v1/messages"

    def encode(self, answer):
        usage = answer.usage or USAGE
        content = [{"type": "text", "text": answer.text}] if answer.text else []
        content += [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)}
            for c in answer.calls
        ]
        return {
            "id": f"msg_{len(self.requests)}",
            "type": "message",
            "role": "assistant",
            "model": "fake",
            "content": content,
            "stop_reason": "tool_use" if answer.calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input_tokens - usage.cached_tokens,
                "cache_read_input_tokens": usage.cached_tokens,
                "cache_creation_input_tokens": 0,
                "output_tokens": usage.output_tokens,
            },
        }
