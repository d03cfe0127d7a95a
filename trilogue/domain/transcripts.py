"""A session's log as others read it: as records, or as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from .entries import AssistantMessage, Attested, Entry, Summary, ToolResult, TurnEnd, UserMessage
from .mail import Mail, Record

_LONGEST_RESULT = 1200  # Characters, in Markdown.
_BACKTICKS = re.compile(r"`+")
_NOT_INLINE = re.compile(r"[^\w .:/@+-]")


class Tokens(Record, frozen=True):
    input: int
    output: int
    cacheRead: int


class Meta(Record, frozen=True):
    title: str
    origin: Literal["free", "conversation"]
    source: Literal["daemon"]
    messageCount: int
    toolCallCount: int
    tokens: Tokens
    model: str | None = None
    startedAt: float | None = None
    endedAt: float | None = None
    callerSessionId: str | None = None


class CallMade(Record, frozen=True):
    name: str
    args: str


class Said(Record, frozen=True):
    role: Literal["user", "assistant", "tool", "system"]
    ts: float
    text: str | None = None
    data: Any = None
    toolName: str | None = None
    toolCalls: list[CallMade] | None = None
    sender: Attested | None = None
    """Absent on a person's prompt."""


class Transcript(Record, frozen=True):
    meta: Meta | None = None
    """On the first page."""
    messages: list[Said] | None = None
    markdown: str | None = None
    next: str | None = None
    """A long log comes in pages: pass this as `cursor` for the one that follows."""


def said(log: Sequence[tuple[float, Entry]], sent: Mapping[str, Mail]) -> Iterator[Said]:
    """`sent` has the session messages as they were sent, without their tags, by id."""
    tools: dict[str, str] = {}
    for at, entry in log:
        match entry:
            case UserMessage(text, source, preface=preface):
                if preface:
                    yield Said("system", at, text[:preface].rstrip())
                mail = sent.get(entry.message_id or "")
                text, data = (mail.text, mail.data) if mail else (text[preface:], None)
                yield Said(
                    "system" if source == "runtime" else "user", at, text, data, sender=entry.sender
                )
            case AssistantMessage(text, calls):
                tools |= {call.id: call.name for call in calls}
                made = [CallMade(call.name, call.arguments) for call in calls]
                yield Said("assistant", at, text or None, toolCalls=made or None)
            case ToolResult(call_id, text):
                yield Said("tool", at, text, toolName=tools.get(call_id))
            case Summary(text):
                yield Said("system", at, text)
            case TurnEnd("failed" | "interrupted" as result, detail):
                yield Said("system", at, f"The turn ended: {result}. {detail}".rstrip())


def markdown(meta: Meta | None, messages: Sequence[Said]) -> str:
    """All text stands in code blocks or spans, where nothing in it is markup."""
    blocks = [*_header(meta)] if meta else []
    for message in messages:
        blocks.append(f"## {_heading(message)} ({_time(message.ts)})")
        if text := message.text:
            if message.role == "tool" and (cut := len(text) - _LONGEST_RESULT) > 0:
                text = f"{text[:_LONGEST_RESULT]}\n({cut:,} more characters)"
            blocks.append(_fenced(text, "text"))
        if message.data is not None:
            blocks.append(_fenced(msgspec.json.encode(message.data).decode(), "json"))
        for call in message.toolCalls or ():
            blocks += f"Calls {_span(call.name)}:", _fenced(call.args, "json")
    return "".join(f"{block}\n\n" for block in blocks)


def _header(meta: Meta) -> Iterator[str]:
    facts = {
        "Model": meta.model and _span(meta.model),
        "Started": meta.startedAt and _time(meta.startedAt),
        "Started by": meta.callerSessionId and _span(meta.callerSessionId),
        "Ended": meta.endedAt and _time(meta.endedAt),
        "Messages": f"{meta.messageCount:,}, with {meta.toolCallCount:,} tool calls",
        "Tokens": f"{meta.tokens.input:,} in, {meta.tokens.output:,} out",
    }
    yield f"# Session {_span(meta.title)}"
    yield "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)


def _heading(message: Said) -> str:
    if sender := message.sender:
        names = [_span(name) for name in (sender.label, sender.sessionId) if name]
        return " ".join([sender.kind.capitalize(), "from", sender.relation, *names])
    role = message.role.capitalize()
    return f"{role} {_span(message.toolName)}" if message.toolName else role


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _span(text: str) -> str:
    return f"`{_NOT_INLINE.sub('_', text[:256])}`"


def _time(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"
