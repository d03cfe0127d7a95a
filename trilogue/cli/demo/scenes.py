"""What happens in the demo. It sees only operations and events, as an operator would."""

import functools
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from trilogue import Runtime
from trilogue.domain.events import MessageEvent, Subscription
from trilogue.domain.views import Listing

from .cast import ACCOUNT, Platform, Shop
from .transcript import Transcript

T = TypeVar("T")


async def a_correction(runtime: Runtime, platform: Platform, shop: Shop, out: Transcript) -> None:
    outbox = functools.partial(runtime.outbox_list, account=ACCOUNT, conversation="alice")

    out.scene("1. A correction reaches the agent in mid-turn")
    shop.searching, shop.found = trio.Event(), trio.Event()
    await _write(platform, out, "Alice", "A pot of Earl Grey to the rose garden, please.")
    await shop.searching.wait()
    await out.aside("The agent calls find_tea, which is slow. Meanwhile:")
    # The history shows a commit a moment before the actors hear of it. Its event comes after.
    async with runtime.subscribe(Subscription(account=ACCOUNT, conversation="alice")) as frames:
        correction = await _write(platform, out, "Alice", "Oh! Make that chamomile.")
        async for frame in frames:
            if isinstance(frame, MessageEvent) and frame.message.text == correction:
                break
    shop.found.set()
    replies = await until(outbox, lambda reply: reply.state == "sent")
    await out.says("Agent", replies[0].text)

    (session,) = (await runtime.generation_list(account=ACCOUNT, conversation="alice")).items
    log = await until(lambda: runtime.session_log(session=session.id), lambda e: e.kind == "end")
    steps = [entry.kind for entry in log]
    heard = next((n for n, e in enumerate(log) if correction in e.entry.get("text", "")), len(log))
    out.check(
        steps[:heard] == ["user", "assistant", "tool"] and steps.count("end") == 1,
        "The correction joined the turn after the tool's result.",
        "session_log",
    )
    out.check(
        ["chamomile" in reply.text for reply in (await outbox()).items] == [True],
        "Two messages got one reply, about the right tea.",
        "outbox_list",
    )


async def a_takeover(runtime: Runtime, platform: Platform, out: Transcript) -> None:
    history = functools.partial(runtime.history_list, account=ACCOUNT, conversation="hatter")
    outbox = functools.partial(runtime.outbox_list, account=ACCOUNT, conversation="hatter")
    handling = functools.partial(runtime.handling_set, account=ACCOUNT, conversation="hatter")

    out.scene("2. A pause revokes a queued reply")
    platform.limited = True
    await _write(platform, out, "Hatter", "Your butter has stopped my watch!")
    (queued,) = await until(outbox, lambda r: r.state == "pending" and r.attempts > 0)
    await out.aside(f'The agent writes "{queued.text}"')
    await out.aside("A rate limit holds it back. The operator sees it, and pauses.")
    await handling(paused=True)
    # If the pause met another attempt, that one has first to come back unsent.
    (revoked,) = await until(outbox, lambda r: r.state not in ("pending", "dispatching"))
    out.check(
        (revoked.state, revoked.reason) == ("pre-send-failed", "handling-paused"),
        f"Revoked: {revoked.state}, {revoked.reason}.",
        "outbox_list",
    )

    platform.limited = False
    await out.aside("The limit lifts. The operator answers in person, then resumes.")
    apology = "We are sorry. Bring the watch in, and we will mend it."
    await runtime.manual_send(account=ACCOUNT, conversation="hatter", text=apology)
    messages = await until(history, lambda message: message.sender.is_operator)
    await out.says("Operator", messages[-1].text)
    await handling(paused=False)
    await _write(platform, out, "Hatter", "Thank you. At tea time, then?")
    messages = await until(history, lambda message: message.sender.kind == "ai")
    await out.says("Agent", messages[-1].text)
    out.check(
        queued.text not in [*platform.texts("hatter"), *(message.text for message in messages)],
        "The agent is back, and its revoked reply never left.",
        "history_list",
    )


async def _write(platform: Platform, out: Transcript, customer: str, text: str) -> str:
    platform.write(customer.lower(), customer, text)
    await out.says(customer, text)
    return text


async def until(
    listing: Callable[[], Awaitable[Listing[T]]], wanted: Callable[[T], bool]
) -> list[T]:
    """The listing's items, once one of them is as wanted."""
    while True:
        await trio.sleep(0.005)
        if any(map(wanted, items := (await listing()).items)):
            return items
