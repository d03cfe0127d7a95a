"""A harness as one session's agent. It owns the process, which lives across turns."""

import trio

from trilogue.domain.entries import TurnEnd
from trilogue.domain.harnesses import PermissionOption, option_for
from trilogue.supervision import Mailbox

from ..protocol import OutOfTime, TurnPort
from ..slots import Loss, Slot
from .background import Tasks, wake_prompt
from .exchange import AWOKE, Exchange
from .host import Host, Recipe
from .lending import Lender
from .link import Link
from .postures import decide
from .rpc import Gone
from .transcript import Transcript
from .wire import Asking, Update

_ACTIVITY = ("agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update")
_START_WAIT = 120.0
_TURN_WAIT = 5.0


class HarnessSession:
    remembers = False

    def __init__(self, recipe: Recipe, host: Host, nursery: trio.Nursery) -> None:
        self._recipe, self._host, self._nursery = recipe, host, nursery
        self._bell: Mailbox[None] = Mailbox(1)
        self._lender = Lender(recipe, host.place, lambda: self._bell.offer(None))
        self._transcript = Transcript(host.place.redact, self._lender.is_lent)
        self._tasks = Tasks()
        self._link: Link | None = None
        self._one_process = trio.Lock()
        self._turn: TurnPort | None = None
        self._turn_began = trio.Event()
        self._questions: set[trio.CancelScope] = set()
        self._is_waking = False

    @property
    def is_busy(self) -> bool:
        """Whether ending the process would lose something, even between turns."""
        return self._loss() > Loss.NOTHING

    @property
    def is_calling(self) -> bool:
        """Whether a tool that we lent it is running."""
        return self._lender.is_busy

    async def run_turn(self, turn: TurnPort) -> TurnEnd:
        exchange = Exchange(
            turn,
            self._recipe,
            self._host,
            self._connect,
            self._transcript,
            self._lender,
            self._bell,
        )
        try:
            self._host.lend(await self._lender.open(turn))
            self._turn = turn
            self._turn_began.set()
            turn.observe(lambda: self._bell.offer(None))
            with turn.until_deadline():
                return await exchange.run()
            raise OutOfTime
        finally:
            self._turn, self._turn_began = None, trio.Event()
            self._lender.close()
            exchange.close()
            if self._link:
                self._link.cancel(self._nursery)
            for question in self._questions:
                question.cancel()
            self._host.place.slots.review()

    def _loss(self) -> Loss:
        if self._turn or self._tasks.running or self._is_waking:
            return Loss.WORK
        link = self._link
        has_state = link and link.is_alive and (self._recipe.preset.browser or not link.can_load)
        return Loss.STATE if has_state else Loss.NOTHING

    async def _connect(self) -> Link:
        if self._link:
            await self._link.come_to_rest()
            if self._link.is_alive:
                return self._link
        link = self._link = Link(self._recipe, self._host.place, self._note, self._answer)
        try:
            await self._nursery.start(self._keep, link)
            with trio.move_on_after(_START_WAIT):
                await link.open(self._host.standing.id)
                return link
            raise Gone(f"The harness was not ready after {_START_WAIT:g} s.")
        except BaseException:
            link.close()
            raise

    async def _keep(self, link: Link, task_status: trio.TaskStatus[None]) -> None:
        place = self._host.place
        slot = Slot(place.slot_limit, self._loss, link.close)
        async with self._one_process, place.slots.holding(slot):
            try:
                await link.run(task_status)
            finally:
                self._tasks.running.clear()

    def _note(self, update: Update) -> None:
        if update.async_task_id:
            self._tasks.note(update, is_idle=self._turn is None)
            if self._tasks.settled and not self._is_waking:
                self._is_waking = True
                self._nursery.start_soon(self._wake)
            self._host.place.slots.review()
        elif update.session_update in _ACTIVITY:
            self._transcript.note(update)
            self._note_activity()

    def _note_activity(self) -> None:
        self._bell.offer(None)
        if self._tasks.settled and self._turn is None:  # Only a turn can write to the log.
            self._nursery.start_soon(self._host.prompt, AWOKE)
        self._tasks.settled.clear()

    async def _wake(self) -> None:
        place, is_confined = self._host.place, bool(self._recipe.harness.sandbox)
        await trio.sleep(place.wake_after or _TURN_WAIT)
        while place.wake_after and (unnoticed := list(self._tasks.settled.values())):
            self._tasks.settled.clear()
            text = await trio.to_thread.run_sync(wake_prompt, unnoticed, place.folder, is_confined)
            await self._host.prompt(place.redact(text))
        self._is_waking = False
        place.slots.review()

    async def _answer(self, asking: Asking) -> str | None:
        place, call = self._host.place, self._transcript.complete(asking.tool_call)
        options = [
            PermissionOption(each.option_id, place.redact(each.name)[:200], each.kind)
            for each in asking.options[:20]
        ]
        posture = "bypass" if self._lender.is_lent(call) else self._recipe.preset.posture
        if decision := decide(posture, call, place.folder):
            return option_for(options, decision == "allow")
        self._transcript.end_text()
        self._note_activity()
        with trio.move_on_after(_TURN_WAIT):
            await self._turn_began.wait()
        if self._turn is None:
            return None
        title = place.redact(asking.tool_call.title or call.title or "A tool call")[:500]
        with trio.CancelScope() as question, self._turn.standing_still():
            self._questions.add(question)
            try:
                arguments = self._transcript.arguments(call)
                return await self._host.ask(title, (call.kind or "other")[:50], arguments, options)
            finally:
                self._questions.discard(question)
        return None
