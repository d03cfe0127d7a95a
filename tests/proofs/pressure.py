"""Offer a daemon ten times the load that it can carry, or flood one conversation among others."""

import argparse
import asyncio
import functools
import itertools
import time

from .stage.daemon import meanwhile, staged
from .stage.people import pause
from .stage.town import POLLED, PUSHED, Town, chat_of
from .stage.verdict import audit, conclude

OVERLOAD = 10
LONGEST_PAUSE = 2.0
CONNECTIONS = 512
SLOW_MODEL_SLOTS, SLOW_MODEL_SECONDS = 8, 0.2
QUIET_RATE, FLOOD_RATE = 20, 1000  # Messages a second.


async def offer(town, chats, rate, seconds):
    """Write at a steady rate, whatever the daemon does."""
    questions, started = [], time.monotonic()
    while (elapsed := time.monotonic() - started) < seconds:
        questions += [town.ask(next(chats)) for _ in range(int(elapsed * rate) - len(questions))]
        await asyncio.sleep(0.005)
    return questions


async def answered(town, questions):
    for question in questions:
        while question.answered_at is None:
            assert await town.wait_for_answer(question, 120), f"No answer to {question}"


async def capacity(town, chats, seconds):
    """Answers a second, for new customers who each come when another has had an answer."""

    async def customers():
        while time.monotonic() < started + seconds:
            await answered(town, [town.ask(next(chats))])

    await answered(town, [town.ask(next(chats))])  # The model's client loads at its first call.
    before, started = len(town.ledger.questions), time.monotonic()
    await asyncio.gather(*(customers() for _ in range(32)))
    return (len(town.ledger.questions) - before) / (time.monotonic() - started)


async def overload(account, slow_model, seconds, seats, rate):
    town, pauses, pauses_cpu, samples = Town(), [], [], []
    if slow_model:
        town.model_slots = asyncio.Semaphore(SLOW_MODEL_SLOTS)
        town.thinking = lambda: SLOW_MODEL_SECONDS
    chats = map(functools.partial(chat_of, account), itertools.count())

    async def watch():
        while True:
            started, cpu = time.monotonic(), daemon.cpu_seconds()
            await pause(town, daemon, next(chats))
            pauses.append(time.monotonic() - started)
            pauses_cpu.append(daemon.cpu_seconds() - cpu)
            waiting = sum(q.acknowledged and not q.answered_at for q in town.ledger.questions)
            samples.append(await daemon.gauges() | {"stored_unanswered": waiting})
            await asyncio.sleep(0.25)

    limits = f"max_live_conversations = {seats}"
    async with staged(town, limits=limits, pushers=CONNECTIONS) as daemon:
        await daemon.wait_until_ready()
        carried = await capacity(town, chats, seconds / 2)
        before, started = await daemon.gauges(), time.monotonic()
        async with meanwhile(watch()):
            questions = await offer(town, chats, rate or OVERLOAD * carried, seconds)
            await answered(town, questions)
        took = time.monotonic() - started
        fates, faults = await audit(town, daemon)
    peaks = {name: round(max(sample[name] for sample in samples)) for name in samples[0]}
    if peaks["live_scopes"] > seats:
        faults.append(f"unbounded: {peaks['live_scopes']} live conversations")
    slow = [f"slow: a pause took {max(pauses):.1f} s"] if max(pauses) > LONGEST_PAUSE else []
    if not slow_model and peaks["stored_unanswered"] > 2 * (seats + CONNECTIONS):
        slow.append(f"no push-back: {peaks['stored_unanswered']} stored messages waited")
    if slow_model and town.push_answers[429]:
        slow.append("refused: a slow model is no reason to refuse a push")
    figures = {"carries_per_s": round(carried), "offered": len(questions), "fates": fates}
    figures |= {"answers_per_s": round(len(questions) / took), "pushes": town.push_answers}
    # The daemon's own CPU time during a pause call says more on a machine that is busy.
    for name, times in (("pause_ms", pauses), ("pause_cpu_ms", pauses_cpu)):
        figures[name] = {"median": _ms(times, 0.5), "worst": _ms(times, 1)}
    return figures | {"memory_mb_before": round(before["memory_mb"]), "peaks": peaks}, faults, slow


async def flood(account, seconds, model_seconds, rate):
    """Quiet and flooded spells alternate, so that a noisy machine disturbs both alike."""
    town, waits, flooded = Town(), {False: [], True: []}, []
    town.thinking = lambda: model_seconds
    flooder = itertools.repeat(chat_of(account, 0))
    others = itertools.cycle([chat_of(account, number) for number in range(1, 101)])
    queue = town.own_pushes[next(flooder)] = asyncio.Queue()
    async with staged(town) as daemon, meanwhile(*(town.push(daemon, queue) for _ in range(64))):
        await daemon.wait_until_ready()
        await answered(town, [town.ask(next(others)) for _ in range(100)])
        for is_flooded in [False, True] * 6:
            questions, noise = await asyncio.gather(
                offer(town, others, QUIET_RATE, seconds),
                offer(town, flooder, (rate or FLOOD_RATE) * is_flooded, seconds),
            )
            await answered(town, questions + noise)
            waits[is_flooded] += [each.answered_at - each.asked_at for each in questions]
            flooded += noise
        fates, faults = await audit(town, daemon)
    quiet, loud = _ms(waits[False], 0.99), _ms(waits[True], 0.99)
    slow = [f"slow: p99 went from {quiet} to {loud} ms"] if loud > 2 * quiet else []
    figures = {"flood": len(flooded), "fates": fates, "p99_ms": {"quiet": quiet, "flooded": loud}}
    medians = {"quiet": _ms(waits[False], 0.5), "flooded": _ms(waits[True], 0.5)}
    return figures | {"median_ms": medians}, faults, slow


def _ms(seconds, quantile):
    return round(1000 * sorted(seconds)[round(quantile * (len(seconds) - 1))], 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["overload", "slow-model", "flood"])
    parser.add_argument("way", choices=["polled", "pushed"])
    parser.add_argument("--seconds", type=float, default=3, help="of overload, or of each spell")
    parser.add_argument("--seats", type=int, default=500, help="max_live_conversations")
    parser.add_argument("--rate", type=float, help="messages a second, of overload or flood")
    parser.add_argument("--model-seconds", type=float, default=0.1, help="for a flood")
    parser.add_argument("--untimed", action="store_true", help="skip what a busy machine fails")
    options = parser.parse_args()
    account = POLLED if options.way == "polled" else PUSHED
    if options.trial == "flood":
        trial = flood(account, options.seconds, options.model_seconds, options.rate)
    else:
        trial = overload(
            account, options.trial == "slow-model", options.seconds, options.seats, options.rate
        )
    figures, faults, slow = asyncio.run(trial)
    conclude(figures, faults if options.untimed else faults + slow)


if __name__ == "__main__":
    main()
