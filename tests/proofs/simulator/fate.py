"""All that a seed decides, and the record of what came of it."""

import itertools
import random
from collections import Counter

import trio

FAULTS = {
    # For each page or push.
    "duplicate": 0.1,
    "reordering": 0.2,
    "lost ack": 0.05,
    "dropped connection": 0.05,
    # For each send.
    "rate limit": 0.06,
    "refusal": 0.03,
    "connect error": 0.04,
    "connect hang": 0.03,
    "lost request": 0.04,
    "lost response": 0.06,
    "response hang": 0.04,
    # For each model call.
    "model overload": 0.06,
    "model refusal": 0.02,
    "model hang": 0.03,
    "model exception": 0.02,
    # For each thing that a person does.
    "scope crash": 0.04,
    "account crash": 0.015,
    "restart": 0.01,
    # For each sync, and less often for each write.
    "full disk": 0.006,
    "write error": 0.006,
    "failed sync": 0.008,
    "kill": 0.008,
    "power cut": 0.008,
    "power cut in recovery": 0.1,
}
"""The usual odds of each fault. A seed turns some off, and makes others likelier."""


class Fate:
    def __init__(self, seed):
        self.seed = seed
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.odds = {name: odds * self.pick([0, 0, 1, 1, 3]) for name, odds in FAULTS.items()}
        self.stormy = True
        """Once this is false, nothing fails or lingers."""
        self.counts = Counter()
        self.trace = []
        self.violations = []
        self.tick = itertools.count(1).__next__
        """Orders what happens within one instant of the clock, and numbers things."""

    def maybe(self, odds):
        return self.chance.random() < odds

    def strikes(self, fault, where="", *, weight=1):
        if self.stormy and self.chance.random() < self.odds[fault] * weight:
            self.inject(fault, where)
            return True
        return False

    def inject(self, fault, where=""):
        self.counts[fault] += 1
        self.note("FAULT", f"{fault} {where}")

    async def linger(self, *delays):
        if self.stormy and (delay := self.pick(delays)):
            await trio.sleep(delay)

    def note(self, who, what):
        self.trace.append((trio.current_time(), who, what))

    def require(self, holds, promise, problem):
        """This never raises: the runtime would take that for one more fault, and carry on."""
        if not holds:
            self.violations.append(f"{promise}: {problem}")
            self.note("BROKEN", self.violations[-1])

    def story(self):
        return "\n".join(f"{at:9.3f}  {who:9}{what}".rstrip() for at, who, what in self.trace)
