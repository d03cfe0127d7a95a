"""A model that follows a script."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from trilogue.agents.model import ModelRequest
from trilogue.domain.entries import AssistantMessage, ToolCall

Script = Callable[[ModelRequest], AssistantMessage | str | Awaitable[AssistantMessage | str]]


class ScriptedModel:
    """Answers each request with what `script` returns for it: plain text, or a whole message."""

    def __init__(self, script: Script) -> None:
        self._script = script

    async def complete(self, request: ModelRequest) -> AssistantMessage:
        answer = self._script(request)
        if not isinstance(answer, (str, AssistantMessage)):
            answer = await answer
        return AssistantMessage(answer) if isinstance(answer, str) else answer


def call(tool: str, /, **arguments: Any) -> AssistantMessage:
    """A model's answer that calls one tool."""
    encoded = msgspec.json.encode(arguments).decode()
    return AssistantMessage(calls=(ToolCall("call_1", tool, encoded),))


def send(text: str, *, done: bool = True) -> AssistantMessage:
    """A model's answer that sends `text` to the chat."""
    return call("im_send_message", text=text, done=done)
