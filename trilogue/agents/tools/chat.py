"""The `im_*` tools: all that an agent can do to its conversation.

Each is safe to run again after a crash, since its request id comes from its place in the log.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

import attrs
from msgspec import Meta

from trilogue.domain.entries import Result, ToolResult
from trilogue.domain.files import Upload
from trilogue.domain.labels import render
from trilogue.domain.outbox import Reason, Reply
from trilogue.domain.output import clean_reply
from trilogue.domain.token_estimates import clip, tokens

from ..model import ToolSpec
from ..protocol import TurnPort
from . import ToolError
from .function import argument_parser, describe

MessageNumber = Annotated[int, Meta(ge=1, le=2**53, description="As im_query_history numbers them")]

_LONGEST_REPLY = 100_000

_REFUSALS: dict[str | None, str] = {
    Reason.OPERATOR_REPLIED: "The operator has written since. Read their message first.",
    Reason.HANDLING_PAUSED: "A person has paused you in this conversation.",
    Reason.ROUTE_CHANGED: "This session no longer answers this conversation.",
}
_NO_RECIPIENT = (
    "Nothing was sent, since nobody has written here yet. Wait for a counterpart's message, and "
    "do not address the conversation's id."
)


@attrs.define
class ChatTools:
    """The tools as one call sees them. Their docstrings are what the model reads."""

    turn: TurnPort
    call_id: str
    request_id: str
    budget: int = 4000

    async def im_send_message(
        self,
        text: str = "",
        reply_to: MessageNumber | None = None,
        attachments: Annotated[list[str], Meta(description="Paths of your files")] | None = None,
        done: Annotated[bool, Meta(description="True if this is all you have to do")] = False,
    ) -> ToolResult:
        """Send a message to this conversation. It is the only way to say anything there."""
        return (await self.send(text, reply_to, done, attachments or ()))[1]

    async def im_query_history(
        self,
        limit: Annotated[int, Meta(ge=1, le=100)] = 20,
        before: MessageNumber | None = None,
        search: Annotated[str, Meta(max_length=256, description="Literal text")] | None = None,
    ) -> ToolResult:
        """Read this conversation's latest messages, numbered, oldest first."""
        found = await self.turn.history(limit + 1, before, search)
        lines: list[str] = []
        room = self.budget
        for message in reversed(found[-limit:]):
            line = f"{message.seq}: {clip(render(message), self.budget // 4)}"
            if (room := room - tokens(line)) < 0:
                break
            lines.insert(0, line)
        if len(lines) < len(found):
            lines.insert(0, f"There are more: use before={found[-len(lines)].seq}.")
        return ToolResult(self.call_id, "\n".join(lines) or "No messages were found.")

    async def im_stay_silent(self, reason: str) -> ToolResult:
        """Choose not to reply, and end your turn."""
        return ToolResult(self.call_id, "You stay silent.", result="silent", ends_turn=True)

    async def im_handoff(
        self,
        reason: Annotated[str, Meta(description="For the operator's eyes only")],
        notice: Annotated[str, Meta(description="One last message to the chat")] | None = None,
    ) -> ToolResult:
        """Hand this conversation to a person. You stay paused until they hand it back."""
        notice = clean_reply(notice[:_LONGEST_REPLY]) if notice else None
        handed, reply = await self.turn.hand_off(self.request_id, reason[:1000], notice)
        if not handed:
            text = "Nothing was done: a person has already stepped in."
            return ToolResult(self.call_id, text, True, "paused", ends_turn=True)
        text = f"A person has been called. Your notice: {_fate(reply)}" if reply else "Handed off."
        return ToolResult(self.call_id, text, result="handed-off", ends_turn=True)

    async def send(
        self, text: str, reply_to: int | None, done: bool, attachments: Sequence[str | Upload] = ()
    ) -> tuple[Reply, ToolResult]:
        if len(text) > _LONGEST_REPLY:
            raise ToolError(f"Nothing was sent: the text is over {_LONGEST_REPLY} characters.")
        cleaned = clean_reply(text)
        if not (cleaned or attachments):
            raise ToolError("Nothing was sent: without markup and labels, the text is empty.")
        # A stored reply has its own copies, and the originals may be gone by now.
        must_read = attachments and not self.turn.has_reply(self.request_id)
        files = await self.turn.workspace.sendable.uploads(attachments) if must_read else ()
        reply = await self.turn.send(self.request_id, cleaned, reply_to, files)
        report = _fate(reply)
        if cleaned != text.strip():
            report += " Reasoning, markup or a label was removed from it."
        result = _result(reply)
        # The model is told that its session was replaced. Trying again after that ends the turn.
        may_go_on = reply.reason == Reason.ROUTE_CHANGED and self.turn.log.progress.result is None
        succeeded = result == "answered"
        ends_turn = done if succeeded else result is not None and not may_go_on
        return reply, ToolResult(self.call_id, report, not succeeded, result, ends_turn)


def _result(reply: Reply) -> Result | None:
    if reply.state == "sent" or not reply.settled:
        return "answered"
    if reply.reason == Reason.OPERATOR_REPLIED:
        return None
    return "paused" if reply.reason == Reason.HANDLING_PAUSED else "undelivered"


def _fate(reply: Reply) -> str:
    if reply.state == "sent":
        return "Sent."
    if reply.awaits_approval:
        return "The operator will approve, edit or reject it first. Do not send it again."
    if not reply.settled:
        return "Queued. It will be sent as soon as it can be, so do not send it again."
    if reply.state == "result-unknown":
        return f"It may have arrived (request {reply.request_id}). Do not send it again."
    extent = "Only part of it was sent" if reply.message_ids else "Not sent"
    advice = _REFUSALS.get(reply.reason, "The operator has been told. Do not try again.")
    if reply.reason and reply.reason.endswith("_RECIPIENT_UNAVAILABLE"):
        advice = _NO_RECIPIENT
    return f"{extent} ({reply.reason}; request {reply.request_id}). {advice}"


@attrs.frozen
class ChatTool:
    spec: ToolSpec
    parse: Callable[[str], dict[str, Any]]
    run: Callable[..., Awaitable[ToolResult]]


_METHODS: list[Callable[..., Awaitable[ToolResult]]] = [
    ChatTools.im_send_message,
    ChatTools.im_query_history,
    ChatTools.im_stay_silent,
    ChatTools.im_handoff,
]
CHAT_TOOLS = {f.__name__: ChatTool(describe(f), argument_parser(f), f) for f in _METHODS}


def chat_specs(*, text: bool, files: bool) -> list[ToolSpec]:
    """The tools as offered to a model that may or may not send with one, and has files or none."""
    send, *others = (tool.spec for tool in CHAT_TOOLS.values())
    if not files:
        properties = send.parameters["properties"] | {"text": {"type": "string"}}
        del properties["attachments"]
        schema = {**send.parameters, "properties": properties, "required": ["text"]}
        send = attrs.evolve(send, parameters=schema)
    return [send, *others] if text else others
