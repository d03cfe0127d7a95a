"""Chat Completions, as OpenAI defines it and as compatible servers bend it."""

from collections.abc import Sequence
from typing import Annotated, Any

import attrs
import msgspec
import openai

from trilogue.agents.model import Image, ModelRequest
from trilogue.domain.entries import AssistantMessage, ModelMessage, ToolCall, ToolResult, Usage
from trilogue.domain.secrets import Secret
from trilogue.transports.http import Response

from . import wire
from .calls import arguments_of, identified, plain
from .failures import says

Json = dict[str, Any]

_PATH = "/chat/completions"


@attrs.frozen
class _Dialect:
    """What a server has shown that it wants, by refusing a request."""

    limit_key: str
    alternates: bool = False
    """Its chat template allows a user message only after an assistant's text."""

    def corrected_by(self, refusal: Response) -> "_Dialect":
        if says(refusal, r"use\W+max_completion_tokens"):
            return attrs.evolve(self, limit_key="max_completion_tokens")
        if says(refusal, r"roles must alternate|role\W+user\W+after role\W+tool"):
            return attrs.evolve(self, alternates=True)
        return self


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, Any]:
        """The dozen others would not be sent, and making them is a fifteenth of a turn's work."""
        return {"accept": "application/json", "user-agent": self.user_agent}


class OpenAIModel:
    def __init__(self, model: str, url: str, key: Secret | None, *, at_home: bool) -> None:
        self._model = model
        # Compatible servers tend to ignore the newer spelling, and so the limit, without a word.
        self._dialect = _Dialect("max_completion_tokens" if at_home else "max_tokens")
        base_url = url.rstrip("/").removesuffix(_PATH)
        self._url = base_url + _PATH  # The SDK would join the two for each request.
        self._client = _Client(
            base_url=base_url,
            api_key=wire.NO_KEY,
            http_client=wire.carrier({"authorization": f"Bearer {key.reveal()}"} if key else {}),
            max_retries=0,
            timeout=None,
        )

    async def complete(self, request: ModelRequest) -> AssistantMessage:
        dialect = self._dialect
        while True:  # Each correction applies once, so this ends.
            body = _encode(request, self._model, dialect)
            response = await wire.post(openai, self._client, self._url, body)
            if response.status == 200 or (corrected := dialect.corrected_by(response)) == dialect:
                return _decode(wire.read(response, _Completion), self._model, request.messages)
            dialect = self._dialect = corrected

    async def aclose(self) -> None:
        await self._client.close()


def _encode(request: ModelRequest, model: str, dialect: _Dialect) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: Json = {"model": model, "messages": system + _history(request, model, dialect)}
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    if request.max_output_tokens:
        body[dialect.limit_key] = request.max_output_tokens
    return body


def _history(request: ModelRequest, model: str, dialect: _Dialect) -> list[Json]:
    history: list[Json] = []
    for index, message in enumerate(request.messages):
        previous = history[-1]["role"] if history else None
        if isinstance(message, AssistantMessage):
            if message.calls or message.text.strip():
                history.append(_assistant(message, model))
        elif isinstance(message, ToolResult):
            history.append(
                {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
            )
        elif previous == "user":
            earlier = history[-1]["content"]
            more = f"\n\n{message.text}" if isinstance(earlier, str) else [_part(message.text)]
            history[-1]["content"] += more
        else:
            if previous == "tool" and dialect.alternates:
                history.append({"role": "assistant", "content": "..."})
            history.append({"role": "user", "content": message.text})
        if request.images and index in request.images:
            history[-1]["content"] = _with_images(history[-1]["content"], request.images[index])
    return history


def _with_images(content: str | list[Json], images: Sequence[Image]) -> list[Json]:
    """Only a message with images is given as parts, since some servers take nothing but text."""
    parts = [_part(content)] if isinstance(content, str) else content
    for image in images:
        url = f"data:{image.mime};base64,{image.base64}"
        parts += [_part(image.heading), {"type": "image_url", "image_url": {"url": url}}]
    return parts


def _part(text: str) -> Json:
    return {"type": "text", "text": text}


def _assistant(message: AssistantMessage, model: str) -> Json:
    kept = (message.provider_data or {}).get(f"openai:{model}", {})
    encoded = {"role": "assistant", "content": message.text, **kept.get("message", {})}
    if message.calls:
        encoded["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": plain(call.name), "arguments": _text(arguments_of(call))},
                **kept.get("calls", {}).get(call.id, {}),
            }
            for call in message.calls
        ]
    return encoded


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _Call(msgspec.Struct):
    function: _Function
    id: str | int | None = None
    extra_content: Any = None


class _Message(msgspec.Struct):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class _Choice(msgspec.Struct):
    message: _Message


class _PromptDetails(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None


def _decode(answer: _Completion, model: str, history: Sequence[ModelMessage]) -> AssistantMessage:
    message = answer.choices[0].message
    text = message.content or message.refusal or ""
    if isinstance(text, list):
        text = "".join(str(part.get("text") or "") for part in text if part.get("type") == "text")
    written = [
        ToolCall(str(call.id or ""), call.function.name or "", _text(call.function.arguments))
        for call in message.tool_calls or ()
    ]
    calls = identified(written, history)
    uses_tools = calls or any(isinstance(last, ToolResult) for last in history[-1:])
    kept = _demanded_back(message, calls) if uses_tools else None
    return AssistantMessage(
        text, calls, _usage(answer.usage), {f"openai:{model}": kept} if kept else None
    )


def _demanded_back(message: _Message, calls: Sequence[ToolCall]) -> Json | None:
    """The reasoning behind tool calls, without which some servers refuse the next request."""
    fields = {
        "reasoning_content": message.reasoning_content,  # DeepSeek, Kimi
        "reasoning_details": message.reasoning_details,  # OpenRouter
    }
    reasoning = {name: value for name, value in fields.items() if value is not None}
    signatures = {
        call.id: {"extra_content": written.extra_content}  # Gemini
        for call, written in zip(calls, message.tool_calls or (), strict=True)
        if written.extra_content
    }
    return {"message": reasoning, "calls": signatures} if reasoning or signatures else None


def _usage(usage: _Usage | None) -> Usage | None:
    if usage is None:
        return None
    cached = (usage.prompt_tokens_details or _PromptDetails()).cached_tokens
    return Usage(usage.prompt_tokens or 0, usage.completion_tokens or 0, cached or 0)


def _text(arguments: Any) -> str:
    return (
        arguments if isinstance(arguments, str) else msgspec.json.encode(arguments or {}).decode()
    )
