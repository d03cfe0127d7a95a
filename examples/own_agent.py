"""A plain function as the agent, on a platform that lives in memory. It needs no key."""

import tempfile

import trio

import trilogue
from trilogue.testing import MemoryTransport


async def answer(turn: trilogue.Turn) -> str | None:
    if not turn.owes_reply:  # The operator's own lines wake the agent too.
        return None
    if "refund" in turn.text:
        await turn.handoff("Wants a refund", notice="A colleague will take it from here.")
        return None
    return "We open at nine."


async def main(data_dir: str) -> None:
    chat = MemoryTransport()
    async with trilogue.open_runtime(
        data_dir,
        accounts={"shop": trilogue.Account("memory")},
        presets={"support": trilogue.Preset(agent=answer)},
        routes=[trilogue.Route(account="shop", kind="direct", preset="support")],
        transports=[chat],
    ) as runtime:
        for line in ("When do you open?", "I want a refund."):
            chat.say("ann", line)
            print(line, "->", await chat.reply("ann"))
        [ann] = (await runtime.customer_list(account="shop")).items
        print("paused:", ann.paused, "flags:", ann.flags)


with tempfile.TemporaryDirectory() as folder:
    trio.run(main, folder)
