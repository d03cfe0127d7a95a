"""One turn's entries as spans, named by OpenTelemetry's conventions for generative AI.

A model call or a tool call is taken to have begun when the entry before its result was made.
"""

from collections.abc import Callable
from typing import Any, Self

import attrs
import msgspec
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from trilogue.agents.preset import Preset
from trilogue.domain.entries import (
    AssistantMessage,
    Entry,
    Summary,
    ToolCall,
    ToolResult,
    TurnEnd,
    Usage,
    UserMessage,
)
from trilogue.domain.messages import Chat
from trilogue.domain.scopes import GenerationRecord
from trilogue.domain.spawning import Spawn

Attributes = dict[str, str | int]
Json = dict[str, Any]


@attrs.frozen
class Subject:
    """What all of a session's spans say about it."""

    agent: str
    common: Attributes
    model: Attributes | None
    """None for an agent function, whose entries come from no model that we see."""

    @classmethod
    def of(
        cls, generation: GenerationRecord, chat: Chat, preset: Preset, spawn: Spawn | None
    ) -> Self:
        harness = (spawn and spawn.harness) or preset.harness
        agent = (spawn and spawn.started_from) or generation.preset or harness or "default"
        common: Attributes = {
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": generation.session,
            "session.id": generation.session,  # Langfuse groups traces by this.
            "trilogue.workspace": generation.workspace,
        }
        if spawn:
            common["trilogue.role"] = spawn.role
        else:
            common |= {"trilogue.account": chat.account, "trilogue.platform": chat.platform}
        name = (spawn and spawn.model) or preset.model
        model: Attributes = {"gen_ai.provider.name": harness or "custom"}
        if isinstance(name, str):
            vendor, _, name = (harness, "", name) if harness else name.partition(":")
            model = {"gen_ai.provider.name": vendor, "gen_ai.request.model": name}
        return cls(agent, common, None if preset.agent and not harness else model)


class TurnSpans:
    def __init__(
        self, tracer: Tracer, subject: Subject, shown: Callable[[str], str] | None, now: int
    ) -> None:
        """`shown` makes a text fit to leave. Without it, none does."""
        self._tracer, self._subject, self._shown = tracer, subject, shown
        self._since = now
        self._turn = self._start("invoke_agent", subject.agent, Context())
        self._calls: dict[str, ToolCall] = {}
        self._inputs: list[Json] = []
        self._unread: list[Json] = []
        self._answer: list[Json] = []

    def note(self, entry: Entry, now: int) -> None:
        match entry:
            case UserMessage():
                message = _message("user", self._text(entry.text))
                self._inputs.append(message)
                self._unread.append(message)
                return  # A harness's model may be at work meanwhile.
            case AssistantMessage():
                self._note_answer(entry, now)
            case ToolResult():
                self._note_result(entry, now)
            case Summary():
                self._model_call(entry.usage, {"trilogue.compaction": True}, now)
            case TurnEnd():
                self._turn.set_attributes(_usage(entry.usage))
                if entry.result == "failed":
                    self._turn.set_status(StatusCode.ERROR, self._safe(entry.detail))
                    self._turn.set_attribute("error.type", "turn_failed")
                self.end(entry.result, now)
        self._since = now

    def end(self, result: str, now: int) -> None:
        self._turn.set_attributes(self._exchange(self._inputs, self._answer))
        self._turn.set_attribute("trilogue.turn.result", result)
        self._turn.end(now)

    def _note_answer(self, answer: AssistantMessage, now: int) -> None:
        self._calls |= {call.id: call for call in answer.calls}
        parts = [self._text(answer.text)] if answer.text else []
        for call in answer.calls:
            name, arguments = self._safe(call.name), self._safe(call.arguments)
            parts.append({"type": "tool_call", "name": name, "arguments": arguments})
        reason = "tool_call" if answer.calls else "stop"
        self._answer = [_message("assistant", *parts) | {"finish_reason": reason}]
        self._model_call(answer.usage, self._exchange(self._unread, self._answer), now)
        self._unread = []

    def _model_call(self, usage: Usage | None, attributes: Attributes, now: int) -> None:
        if (model := self._subject.model) is not None:
            name = str(model.get("gen_ai.request.model", ""))
            span = self._start("chat", name, self._within, SpanKind.CLIENT)
            span.set_attributes({**model, **_usage(usage), **attributes})
            span.end(now)

    def _note_result(self, result: ToolResult, now: int) -> None:
        call = self._calls.pop(result.call_id, ToolCall(result.call_id, "unknown", ""))
        # A harness titles a call with its command line, which is content like any other.
        name = self._safe(call.name)[:100] or (call.name if call.name.isidentifier() else "tool")
        span = self._start("execute_tool", name, self._within)
        span.set_attributes({"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.id[:100]})
        if self._shown:
            text = self._shown(result.text)
            span.set_attribute("gen_ai.tool.call.arguments", self._shown(call.arguments))
            span.set_attribute("gen_ai.tool.call.result", text)
            self._unread.append(_message("tool", {"type": "tool_call_response", "response": text}))
        if result.failed:
            span.set_status(StatusCode.ERROR)
            span.set_attribute("error.type", "tool_error")
        span.end(now)

    @property
    def _within(self) -> Context:
        return set_span_in_context(self._turn, Context())

    def _start(
        self, operation: str, name: str, parent: Context, kind: SpanKind = SpanKind.INTERNAL
    ) -> Span:
        attributes = self._subject.common | {"gen_ai.operation.name": operation}
        title = f"{operation} {name}".strip()
        return self._tracer.start_span(title, parent, kind, attributes, start_time=self._since)

    def _exchange(self, inputs: list[Json], outputs: list[Json]) -> Attributes:
        both = {"gen_ai.input.messages": inputs, "gen_ai.output.messages": outputs}
        shown = both.items() if self._shown else ()
        return {key: msgspec.json.encode(messages).decode() for key, messages in shown if messages}

    def _text(self, text: str) -> Json:
        return {"type": "text", "content": self._safe(text)}

    def _safe(self, text: str) -> str:
        return self._shown(text) if self._shown else ""


def _message(role: str, *parts: Json) -> Json:
    return {"role": role, "parts": parts}


def _usage(usage: Usage | None) -> Attributes:
    if usage is None:
        return {}
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
    }
