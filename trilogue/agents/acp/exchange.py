"""One turn of a harness: each input is given to it once, whoever crashes and when."""

import hashlib
import math
from collections.abc import Awaitable, Callable, Sequence

import attrs
import trio

from trilogue.domain.entries import ToolResult, TurnEnd, UserMessage
from trilogue.domain.harnesses import Standing
from trilogue.domain.labels import RUNTIME, labelled
from trilogue.supervision import Mailbox

from ..log import INTERRUPTED
from ..prompt import REMINDERS, assignment, takeover
from ..protocol import TurnPort
from .host import Host, Recipe
from .lending import Lender, has_finished
from .link import Link
from .rpc import Gone, Pending, Refused
from .transcript import Transcript, calls_in
from .wire import Stopped

AWOKE = f"{RUNTIME}A background task has ended, and the agent has gone on by itself."
"""Opens a turn that only records. The harness is never told."""

_CARRY_ON = "A restart cut you off. Carry on with what is left to do, and repeat nothing."
_IN_DOUBT = "It may have had this turn's input, which is therefore not given again."
_BROWSER = "You have a headless browser of your own: the tools of the server named browser."
_FORGOT = "This session had earlier turns, which you no longer recall. To read them, use {}."
_RESTARTS = 2
_QUIET = 3.0  # Nothing marks the end of work that a harness began by itself.


@attrs.define
class Exchange:
    turn: TurnPort
    recipe: Recipe
    host: Host
    connect: Callable[[], Awaitable[Link]]
    transcript: Transcript
    lender: Lender
    bell: Mailbox[None]

    async def run(self) -> TurnEnd:
        if not (self.turn.spawn or self.host.place.gateway_url):
            return self._fail("A harness sends its replies over MCP, and there is no gateway_url.")
        restarts = 0
        while True:
            try:
                return (self._was_cut_off and await self._recover()) or await self._converse()
            except (Gone, Refused) as error:
                self._flush(last=True)
                if isinstance(error, Refused) or (restarts := restarts + 1) > _RESTARTS:
                    return self._fail(str(error))

    def close(self) -> None:
        self._flush(last=True)
        for call, result in calls_in(self.turn.log.turn):
            if result is None:
                self.turn.log.add(ToolResult(call.id, INTERRUPTED, failed=True))

    @property
    def _was_cut_off(self) -> bool:
        return self.host.standing.offered > self.turn.log.turn_start

    async def _recover(self) -> TurnEnd | None:
        """Look in the harness's own log for the last prompt, which it may or may not have had."""
        log, standing = self.turn.log, self.host.standing
        sends = await self.lender.recover(self.turn)
        if has_finished(log.turn) and not log.progress.private:
            return log.progress.end()
        if not await self.turn.proceed():
            return self._paused()
        try:
            link = await self.connect()
        except Refused as refusal:
            return self._fail(f"{refusal}. {_IN_DOUBT}")
        # One that shows none of the earlier prompts either does not show them at all.
        if not link.is_loaded or (standing.before and not link.replayed):
            return self._fail(f"The harness cannot show its log. {_IN_DOUBT}")
        if (
            standing.offered not in link.replayed
            and log.progress.answer_position < standing.offered
        ):
            await self.host.remember(standing.withdrawn())
        if self._was_cut_off:
            log.add(UserMessage(labelled(RUNTIME, "\n".join([_CARRY_ON, *sends])), "runtime"))
        return None

    async def _converse(self) -> TurnEnd:
        turn, log = self.turn, self.turn.log
        while await turn.proceed():
            await turn.save()
            if self.host.is_stopping and log.progress.owes_reply:
                await trio.sleep_forever()  # It cannot reach its tools until the next start.
            if self.host.unoffered():
                stopped = await self._submit(await self.connect())
                if stopped and stopped.stop_reason != "end_turn":
                    return self._fail(f"The harness stopped early ({stopped.stop_reason[:50]}).")
            elif not log.progress.owes_reply or _is_reminded(log.turn):
                return log.progress.end()
            elif turn.was_paused:
                break
            elif not await turn.steer(chat=True, private=False):  # An operator may have answered.
                log.add(UserMessage(REMINDERS["tool"], "runtime"))
        return self._paused()

    async def _submit(self, link: Link) -> Stopped | None:
        if not await self.turn.proceed():
            return None
        texts = await self._offer(link)
        mark = self.host.standing.offered
        prompt = link.prompt(texts, mark, lambda: self.bell.offer(None)) if texts else None
        stopped = await self._follow(link, prompt)
        self.transcript.end_text(stopped)
        self._flush(last=True)
        return stopped

    async def _offer(self, link: Link) -> list[str]:
        """The texts that are due. That they were offered is stored before they are."""
        standing, inputs = self.host.standing, self.host.unoffered()
        texts = [f"{entry.text}\n" for _, entry in inputs if entry.text != AWOKE]
        briefing = self._briefing()
        digest = hashlib.sha256(f"{link.session} {briefing}".encode()).hexdigest()
        if texts and digest != standing.briefed:
            texts.insert(0, briefing)
            if standing.id not in (None, link.session):
                tool = "agent_export" if self.turn.spawn else "im_query_history"
                texts.insert(1, f"{RUNTIME}{_FORGOT.format(tool)}\n\n")
        briefed = digest if texts else standing.briefed
        offered = inputs[-1][0] + 1
        await self.host.remember(Standing(link.session, offered, standing.offered, briefed))
        return texts

    async def _follow(self, link: Link, prompt: Pending | None) -> Stopped | None:
        """Log what it does and run its calls, until it stops or a pause makes its work useless."""
        turn, may_steer = self.turn, link.can_steer and prompt is not None
        while True:
            await self.lender.serve(turn, lambda: self._flush(text=True))
            self._flush()
            if prompt and prompt.done.is_set():
                return await prompt.result(Stopped)
            await turn.save()
            if turn.was_paused and not turn.log.progress.private:
                return None
            while may_steer and await turn.steer(chat=True, private=True):
                may_steer = await link.steer(await self._offer(link), self.host.standing.offered)
                if not may_steer:  # It goes in a prompt of its own.
                    await self.host.remember(self.host.standing.withdrawn())
            with trio.move_on_after(math.inf if prompt else _QUIET) as quiet:
                await self.bell.receive()
            if quiet.cancelled_caught and not (self.transcript.is_calling and link.is_alive):
                return None

    def _briefing(self) -> str:
        """The protocol has no system prompt. This leads the first prompt, and one after an edit."""
        turn, preset = self.turn, self.recipe.preset
        parts = (
            f"{RUNTIME}Your standing instructions follow, and replace any earlier ones.",
            preset.instructions.strip(),
            turn.workspace.prompt.strip(),
            f"Use these skills where they fit: {', '.join(preset.skills)}."
            if preset.skills
            else "",
            _BROWSER if preset.browser else "",
            assignment(turn.session, turn.spawn) if turn.spawn else takeover(turn.chat, "tool"),
            f"{RUNTIME}End of instructions.",
        )
        return "".join(f"{part}\n\n" for part in parts if part)

    def _flush(self, *, text: bool = False, last: bool = False) -> None:
        if last:
            self.transcript.end()
        elif text:
            self.transcript.end_text()
        for entry in self.transcript.take():
            self.turn.log.add(entry)

    def _paused(self) -> TurnEnd:
        log = self.turn.log
        return log.progress.end(None if has_finished(log.turn) else "paused")

    def _fail(self, detail: str) -> TurnEnd:
        return self.turn.log.progress.end("failed", self.host.place.redact(detail))


def _is_reminded(entries: Sequence[object]) -> bool:
    return any(isinstance(e, UserMessage) and e.text == REMINDERS["tool"] for e in entries)
