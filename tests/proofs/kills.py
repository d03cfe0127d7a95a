"""Kill a loaded daemon with SIGKILL again and again, and then check the promises."""

import argparse
import asyncio
import sys
import time
from collections import Counter

from .stage.daemon import staged
from .stage.people import crowd
from .stage.town import Town
from .stage.verdict import audit, conclude

CONVERSATIONS = 30
LONGEST_LIFE = 2.0  # Seconds of work. The first of them is spent on recovery.


async def run(kills, seed=0, forgetful=False):
    town, closing, moments = Town(seed), asyncio.Event(), Counter()
    chance, town.long_share = town.chance, 0.25
    town.thinking, town.sending = lambda: chance.uniform(0, 0.2), lambda: chance.uniform(0, 0.03)
    async with staged(town) as daemon:
        async with asyncio.TaskGroup() as group:
            group.create_task(crowd(town, daemon, CONVERSATIONS, closing))
            start_up = 1.0
            for number in range(1, kills + 1):
                started, is_early = time.monotonic(), chance.random() < 0.25 and not forgetful
                try:
                    # Most of a start-up is imports, so an early kill aims at its second half.
                    cut = start_up * chance.uniform(0.5, 1) if is_early else None
                    async with asyncio.timeout(cut):
                        await daemon.wait_until_ready()
                except TimeoutError:
                    moments["starting"] += 1
                else:
                    start_up = time.monotonic() - started
                    await asyncio.sleep(0 if is_early else chance.uniform(0, LONGEST_LIFE))
                    while forgetful and not any(q.acknowledged for q in town.ledger.questions):  # noqa: ASYNC110
                        await asyncio.sleep(0.1)
                    moments["running"] += 1
                await daemon.kill()
                print(f"kill {number} of {kills}", file=sys.stderr)
                if forgetful:
                    _forget(daemon.data)
                await daemon.start()
            await daemon.wait_until_ready()
            closing.set()
        fates, faults = await audit(town, daemon)
    pauses = sum(map(len, town.ledger.pauses.values()))
    long = sum(reply.parts > 1 and reply.arrived for reply in town.ledger.replies)
    figures = {"kills": moments, "messages": len(town.ledger.questions), "fates": fates}
    return figures | {"pauses": pauses, "long_replies": long}, faults


def _forget(data):
    """Lose every commit. The WAL alone may hold none, if it has just been checkpointed."""
    for file in data.glob("trilogue.sqlite*"):
        file.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forgetful", action="store_true", help="lose commits, so that it fails")
    conclude(*asyncio.run(run(**vars(parser.parse_args()))))
