"""What a host's own agent function is handed."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

import msgspec
import trio

from trilogue.domain.entries import AssistantMessage, ToolCall, TurnEnd, UserMessage
from trilogue.domain.files import Upload
from trilogue.domain.messages import Chat, Message
from trilogue.domain.operations import operation_named
from trilogue.domain.outbox import Delivery
from trilogue.domain.output import clean_reply
from trilogue.domain.requests.common import Change
from trilogue.domain.shapes import storable
from trilogue.domain.views import FileContent

from .log import INTERRUPTED
from .protocol import OutOfTime, TurnPort
from .tools.chat import ChatTools


class Turn:
    """One turn in one conversation.

    After a crash the function runs again with the same `id` and `messages`. Its nth `send` is then
    the nth send of the first run, and is not repeated.
    """

    def __init__(self, port: TurnPort) -> None:
        first, *steered = [entry for entry in port.log.turn if isinstance(entry, UserMessage)]
        self.id: str = port.id
        self.chat: Chat = port.chat
        self.messages: Sequence[Message] = port.messages(first)
        """The messages that began the turn, oldest first. The operator's lines are among them."""
        self.missed: Sequence[Message] = port.missed(first)
        """What a person handled during a pause, or the last session did. It needs no answer."""
        self.prompt: str | None = first.text if port.spawn or first.source == "operator" else None
        """The operator's private words, or a free session's input. Returned text is for the log."""
        self.session: str = port.session
        self.instructions: str = port.workspace.prompt
        """From the workspace's folder."""
        self._port = port
        self._steered_before_crash = steered
        self._progress = port.log.progress
        self._sends = self._changes = 0
        self._lock = trio.StrictFIFOLock()

    @property
    def text(self) -> str:
        """What the counterparts wrote in `messages`, a line each."""
        return "\n".join(m.text for m in self.messages if m.sender.kind == "external")

    @property
    def owes_reply(self) -> bool:
        """A direct message or a mention stands unanswered, by you and by the operator."""
        return self._progress.owes_reply

    async def steers(self) -> list[Message]:
        """Take the messages that have come since. Any left untaken get a turn of their own."""
        async with self._exclusively():
            inputs, self._steered_before_crash = self._steered_before_crash, []
            if not inputs and (new := await self._port.steer(chat=not self.prompt, private=False)):
                inputs = [new]
            return [message for entry in inputs for message in self._port.messages(entry)]

    async def history(
        self, limit: int = 20, *, before: int | None = None, search: str | None = None
    ) -> list[Message]:
        """The conversation's latest messages, oldest first. `before` is a message's `seq`."""
        return await self._port.history(limit, before, search)

    async def fetch(self, message: Message) -> FileContent:
        """The image or file of a message that has `media`. Raises `TrilogueError` if it cannot."""
        return await self._port.fetch(message)

    async def send(
        self,
        text: str = "",
        *,
        reply_to: int | None = None,
        attachments: Sequence[str | Upload] = (),
    ) -> Delivery:
        """Send now. The result says what became of it. `reply_to` is a message's `seq`.

        An attachment is an `Upload`, or the path of a file within the workspace's folder.
        """
        self._sends += 1
        return await self._send(f"send{self._sends}", text, reply_to, attachments)

    async def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation, such as `mcp_imported_call`, with the session's rights.

        As with `send`, the nth change after a crash is the nth of the first run.
        """
        if issubclass(operation_named(operation).request, Change):
            self._changes += 1
            arguments.setdefault("operation_id", f"{self.id}-change{self._changes}")
        await self._port.proceed()  # It waits out a hold. The operation itself answers to a pause.
        return await self._port.call(operation, arguments)

    async def stay_silent(self, reason: str) -> None:
        """Record why this turn gives no reply."""
        await self._act("im_stay_silent", "silence", reason=reason)

    async def handoff(self, reason: str, notice: str | None = None) -> None:
        """Pause the conversation and flag it for a person. The notice is still sent."""
        await self._act("im_handoff", "notice", reason=reason, notice=notice)

    @contextlib.asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        async with self._lock:
            if self._port.log.progress is not self._progress:
                raise RuntimeError("This turn has ended. To speak later, use `manual_send`.")
            yield

    async def _send(
        self, key: str, text: str, reply_to: int | None, attachments: Sequence[str | Upload] = ()
    ) -> Delivery:
        text = storable(text)
        arguments: dict[str, Any] = {"text": text}
        if attachments:
            names = (each.name if isinstance(each, Upload) else each for each in attachments)
            arguments["attachments"] = [storable(name) for name in names]
        async with self._exclusively():
            tools = self._begin_call("im_send_message", key, arguments)
            reply, result = await tools.send(text, reply_to, done=False, attachments=attachments)
            self._port.log.add(result)
            return reply.delivery()

    async def _act(self, tool: str, key: str, **arguments: str | None) -> None:
        arguments = {name: value and storable(value) for name, value in arguments.items()}
        async with self._exclusively():
            tools = self._begin_call(tool, key, arguments)
            self._port.log.add(await getattr(tools, tool)(**arguments))

    def _begin_call(self, tool: str, key: str, arguments: dict[str, Any]) -> ChatTools:
        """Log an action as a model's call would be, so that every session reads alike."""
        log = self._port.log
        log.close_calls(INTERRUPTED)
        encoded = msgspec.json.encode(arguments).decode()
        log.add(AssistantMessage(calls=(ToolCall(key, tool, encoded),)))
        return ChatTools(self._port, key, f"{self.id}-{key}")


class FunctionAgent:
    remembers = False

    def __init__(self, function: Callable[[Turn], Awaitable[str | None]]) -> None:
        self._function = function

    async def run_turn(self, turn: TurnPort) -> TurnEnd:
        progress = turn.log.progress
        if not await turn.proceed():
            return progress.end("paused")
        view = Turn(turn)
        with turn.until_deadline() as deadline:
            answer = await self._function(view)
        if deadline.cancelled_caught:
            raise OutOfTime
        if not isinstance(answer, str | None):
            raise TypeError(f"An agent returns text or None, not {type(answer).__name__}")
        turn.log.close_calls(INTERRUPTED)
        if answer and view.prompt is not None:
            turn.log.add(AssistantMessage(answer))
        elif answer and clean_reply(answer):
            await view._send("answer", answer, None)
        elif answer is not None:
            return progress.end(detail="The agent function returned no text worth sending.")
        return progress.end(progress.result or "silent")
