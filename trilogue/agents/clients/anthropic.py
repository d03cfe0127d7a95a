"""Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from typing import Any

import anthropic
import msgspec

from trilogue.agents.model import ContextOverflow, ModelRequest
from trilogue.domain.entries import AssistantMessage, ModelMessage, ToolCall, ToolResult, Usage
from trilogue.domain.secrets import Secret

from . import wire
from .calls import arguments_of, claim_id, identified, plain

Json = dict[str, Any]

_DEFAULT_OUTPUT_TOKENS = 8192  # The API has no default.
_CACHED = {"cache_control": {"type": "ephemeral"}}


class AnthropicModel:
    def __init__(self, model: str, url: str, key: Secret | None) -> None:
        self._model = model
        self._client = anthropic.AsyncAnthropic(
            base_url=url.removesuffix("/v1/messages").removesuffix("/v1"),
            api_key=wire.NO_KEY,
            http_client=wire.carrier({"x-api-key": key.reveal()} if key else {}),
            max_retries=0,
            timeout=None,
            open_telemetry=False,
        )

    async def complete(self, request: ModelRequest) -> AssistantMessage:
        body = _encode(request, self._model)
        response = await wire.post(anthropic, self._client, "/v1/messages", body)
        return _decode(wire.read(response, _Message), self._model, request.messages)

    async def aclose(self) -> None:
        await self._client.close()


def _encode(request: ModelRequest, model: str) -> Json:
    history = _history(request, model)
    # Three cache breakpoints: the tools and system prompt, which conversations share; the end of
    # the previous request, to read from; and the end of this one, for the next.
    for turn in [turn for turn in history if turn["role"] == "user"][-2:]:
        turn["content"][-1] |= _CACHED
    limit = request.max_output_tokens or _DEFAULT_OUTPUT_TOKENS
    body: Json = {"model": model, "max_tokens": limit, "messages": history}
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, **_CACHED}]
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    return body


def _history(request: ModelRequest, model: str) -> list[Json]:
    history: list[Json] = []
    for role, block in _blocks(request, model):
        if history and history[-1]["role"] == role:
            history[-1]["content"].append(block)
        else:
            history.append({"role": role, "content": [block]})
    return history


def _blocks(request: ModelRequest, model: str) -> Iterator[tuple[str, Json]]:
    # Another model may have written this log, with ids that repeat or have other characters.
    taken: set[str] = set()
    ids: dict[str, str] = {}
    for index, message in enumerate(request.messages):
        if isinstance(message, ToolResult):
            result = {"type": "tool_result", "content": message.text, "is_error": message.failed}
            yield "user", {**result, "tool_use_id": ids[message.call_id]}
        elif not isinstance(message, AssistantMessage):
            if message.text.strip():
                yield "user", {"type": "text", "text": message.text}
            for image in request.images.get(index, ()) if request.images else ():
                source = {"type": "base64", "media_type": image.mime, "data": image.base64}
                yield "user", {"type": "text", "text": image.heading}
                yield "user", {"type": "image", "source": source}
        elif message.calls or message.text.strip():
            for thought in (message.provider_data or {}).get(f"anthropic:{model}", ()):
                yield "assistant", thought
            if message.text.strip():
                yield "assistant", {"type": "text", "text": message.text}
            for call in message.calls:
                ids[call.id] = claim_id(plain(call.id), taken)
                use = {"type": "tool_use", "name": plain(call.name), "input": arguments_of(call)}
                yield "assistant", {**use, "id": ids[call.id]}


class _Block(msgspec.Struct, omit_defaults=True):
    type: str
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None


class _Usage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(msgspec.Struct):
    content: list[_Block] | None
    stop_reason: str | None = None
    usage: _Usage | None = None


def _decode(answer: _Message, model: str, history: Sequence[ModelMessage]) -> AssistantMessage:
    if answer.stop_reason == "model_context_window_exceeded":
        raise ContextOverflow("The model ran out of context in mid-answer: lower context_window.")
    blocks = answer.content or ()
    calls = [
        ToolCall(block.id or "", block.name or "", msgspec.json.encode(block.input or {}).decode())
        for block in blocks
        if block.type == "tool_use"
    ]
    thoughts = [block for block in blocks if block.type in ("thinking", "redacted_thinking")]
    return AssistantMessage(
        "".join(block.text or "" for block in blocks if block.type == "text"),
        identified(calls, history),
        _usage(answer.usage),
        {f"anthropic:{model}": msgspec.to_builtins(thoughts)} if thoughts else None,
    )


def _usage(usage: _Usage | None) -> Usage | None:
    if usage is None:
        return None
    cached = usage.cache_read_input_tokens or 0
    fresh = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    return Usage(fresh + cached, usage.output_tokens or 0, cached)
