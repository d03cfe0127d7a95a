"""Getting the model's next message: within its context window, and through passing failures."""

import math
from collections.abc import Sequence

import attrs
import structlog
import trio

from trilogue.domain.entries import AssistantMessage, Summary, UserMessage
from trilogue.domain.output import clean_reply
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.supervision import Backoff

from . import compaction, viewing
from .model import ContextOverflow, Image, Model, ModelError, ModelRequest, RequestRefused, ToolSpec
from .preset import PresetOptions
from .prompt import SUMMARIZE
from .protocol import OutOfTime, TurnPort

_log = structlog.get_logger("trilogue")

_BACKOFF = Backoff(first=0.5, cap=30)
_OVERFLOWS_ALLOWED = 4
_SMALLEST_ROOM = 200
_TRIES_WITH_IMAGES = 3


class Interrupted(Exception):
    """The scope was paused while the model was being waited for."""


@attrs.frozen
class Asker:
    model: Model
    options: PresetOptions
    world: World
    secrets: Secrets

    def room(self, preamble: int) -> int:
        """The tokens left for messages, beside a system prompt and tools of this size."""
        window = self.options.context_window
        return max(
            window - (self.options.max_output_tokens or window // 8) - preamble, _SMALLEST_ROOM
        )

    async def ask(
        self, turn: TurnPort, system: str, tools: Sequence[ToolSpec], free: int
    ) -> AssistantMessage:
        log, options = turn.log, self.options
        overflows = 0
        while True:
            room = max(min(free, log.room or free), _SMALLEST_ROOM)
            files = viewing.in_view(turn, room, options.images) if log.files else ()
            if files:
                room = max(room - len(files) * viewing.FILE_TOKENS, room // 2)
            if log.size > room:
                await self._compact(turn, room)
                files = [shared for shared in files if shared.position in log.context]
            messages = tuple(log.context.values())
            request = ModelRequest(system, messages, tools, options.max_output_tokens)
            try:
                if files:
                    return await self._complete_showing(turn, request, files)
                return await self._complete(turn, request)
            except ContextOverflow:
                if (overflows := overflows + 1) > _OVERFLOWS_ALLOWED:
                    raise
                log.room = log.size * 2 // 3
            except RequestRefused:
                # It may be an earlier message that draws the refusal, and would draw it for ever.
                withdrawal = compaction.without_refused_input(log.context, log.turn_start)
                if withdrawal is None:
                    raise
                log.add(withdrawal)

    async def _compact(self, turn: TurnPort, room: int) -> None:
        context = turn.log.context
        kept = compaction.positions_to_keep(context, room)
        dropped = [message for at, message in context.items() if at not in kept]
        if not dropped:
            return
        material = UserMessage(compaction.transcript(dropped, room), "runtime")
        request = ModelRequest(SUMMARIZE, (material,), (), self.options.max_output_tokens)
        try:
            answer = await self._complete(turn, request)
        except ModelError:  # The turn can do without a summary, but not without the room.
            answer = AssistantMessage()
        text = compaction.summary_text(clean_reply(answer.text), dropped[0], room)
        turn.log.add(Summary(text, kept, answer.usage))
        await turn.save()

    async def _complete_showing(
        self, turn: TurnPort, request: ModelRequest, files: Sequence[viewing.Shared]
    ) -> AssistantMessage:
        """Servers refuse images in many ways, so any failure is followed by a try without them."""
        positions = list(turn.log.context)
        fetched = await viewing.fetch(turn, files, self.options.images)
        if not await turn.proceed():
            raise Interrupted
        refused: list[viewing.Key] = []
        if images := [key for key, shown in fetched.items() if isinstance(shown, Image)]:
            try:
                whole = viewing.showing(request, positions, files, fetched)
                return await self._complete(turn, whole, _TRIES_WITH_IMAGES)
            except ModelError as error:
                cause = self.secrets.redact(str(error))
                _log.warning("images left out", cause=cause, turn=turn.id)
                if error.passing and (error.retry_after or 0) >= turn.time_left:
                    raise
                await trio.sleep(error.retry_after or 0)
                refused = [] if error.passing else images
            if not await turn.proceed():
                raise Interrupted
        texts = {key: shown for key, shown in fetched.items() if key not in images}
        answer = await self._complete(turn, viewing.showing(request, positions, files, texts))
        turn.log.unshown += tuple(refused)
        return answer

    async def _complete(
        self, turn: TurnPort, request: ModelRequest, tries: float = math.inf
    ) -> AssistantMessage:
        """Retry passing failures for as long as the turn's deadline leaves time for another try."""
        failures = 0
        while True:
            timeout, left = self.options.model_timeout, turn.time_left
            try:
                with turn.model_call(max(min(timeout, left), 0)):
                    return await self.model.complete(request)
                if not await turn.proceed():
                    raise Interrupted
                if left <= timeout:
                    raise OutOfTime
                raise ModelError(f"The model gave no answer within {timeout:g} s.", passing=True)
            except ModelError as error:
                failures += 1
                delay = max(error.retry_after or 0, _BACKOFF.delay(failures, self.world.chance))
                if not error.passing or delay >= turn.time_left or failures >= tries:
                    raise
                cause = self.secrets.redact(str(error))
                _log.warning("model failed", cause=cause, turn=turn.id, retry_in=delay)
            await trio.sleep(delay)
            if not await turn.proceed():
                raise Interrupted
