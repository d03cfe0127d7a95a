"""Keep a daemon busy in every way, and check that what it holds levels off."""

import argparse
import asyncio
import contextlib
import json
import statistics
import sys
from collections import Counter

from bench.outside.caller import VERSION

from .stage.daemon import meanwhile, staged
from .stage.people import crowd
from .stage.town import POLLED, Town
from .stage.verdict import audit, conclude

CONVERSATIONS = 12
SAMPLES = 120
# A cache that is still filling would pass for a leak. So chatter fills SQLite's at the start, and
# the writer's, which would take 20,000 conversations to fill, is made small.
CHATTER = 21_000
PROGRAM = """
from trilogue import cli
from trilogue.storage import scopes
assert scopes._CACHE_SIZE > 500
scopes._CACHE_SIZE = 500
cli.main()
"""
LONG_ENOUGH = 300  # Seconds, for growth to be told from warming up.
SLACK = {"memory_mb": 3, "tasks": 60, "descriptors": 15, "wal_mb": 1, "live_scopes": 20}
SLACK |= {"subscribers": 2, "event_rows": 200}
"""How much higher each may stand in the last quarter than in the second, beside `NOISE`."""
NOISE = 1.25  # All but memory follow the load of the moment.
_UPGRADE = (
    "connection: upgrade",
    "upgrade: websocket",
    "sec-websocket-version: 13",
    "sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==",
)


async def subscriber(daemon, chance):
    """It reads for a while, or not at all, and then hangs up without a word."""
    reader, writer = await asyncio.open_connection("127.0.0.1", daemon.ports["url"])
    with contextlib.closing(writer):
        writer.write(f"{daemon.head('GET /events', *_UPGRADE)}\r\n\r\n".encode())
        assert b" 101 " in await reader.readline()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(chance.uniform(0, 3)):
                await asyncio.sleep(chance.choice([0, 0, 3]))
                while await reader.read(2**16):
                    pass


async def http_calls(daemon, chance):
    for row in (await daemon.call("customer_list", account=POLLED, limit=3))["items"]:
        chat = {"account": POLLED, "conversation": row["conversation"]}
        await daemon.call(chance.choice(["history_list", "outbox_list", "customer_read"]), **chat)
    await daemon.call(chance.choice(["runtime_status", "traffic_get", "account_list"]))


async def mcp_call(daemon, chance):
    meta = {"protocolVersion": VERSION, "clientCapabilities": {}}
    params = {"name": "customer_list", "arguments": {"account": POLLED, "limit": 5}}
    params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    _, body = await daemon.request(
        "POST /mcp",
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        "accept: application/json, text/event-stream",
        f"mcp-protocol-version: {VERSION}",
        "mcp-method: tools/call",
        "mcp-name: customer_list",
    )
    assert json.loads(body)["result"]["isError"] is False


async def free_session(daemon, chance):
    session = (await daemon.call("agent_start", presetId="support", prompt="Hello"))["sessionId"]
    await daemon.call("agent_output", sessionId=session, waitMs=chance.choice([0, 5000]))
    if chance.random() < 0.7:  # The rest are just left.
        await daemon.call("agent_kill", sessionId=session)


async def rehearsal(daemon, chance):
    id_ = (await daemon.call("simulation_start", account=POLLED, conversation="7"))["id"]
    await daemon.call("simulation_send", id=id_, text="Hello")
    if chance.random() < 0.7:  # The rest are stopped in mid-turn.
        await daemon.call("simulation_wait", id=id_)
    await daemon.call("simulation_stop", id=id_)
    assert (await daemon.call("simulation_wait_stopped", id=id_))["state"] == "stopped"


def growth(samples):
    """For each gauge its medians by quarter, and a fault if it has not levelled off."""
    size = len(samples) // 4
    quarters = [samples[start * size :][:size] for start in range(4)]
    levels = {
        name: [round(statistics.median(each[name] for each in quarter), 1) for quarter in quarters]
        for name in SLACK
    }
    faults = []
    for name, (_, second, _, last) in levels.items():
        if last > second * (1 if name == "memory_mb" else NOISE) + SLACK[name]:
            faults.append(f"growing: {name}, by quarter {levels[name]}")
    return levels, faults


async def run(seconds, seed=0):
    is_long = seconds >= LONG_ENOUGH
    town, closing, done, samples = Town(seed, CHATTER * is_long), asyncio.Event(), Counter(), []
    chance, town.long_share = town.chance, 0.05
    town.thinking = lambda: chance.uniform(0, 0.3)

    async def repeat(errand):
        while True:
            await errand(daemon, chance)
            done[errand.__name__] += 1
            await asyncio.sleep(chance.uniform(0, 1))

    limits = f"retention = {seconds / 20}\nidle_after = {seconds / 120}"
    errands = [subscriber] * 3 + [http_calls, mcp_call, free_session, rehearsal]
    async with staged(town, limits=limits, program=("-c", PROGRAM)) as daemon:
        await daemon.wait_until_ready()
        await town.past_the_chatter.wait()
        async with asyncio.TaskGroup() as group, meanwhile(*map(repeat, errands)):
            group.create_task(crowd(town, daemon, CONVERSATIONS, closing))
            for _ in range(SAMPLES):
                await asyncio.sleep(seconds / SAMPLES)
                [(rows,)] = daemon.query("SELECT count(*) FROM events")
                samples.append(await daemon.gauges() | {"event_rows": rows})
                print(json.dumps(samples[-1]), file=sys.stderr)
            closing.set()
        fates, faults = await audit(town, daemon)
    levels, growing = growth(samples)
    conversations = len({question.chat for question in town.ledger.questions})
    figures = {"conversations": conversations, "fates": fates, "errands": done, "levels": levels}
    return figures, faults + (growing if is_long else [])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    conclude(*asyncio.run(run(**vars(parser.parse_args()))))
