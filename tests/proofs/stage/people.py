"""Customers who come, write a few messages and go, and an operator who now and then steps in."""

import asyncio
import itertools
import time

from .ledger import Pause
from .town import POLLED, PUSHED, chat_of


async def pause(town, daemon, chat):
    pauses = town.ledger.pauses[chat]
    name = f"pause {chat.conversation} {len(pauses)}"
    handling = await daemon.call("handling_set", **chat._asdict(), paused=True, operation_id=name)
    pauses.append(Pause(time.monotonic(), handling["in_flight"]))


async def resume(town, daemon, chat):
    pauses = town.ledger.pauses[chat]
    pauses[-1].resumed_at, name = time.monotonic(), f"resume {chat.conversation} {len(pauses)}"
    await daemon.call("handling_set", **chat._asdict(), paused=False, operation_id=name)


async def send_by_hand(town, daemon, chat):
    reply = town.write(manual_in=chat)
    await daemon.call(
        "manual_send", **chat._asdict(), text=reply.text, request_id=f"m{reply.number}"
    )


async def crowd(town, daemon, size, closing):
    """Keep `size` conversations going until the event `closing` is set, and let those finish."""
    numbers, chance = itertools.count(), town.chance

    async def customer(chat):
        for _ in range(chance.randint(1, 4)):
            question = town.ask(chat)
            await town.wait_for_answer(question, chance.choice([0.05, 2, 2]))
            while not question.acknowledged:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            await asyncio.sleep(chance.uniform(0, 0.3))

    async def operator(chat):
        await daemon.ready.wait()
        await asyncio.sleep(chance.uniform(0, 0.6))
        pauses, writes = chance.choice([(True, False), (True, True), (False, True)])
        if pauses:
            await pause(town, daemon, chat)
            await asyncio.sleep(chance.uniform(0, 0.5))
        if writes:
            await send_by_hand(town, daemon, chat)
        if pauses:
            await resume(town, daemon, chat)

    async def one_after_another():
        while not closing.is_set():
            chat = chat_of(chance.choice([POLLED, PUSHED]), next(numbers))
            people = [customer, operator] if chance.random() < 0.25 else [customer]
            await asyncio.gather(*(person(chat) for person in people))

    await asyncio.gather(*(one_after_another() for _ in range(size)))
