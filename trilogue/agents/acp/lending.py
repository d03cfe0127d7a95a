"""A turn's tools, as a harness calls them over MCP. They run one at a time, in the turn's task."""

import functools
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping

import attrs
import trio
from msgspec.structs import replace

from trilogue.domain.entries import AssistantMessage, ToolCall, ToolResult, UserMessage
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.token_estimates import clip

from ..log import INTERRUPTED
from ..protocol import TurnPort
from ..tools import Tool, ToolContext, ToolError
from ..tools.chat import CHAT_TOOLS, ChatTools, chat_specs
from ..tools.running import announce_call, run_tool
from .host import Place, Recipe
from .launch import SERVER
from .transcript import calls_in
from .wire import Update

_TITLE = re.compile(rf"(?:mcp__|mcp\.|Tool: )?{SERVER}(?:__|[_./])([\w-]+)")
_OUTPUT_BUDGET = 8000
_MOST_WAITING = 32


@attrs.define(eq=False)
class _Job:
    name: str
    arguments: str
    result: ToolResult = attrs.Factory(lambda: ToolResult("", INTERRUPTED, failed=True))
    done: trio.Event = attrs.Factory(trio.Event)


class Lender:
    def __init__(self, recipe: Recipe, place: Place, ring: Callable[[], object]) -> None:
        self.lent: dict[str, Tool] = {}
        self._recipe, self._place, self._ring = recipe, place, ring
        self._tools: dict[str, Tool] = {}
        self._jobs: deque[_Job] = deque()
        self._is_open = False
        self._sent_before: dict[str, ToolResult] = {}
        """By arguments: the sends of a turn that was cut off, whose results it may have missed."""

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    async def open(self, turn: TurnPort) -> Mapping[str, Tool]:
        imported = await turn.granted() if self._recipe.preset.imports else ()
        tools = *turn.workspace.tools, *imported, *self._recipe.tools
        self._tools = {t.spec.name: t for t in tools if t.spec.name not in OPERATIONS}
        own = () if turn.spawn else chat_specs(text=True, files=bool(turn.workspace.sendable.names))
        specs = *own, *(tool.spec for tool in self._tools.values())
        self.lent = {s.name: Tool(s, functools.partial(self._submit, s.name)) for s in specs}
        self._is_open, self._sent_before = True, {}
        return self.lent

    def close(self) -> None:
        self._is_open = False
        while self._jobs:
            self._jobs.pop().done.set()

    def is_lent(self, call: Update) -> bool:
        match = _TITLE.fullmatch(call.title or "")
        return bool(match and match[1] in self.lent and call.kind in (None, "other"))

    async def serve(self, turn: TurnPort, flush: Callable[[], None]) -> None:
        """Run the calls that wait. `flush` logs what the harness wrote ahead of each."""
        while self._jobs:
            job = self._jobs[0]
            flush()
            # The id is the request id too, so running the call again finds its stored reply.
            request_id = f"{turn.session}-{turn.log.next_position}-0"
            call = ToolCall(request_id, job.name, self._place.redact(job.arguments))
            turn.log.add(AssistantMessage(calls=(call,)))
            job.result = await self._run(turn, call)
            turn.log.add(job.result)
            self._jobs.popleft().done.set()

    async def recover(self, turn: TurnPort) -> list[str]:
        """Close the calls that a crash cut off. Returns a line on each send of this turn."""
        sends = []
        for call, result in calls_in(turn.log.turn):
            is_ours = call.id.startswith(turn.session) and call.name in CHAT_TOOLS
            if result is None:
                cut_off = ToolResult(call.id, INTERRUPTED, failed=True)
                turn.log.add(result := await self._run(turn, call) if is_ours else cut_off)
            if is_ours and call.name == "im_send_message":
                sends.append(f"im_send_message {clip(call.arguments, 200)}: {result.text}")
                if result.result:
                    self._sent_before[_gist(call)] = result
        return sends

    async def _submit(self, name: str, arguments: str, _: ToolContext) -> str:
        if not self._is_open:
            raise ToolError("Not run: your turn is over.")
        if len(self._jobs) >= _MOST_WAITING:
            raise ToolError(f"Not run: {_MOST_WAITING} calls are waiting already.")
        self._jobs.append(job := _Job(name, arguments))
        self._ring()
        await job.done.wait()
        if job.result.failed:
            raise ToolError(job.result.text)
        return job.result.text

    async def _run(self, turn: TurnPort, call: ToolCall) -> ToolResult:
        try:
            if turn.spawn or not (own := CHAT_TOOLS.get(call.name)):
                return ToolResult(call.id, self._safe(await self._run_granted(turn, call)))
            if call.name == "im_send_message" and (sent := self._sent_before.get(_gist(call))):
                return replace(sent, call_id=call.id)
            return await own.run(ChatTools(turn, call.id, call.id), **own.parse(call.arguments))
        except ToolError as error:
            return ToolResult(call.id, self._safe(str(error)), failed=True)

    async def _run_granted(self, turn: TurnPort, call: ToolCall) -> str:
        await announce_call(turn)
        context = ToolContext(turn.chat, turn.log.progress.sender, call.id, turn.session)
        tool, timeout = self._tools[call.name], self._recipe.preset.tool_timeout
        return await run_tool(tool, call.arguments, context, timeout, self._place.secrets)

    def _safe(self, output: str) -> str:
        return clip(self._place.redact(output), _OUTPUT_BUDGET)


def _gist(send: ToolCall) -> str:
    arguments = CHAT_TOOLS[send.name].parse(send.arguments)
    return repr((arguments.get("text"), arguments.get("attachments")))


def has_finished(entries: Iterable[object]) -> bool:
    """Whether a tool call has asked to end the turn, with no input since."""
    finished = False
    for entry in entries:
        if isinstance(entry, ToolResult | UserMessage):
            finished = isinstance(entry, ToolResult) and (finished or entry.ends_turn)
    return finished
