"""One running simulation, played a step at a time."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

import trio

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import Operations
from trilogue.domain.scopes import Flag
from trilogue.domain.simulations import Simulation
from trilogue.domain.views import Customer

from .scenario import Step
from .scene import Scene, note, scene_of

_STOP_WAIT = 40.0


class Stage:
    def __init__(self, runtime: Operations, record: Simulation) -> None:
        self.record = record
        self.whole = Scene()
        """Everything so far."""
        self._runtime = runtime
        self._scope: dict[str, Any] = {
            "account": record.account,
            "conversation": record.conversation,
        }
        self._seq, self._position = record.history.imported if record.history else 0, -1
        self._approved = 0

    async def play(self, step: Step) -> Scene:
        """Returns once the agent has done all that the step gives it cause to."""
        runtime, own_id, before = self._runtime, self.record.id, Scene()
        for text in step.customer:
            await runtime.simulation_send(
                id=own_id, text=text, member=step.from_, mention=step.mention
            )
        for text in step.operator:
            await runtime.simulation_send(id=own_id, text=text, as_operator=True)
        if step.pause or step.resume:
            await runtime.handling_set(**self._scope, paused=step.pause)
            before = note(f"The operator {'pauses' if step.pause else 'resumes'} the agent.")
        if step.wait:
            await trio.sleep(step.wait)
            before = note(f"{step.wait:g} s pass.")
        self.whole += before
        await self.settle()
        return await self.look()

    async def settle(self) -> None:
        """Wait until both sides are quiet. Of the timers, only a debounce is waited for."""
        debounce, waited_for = self.record.route.debounce, None
        while True:
            lull = await self._runtime.simulation_wait(id=self.record.id)
            if not lull.quiet or (lull.state == "running" and await self._approve()):
                continue
            if not debounce or lull.next_at in (None, waited_for):
                return
            waited_for = lull.next_at
            await trio.sleep(debounce)

    async def look(self) -> Scene:
        """What has happened since the last look."""
        messages = await self._since("history_list", self._scope, "seq", self._seq)
        session = {"session": self.record.session}
        log = await self._since("session_log", session, "position", self._position)
        self._seq = messages[-1].seq if messages else self._seq
        self._position = log[-1].position if log else self._position
        customer = await self._customer()
        scene = scene_of(messages, log, customer.reasons if customer else {})
        if self._approved:
            scene += note(f"Replies that waited for approval, and were given it: {self._approved}.")
            self._approved = 0
        self.whole += scene
        return scene

    async def _since(
        self, name: str, arguments: Mapping[str, Any], key: str, last: int
    ) -> list[Any]:
        """Pages run from the latest back."""
        found: list[Any] = []
        cursor = None
        while True:
            page = await self._runtime.call(name, {**arguments, "cursor": cursor})
            new = [item for item in page.items if getattr(item, key) > last]
            found[:0] = new
            if (cursor := page.next) is None or len(new) < len(page.items):
                return found

    async def _customer(self) -> Customer | None:
        try:
            return await self._runtime.customer_get(**self._scope)
        except TrilogueError as error:
            if error.code != Code.CONVERSATION_NOT_FOUND:
                raise
        return None

    async def _approve(self) -> bool:
        """On a route where replies wait for approval, play an operator who gives it."""
        customer = await self._customer() if self.record.route.approve else None
        if not (customer and Flag.APPROVAL in customer.flags):
            return False
        replies = (await self._runtime.outbox_list(**self._scope)).items
        waiting = [reply.request_id for reply in replies if reply.awaits_approval]
        for request_id in waiting:
            await self._runtime.reply_approve(**self._scope, request_id=request_id)
        self._approved += len(waiting)
        return bool(waiting)


@contextlib.asynccontextmanager
async def open_stage(runtime: Operations, **arguments: Any) -> AsyncIterator[Stage]:
    """Takes the arguments of `simulation_start`. However the block ends, the simulation stops."""
    stage = Stage(runtime, await runtime.simulation_start(**arguments))
    try:
        yield stage
    finally:
        with trio.move_on_after(_STOP_WAIT, shield=True), contextlib.suppress(TrilogueError):
            await runtime.simulation_stop(id=stage.record.id, reason="The scenario is over.")
            await runtime.simulation_wait_stopped(id=stage.record.id)
