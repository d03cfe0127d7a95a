"""The built-in agent: ask the model, run its tool calls, repeat.

What to do next is read from the log each time round, so recovery needs no code of its own.
"""

import contextlib
from collections.abc import Sequence

import attrs
import msgspec

from trilogue.domain.entries import AssistantMessage, ToolCall, ToolResult, TurnEnd, UserMessage
from trilogue.domain.errors import suggest
from trilogue.domain.token_estimates import clip, tokens

from .asking import Asker, Interrupted
from .log import INTERRUPTED
from .model import ModelError, ToolSpec
from .prompt import REMINDERS, TAKEOVER_SIZE, assignment, takeover
from .protocol import OutOfTime, TurnPort
from .tools import Tool, ToolContext, ToolError
from .tools.chat import CHAT_TOOLS, ChatTools, chat_specs
from .tools.running import announce_call, run_tool
from .workspace import Content

_MOST_CALLS = 32  # In one step.


@attrs.frozen
class _Kit:
    """What the preset and one revision of a workspace give to every conversation."""

    content: Content
    granted: tuple[Tool, ...]
    instructions: str
    tools: dict[str, Tool]
    specs: tuple[ToolSpec, ...]
    room: int
    """For messages, in tokens."""
    output_budget: int


class ModelLoop:
    remembers = True

    def __init__(self, asker: Asker, tools: Sequence[Tool]) -> None:
        self._asker = asker
        self._options = asker.options
        self._tools = tools
        self._secrets = asker.secrets
        self._sends_text = asker.options.reply == "final-text"
        self._kits: dict[tuple[str, int, bool], _Kit] = {}

    async def run_turn(self, turn: TurnPort) -> TurnEnd:
        log, progress, spawn = turn.log, turn.log.progress, turn.spawn
        is_granted = bool(spawn or self._options.imports)
        kit = self._kit(turn.workspace, await turn.granted() if is_granted else (), spawn is None)
        system = kit.instructions + (
            assignment(turn.session, spawn) if spawn else takeover(turn.chat, self._options.reply)
        )
        recovering = True
        while True:
            for call in progress.open_calls:
                log.add(await self._run_call(turn, kit, call, recovering))
            recovering = False
            if await self._is_over(turn):
                return progress.end()
            if not await turn.proceed():
                return progress.end("paused")
            if progress.steps >= self._options.max_steps:
                return progress.end(
                    "failed" if progress.private or spawn else None,
                    f"The agent used all {progress.steps} steps of its turn.",
                )
            if progress.steps:
                if turn.time_left <= 0:
                    raise OutOfTime
                # Where text is the reply, private and public input cannot share a turn.
                await turn.steer(
                    chat=not (self._sends_text and progress.private),
                    private=not self._sends_text or progress.private or spawn is not None,
                )
                await turn.save()
                if not await turn.proceed():
                    return progress.end("paused")
                if is_granted:
                    kit = self._kit(turn.workspace, await turn.granted(), spawn is None)
            try:
                log.add(_bounded(await self._asker.ask(turn, system, kit.specs, kit.room)))
            except ModelError as error:
                return progress.end("failed", self._secrets.redact(str(error)))
            except Interrupted:
                return progress.end("paused")

    async def _is_over(self, turn: TurnPort) -> bool:
        """Whether the model has finished. One that finishes without a reply it owes is reminded."""
        progress = turn.log.progress
        answer = progress.answer
        if answer is None:
            return False
        if answer.calls:
            return progress.finished and not progress.private
        if self._sends_text and progress.addressed and not progress.private:
            tools = ChatTools(turn, "", f"{turn.session}-{progress.answer_position}")
            with contextlib.suppress(ToolError):  # There was no text worth sending.
                _, result = await tools.send(answer.text, None, done=True)
                progress.settle(result.result or "silent")
        if not progress.owes_reply:
            return True
        if turn.was_paused:
            progress.settle("paused")
        elif not progress.reminded:
            turn.log.add(UserMessage(REMINDERS[self._options.reply], "runtime"))
            return False
        return True

    async def _run_call(
        self, turn: TurnPort, kit: _Kit, call: ToolCall, recovering: bool
    ) -> ToolResult:
        progress = turn.log.progress
        request_id = f"{turn.session}-{progress.answer_position}-{progress.closed_calls}"
        try:
            if progress.closed_calls >= _MOST_CALLS:
                raise ToolError(f"Not run: one step can make {_MOST_CALLS} calls at most.")
            if not turn.spawn and (own := CHAT_TOOLS.get(call.name)):
                tools = ChatTools(turn, call.id, request_id, kit.output_budget)
                return await own.run(tools, **own.parse(call.arguments))
            if recovering:
                raise ToolError(INTERRUPTED)
            if call.name not in kit.tools:
                known = (spec.name for spec in kit.specs)
                raise ToolError(f"There is no such tool. {suggest(call.name, known)}")
            await announce_call(turn)
            if turn.time_left <= 0:
                raise ToolError("Not run: the turn is out of time.")
            context = ToolContext(turn.chat, progress.sender, request_id, turn.session)
            return ToolResult(
                call.id, self._safe(kit, await self._run(turn, kit.tools[call.name], call, context))
            )
        except ToolError as error:
            return ToolResult(call.id, self._safe(kit, str(error)), failed=True)

    async def _run(self, turn: TurnPort, tool: Tool, call: ToolCall, context: ToolContext) -> str:
        timeout = min(self._options.tool_timeout, turn.time_left)
        return await run_tool(tool, call.arguments, context, timeout, self._secrets)

    def _safe(self, kit: _Kit, output: str) -> str:
        return clip(self._secrets.redact(output), kit.output_budget)

    def _kit(self, content: Content, granted: tuple[Tool, ...], in_chat: bool) -> _Kit:
        key = content.revision, id(granted), in_chat  # The kit keeps that tuple, and so its id.
        kit = self._kits.get(key)
        if kit is None or kit.content is not content:
            if len(self._kits) > 32:  # Old revisions.
                self._kits.clear()
            kit = self._kits[key] = self._assemble(content, granted, in_chat)
        return kit

    def _assemble(self, content: Content, granted: tuple[Tool, ...], in_chat: bool) -> _Kit:
        tools = {tool.spec.name: tool for tool in (*content.tools, *granted, *self._tools)}
        own = chat_specs(text=not self._sends_text, files=bool(content.sendable.names))
        specs = (*(own if in_chat else ()), *(tool.spec for tool in tools.values()))
        parts = (self._options.instructions.strip(), content.prompt.strip())
        instructions = "".join(f"{part}\n\n" for part in parts if part)
        preamble = (
            tokens(instructions) + TAKEOVER_SIZE + tokens(msgspec.json.encode(specs).decode())
        )
        room = self._asker.room(preamble)
        output_budget = min(max(room // 7, 1500), room // 3)
        return _Kit(content, granted, instructions, tools, specs, room, output_budget)


def _bounded(answer: AssistantMessage) -> AssistantMessage:
    """One call too many stays, to be refused. Refusing thousands would fill the context."""
    if len(answer.calls) <= _MOST_CALLS + 1:
        return answer
    return msgspec.structs.replace(answer, calls=answer.calls[: _MOST_CALLS + 1])
