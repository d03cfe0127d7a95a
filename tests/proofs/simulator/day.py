"""One seed's run: a storm, a siege of single conversations, an audit, and a proof of life."""

import contextlib
import functools
import random
import tempfile
import traceback
from pathlib import Path

import apsw
import structlog.testing
import trio
import trio.testing

import trilogue
from tests.rig import now
from trilogue.domain.settings import World
from trilogue.storage import database

from . import audit, internals
from .fate import Fate
from .machine import Machine
from .model import BYSTANDER, CHATS, CONTACT, Model
from .people import People
from .platform import ACCOUNT, Platform
from .witness import AN_ANSWER, ISOLATION, Witness

_ACTS = 30
_LONG_ENOUGH = 200.0  # For every timeout and backoff to run out.
_PROMPTLY = 1.5  # The longest debounce, and a little.
_GIVE_UP = 2000.0


def simulate(seed):
    """Returns the seed's `Fate`, with its trace, its counts and any promise that was broken."""
    fate = Fate(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        internals.seeded_scheduler(seed),
        internals.remembered_entry_points(),
        structlog.testing.capture_logs() as logs,
    ):
        trio.run(_run, fate, Path(folder), logs, clock=trio.testing.MockClock(autojump_threshold=0))
    return fate


async def _run(fate, folder, logs):
    try:
        with trio.fail_after(_GIVE_UP):
            async with trio.open_nursery() as nursery:
                await Day(fate, folder, nursery).live()
                nursery.cancel_scope.cancel()
    except Exception as error:
        fate.require(False, "health", "".join(traceback.format_exception(error)))
    for entry in logs:
        # The machine judges a failure of the store, since that ends the process.
        if "stack" in entry and entry.get("actor") != "runtime/store":
            fate.require(internals.InjectedCrash.__name__ in entry["error"], "health", entry)


class Day:
    def __init__(self, fate, folder, nursery):
        self._fate, self._folder, self._nursery = fate, folder, nursery
        self._witness, self._machine = witness, machine = Witness(fate), Machine(fate)
        self._platform = Platform(fate, witness, machine, nursery)
        self._model = Model(fate, witness, machine)
        self._people = People(fate, witness, machine, self._platform)
        self._saboteur = internals.Saboteur()

    async def live(self):
        fate, machine = self._fate, self._machine
        fate.note("platform", str(self._platform))
        if fate.maybe(0.9):  # Creating the schema is the dearest step, so few seeds do.
            machine.disk.put(self._folder / database.FILE_NAME, _empty_database())
        (self._folder / "receipts.key").write_text("key")
        delays = fate.pick([(0,), (0, 0, 0.004), (0, 0.004, 0.2)])
        with (
            contextlib.closing(machine),
            self._saboteur.installed(),
            internals.slow_commits(functools.partial(fate.linger, *delays)),
        ):
            async with trio.open_nursery() as process:
                process.start_soon(machine.run, self._opener())
                await self._storm()
                await self._siege()
                await self._audit()
                await self._prove_life()
                machine.switch_off()

    def _opener(self):
        fate = self._fate
        preset = trilogue.Preset(
            model=self._model, model_timeout=8, turn_timeout=30, contacts=(f"{ACCOUNT}:{CONTACT}",)
        )
        limits = trilogue.Limits(
            admission_batch_size=fate.pick([2, 1000, 1000]),
            reply_ttl=fate.pick([15, 60]),
            send_timeout=5,
            idle_after=fate.pick([1, 30]),
            drain_timeout=0.05,
        )
        chance, vfs = random.Random(fate.seed), self._machine.disk.name
        return functools.partial(
            trilogue.open_runtime,
            self._folder,
            accounts={ACCOUNT: trilogue.Account(self._platform.platform)},
            presets={"support": preset},
            default_preset="support",
            workspaces={"annex": trilogue.Workspace()},
            transports=[self._platform],
            holds=self._people.holds,
            limits=limits,
            world=World(now=now, chance=chance, threads=False, vfs=vfs),
        )

    async def _storm(self):
        fate, people = self._fate, self._people
        await people.set_up()
        chats = fate.chance.sample(CHATS, fate.pick([1, 2, 3, 5]))
        async with trio.open_nursery() as acts:
            for _ in range(_ACTS):
                acts.start_soon(people.choose(), chat := fate.pick(chats))
                await fate.linger(0, 0, 0.004, 0.01, 0.3, 1, 3)
                self._sabotage(chat)
            await fate.linger(0, 1, 10)
            fate.stormy = False
            fate.note("weather", "clears")
        await trio.sleep(_LONG_ENOUGH)

    def _sabotage(self, chat):
        fate, machine, saboteur = self._fate, self._machine, self._saboteur
        scope = fate.pick([chat, chat, self._people.session])
        for fault, name in (("scope crash", scope), ("account crash", ACCOUNT)):
            if saboteur.is_running(name) and fate.strikes(fault, name):
                saboteur.crash(name)
        if fate.strikes("restart"):
            machine.restart()
        for death in ("kill", "power cut"):
            if not machine.death and fate.strikes(death):
                machine.die(death)

    async def _siege(self):
        """While one chat hangs, floods or keeps crashing, another must be answered at once."""
        fate, victim = self._fate, self._fate.pick(CHATS)
        fault, afflicted = fate.pick(
            [
                ("stalled model", self._model.stalled),
                ("stalled chat", self._platform.stalled),
                ("crash loop", self._saboteur.poisoned),
                ("flood", set()),
            ]
        )
        fate.inject(fault, victim)
        afflicted.add(victim)
        for _ in range(12 if fault == "flood" else 1):
            await self._people.write(victim, mention=1)
        await trio.sleep(fate.pick([0, 1.1]))
        await self._expect_answers([BYSTANDER], ISOLATION)
        await trio.sleep(fate.pick([0, 10]))
        afflicted.clear()
        await trio.sleep(_LONG_ENOUGH)

    async def _audit(self):
        if self._fate.maybe(0.3):
            self._fate.inject("power cut")
            self._machine.die("power cut")
            await trio.sleep(_LONG_ENOUGH)
        for chat in CHATS:
            await audit.audit_chat(
                self._fate, self._witness, self._machine, chat, self._people.unrouted
            )

    async def _prove_life(self):
        """Once the operator has resolved them, the chats that were in use work again."""
        chats = [chat for chat in CHATS if self._witness.of(chat, "counterpart", "prompter")]
        for chat in CHATS:
            await self._people.resolve(chat)
        await trio.sleep(_LONG_ENOUGH)
        await self._expect_answers(chats, AN_ANSWER)
        await trio.sleep(_LONG_ENOUGH)
        with contextlib.closing(apsw.Connection(str(self._folder / database.FILE_NAME))) as store:
            audit.audit_store(self._fate, store)

    async def _expect_answers(self, chats, promise):
        witness = self._witness
        questions = [await self._people.write(chat, mention=1) for chat in chats]
        await trio.sleep(_PROMPTLY)
        if any(text.needs_approval for chat in chats for text in witness.of(chat, "agent")):
            await self._people.review(chats[0])
        for text in questions:
            self._fate.require(witness.is_settled(text), promise, f"{text} got no prompt answer")


@functools.cache
def _empty_database():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, database.FILE_NAME)
        database.open_writer(path, None).close()
        return path.read_bytes()
