"""The demo's make-believe world: a clock, a chat platform and a shop."""

import re
import time
from typing import Any

import trio

from trilogue.testing import MemoryTransport
from trilogue.transports import Authorize, Inbox, Outcome, Outgoing, Plan, Retry
from trilogue.transports.polling import WAIT

ACCOUNT = "tea-shop"
GROUP = "tea-party"
TEAS = ("Earl Grey", "chamomile", "Darjeeling", "jasmine", "oolong", "peppermint", "Assam")
TEA = re.compile("|".join(TEAS), re.IGNORECASE)
ORDER = re.compile(r"order\D{0,12}(\d{1,9})", re.IGNORECASE)

_ORDERS = ("is being packed", "left with the Fish-Footman an hour ago", "will arrive by tea time")


class Clock:
    """Runs `behind` the real one while the shop's past day is played, and then catches up."""

    def __init__(self, behind: float) -> None:
        self.behind = behind
        self.pace = 0.0
        """Real seconds for each one that is spent in the present."""

    def now(self) -> float:
        return time.time() - self.behind

    async def spend(self, seconds: float) -> None:
        """Let time pass, which in the past takes none."""
        if self.behind:
            self.behind = max(self.behind - seconds, 0)
        else:
            await trio.sleep(seconds * self.pace)


class Platform(MemoryTransport):
    def __init__(self, clock: Clock) -> None:
        super().__init__("demo", now=clock.now)
        self.limited = False
        """While this is set, every send is answered with "too many requests"."""
        self.mishaps: dict[str, Outcome] = {}
        """How the next send to a conversation ends."""

    def write(self, conversation: str, name: str, text: str) -> None:
        fields: dict[str, Any] = {"sender_name": name}
        if conversation == GROUP:
            fields |= {"kind": "group", "title": "The Mad Tea Party", "sender_id": name.lower()}
            fields["mentioned"] = "@" in text
        self.say(conversation, text, **fields)

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        while True:  # Like a long poll, it shows progress even when nobody writes.
            with trio.move_on_after(WAIT):
                await super().listen(plan, inbox)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        if self.limited:
            return Retry("rate-limited", delay=0.3)
        if message.conversation in self.mishaps:
            await authorize()
            return self.mishaps.pop(message.conversation)
        return await super().send(message, authorize)


class Shop:
    """The agent's tools. A search lasts until `found` is set, if a scene has cleared that."""

    def __init__(self) -> None:
        self.searching, self.found = trio.Event(), trio.Event()
        self.found.set()

    async def find_tea(self, tea: str) -> str:
        """Look for a tea in the cupboard."""
        self.searching.set()
        await self.found.wait()
        return f"There is plenty of {tea}."

    async def order_status(self, number: int) -> str:
        """Look up where an order is."""
        return f"Order {number} {_ORDERS[number % len(_ORDERS)]}."
