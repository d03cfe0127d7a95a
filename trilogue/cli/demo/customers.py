"""The shop's customers: the day that fills the inbox, and the trickle that keeps it moving."""

import contextlib
import itertools
import random
from collections.abc import AsyncIterator
from typing import NoReturn

import attrs
import trio

from trilogue import Runtime
from trilogue.api.gate import ADMIN
from trilogue.domain.events import LogEvent, Subscription
from trilogue.transports import Refused, Unknown

from .cast import ACCOUNT, GROUP, Clock, Platform

DAY = 24 * 3600.0

_REGULARS = (
    "White Rabbit",
    "Dodo",
    "Mock Turtle",
    "Gryphon",
    "Caterpillar",
    "Tweedledum",
    "Tweedledee",
    "White Knight",
    "Bill the Lizard",
)
_VISITS = (
    ("Good morning! When do you open?", "Could I book a table for four?"),
    ("Where is order 1042? I am dreadfully late.", "Thank you!"),
    ("Which teas do you have?", "The jasmine, please."),
    ("How much is a pot?", "Then one pot of Darjeeling."),
    ("Do you deliver to the seaside?", "Lovely. Send some peppermint."),
    ("Is there a cake without nuts?", "Thanks, I will come by."),
    ("Any news of order 977?",),
    ("Hello again.", "A pot of oolong, as strong as you dare."),
)
_HOURS_AGO = (23, 22.4, 21.8, 21.6, 20, 19, 17.5, 9, 8.2, 7.9, 7, 6.2, 6, 5.1, 4.4, 4.2, 3, 2.2)


@attrs.define
class Customers:
    runtime: Runtime
    platform: Platform
    clock: Clock
    _visits: "itertools.count[int]" = attrs.field(init=False, factory=itertools.count)

    async def play_the_past_day(self) -> None:
        for hours in _HOURS_AGO:
            self._go_to(minutes_ago=hours * 60)
            await self._as_operator("customer_read", await self._visit())

        self._go_to(minutes_ago=95)
        self.platform.write(GROUP, "March Hare", "No room! No room!")
        self.platform.write(GROUP, "Dormouse", "I wasn't asleep. I heard every word.")
        await self._ask("March Hare", "@teashop why is a raven like a writing-desk?", GROUP)
        self.platform.write(GROUP, "Dormouse", "Twinkle, twinkle, twinkle...")

        self._go_to(minutes_ago=70)
        await self._ask("Walrus", "I should like to speak to a person about oysters.")
        await self.clock.spend(40)
        await self._as_operator("manual_send", "walrus", text="Speaking. We sell none, alas.")
        await self._as_operator("handling_resolve", "walrus")
        await self._as_operator("customer_read", "walrus")

        self._go_to(minutes_ago=48)
        self.platform.mishaps["cheshire-cat"] = Refused("The chat has vanished")
        await self._ask("Cheshire Cat", "Do you deliver to trees?")

        self._go_to(minutes_ago=31)
        await self._ask("Humpty Dumpty", "Good afternoon.")
        self.platform.mishaps["humpty-dumpty"] = Unknown("The connection fell in mid-send")
        await self._ask("Humpty Dumpty", "Where has order 1865 got to?")

        self._go_to(minutes_ago=14)
        await self._ask("Duchess", "Has order 310 been sent?")
        await self.clock.spend(120)
        await self._ask("Duchess", "It came, and it is all pepper. I want a refund.")
        async with self._whole_turn("duchess"):
            await self._as_operator("session_prompt", "duchess", text="What happened here?")

        self._go_to(minutes_ago=6)
        await self._ask("Queen of Hearts", "I require two hundred tarts by noon. Well?")
        self._go_to(minutes_ago=0)

    async def keep_coming(self) -> NoReturn:
        self.clock.pace = 0.3
        while True:
            await trio.sleep(random.uniform(15, 35))
            with trio.move_on_after(20):  # The visitor may have paused the agent.
                await self._visit()

    async def _visit(self) -> str:
        number = next(self._visits)
        name = _REGULARS[number % len(_REGULARS)]
        for text in _VISITS[number % len(_VISITS)]:
            await self._ask(name, text)
            await self.clock.spend(20)
        return _id_of(name)

    async def _ask(self, name: str, text: str, conversation: str | None = None) -> None:
        conversation = conversation or _id_of(name)
        async with self._whole_turn(conversation):
            self.platform.write(conversation, name, text)

    @contextlib.asynccontextmanager
    async def _whole_turn(self, conversation: str) -> AsyncIterator[None]:
        """Wait for the end of the turn that the block starts."""
        log = Subscription(account=ACCOUNT, conversation=conversation, types=("log",))
        async with self.runtime.subscribe(log) as frames:
            yield
            async for frame in frames:
                if isinstance(frame, LogEvent) and any(e.kind == "end" for e in frame.entries):
                    return

    async def _as_operator(self, operation: str, conversation: str, **arguments: str) -> None:
        """As the same caller that the link signs in, so that the read marks are theirs."""
        arguments |= {"account": ACCOUNT, "conversation": conversation}
        await self.runtime.call(operation, arguments, caller=ADMIN)

    def _go_to(self, *, minutes_ago: float) -> None:
        self.clock.behind = minutes_ago * 60


def _id_of(name: str) -> str:
    return name.lower().replace(" ", "-")
