"""Runs the real runtime on a mock clock, with a platform and a model that a test can steer."""

import contextlib
import operator
import random
import shutil

import apsw
import trio
import trio.testing

import trilogue
from trilogue.domain.settings import World
from trilogue.testing import MemoryTransport, ScriptedModel, send

START = 1_800_000_000.0


def direct(**options):
    return trilogue.Route(**{"account": "shop", "kind": "direct", "preset": "support"} | options)


def group(**options):
    return direct(kind="group", **options)


def echo(request):
    """A model that answers "re: " and the last line it was given, without its label."""
    return send("re: " + request.messages[-1].text.splitlines()[-1].split("] ", 1)[-1])


class Puppet:
    """A model that waits, in each call, until the test gives it an answer."""

    def __init__(self):
        self._answers, self._next_answer = trio.open_memory_channel(100)

    async def __call__(self, request):
        answer = await self._next_answer.receive()
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def answer(self, answer):
        self._answers.send_nowait(answer)
        await settle()


class Platform(MemoryTransport):
    """`faults` holds what the next sends do: each an outcome, an exception or an async function.

    The function is called as `send` is. `calls` has the time and text of every attempt.
    """

    def __init__(self, *args, **kwargs):
        super().__init__(*args, now=now, **kwargs)
        self.faults = []
        self.calls = []

    async def send(self, message, authorize):
        self.calls.append((now(), message.text))
        if not self.faults:
            return await self.accept(message, authorize)
        fault = self.faults.pop(0)
        if isinstance(fault, Exception):
            raise fault
        if callable(fault):
            return await fault(message, authorize)
        await authorize()
        return fault

    async def accept(self, message, authorize):
        return await super().send(message, authorize)


class _Wire:
    """One run's link to a platform. A crash cuts it, so that the dying runtime has no effect."""

    def __new__(cls, target):
        """Protocols do not see through `__getattr__`, so it gets the target's names as its own."""
        names = [name for name in dir(target) if name[0] != "_" and not hasattr(cls, name)]
        own = {name: property(operator.attrgetter(f"_target.{name}")) for name in names}
        return super().__new__(type(cls.__name__, (cls,), own))

    def __init__(self, target):
        self.cut = False
        self._target = target

    def __getattr__(self, name):
        return getattr(self._target, name)

    def connect(self, options):
        self._target.connect(options)
        return self

    async def listen(self, plan, inbox):
        self._inbox = inbox
        await self._target.listen(plan, self)

    def cursor(self, stream=""):
        return self._inbox.cursor(stream)

    async def store(self, page):
        await self._inbox.store(page)
        await self._stay_if_cut()

    async def send(self, message, authorize):
        async def authorize_unless_cut():
            await authorize()
            await self._stay_if_cut()

        await self._stay_if_cut()
        return await self._target.send(message, authorize_unless_cut)

    async def _stay_if_cut(self):
        if self.cut:
            await trio.sleep_forever()


class Rig:
    """One data folder and one platform, which outlive any number of runtimes."""

    def __init__(self, folder):
        self.folder = folder / "data"
        self.platform = Platform()
        self.requests = []
        """Every request that a script was given."""
        self.runtime = None
        self._chance = random.Random(0)
        self._wires = []
        self._crashed = False

    @contextlib.asynccontextmanager
    async def run(self, script=echo, *, routes=None, preset=None, world=None, **settings):
        """`preset` and `world` are overrides of those records, `settings` of `open_runtime`'s."""

        def recording(request):
            self.requests.append(request)
            return script(request)

        preset = preset or {}
        if "agent" not in preset:
            preset = {"model": ScriptedModel(recording)} | preset
        self._wires = [_Wire(each) for each in settings.pop("transports", [self.platform])]
        world = {"now": now, "chance": self._chance, "threads": False} | (world or {})
        settings = {
            "accounts": {"shop": trilogue.Account("memory")},
            "routes": [direct()] if routes is None else routes,
            "presets": {"support": trilogue.Preset(**preset)},
            "transports": self._wires,
            "world": World(**world),
        } | settings
        async with trilogue.open_runtime(self.folder, **settings) as self.runtime:
            await settle()
            yield self.runtime
        if self._crashed:
            self._crashed = False
            for path in self.folder.glob("trilogue.sqlite*"):
                path.unlink()
            shutil.move(self.folder / "crash.sqlite", self.folder / "trilogue.sqlite")

    def crash(self):
        """Act as if the process died now: the next `run` finds what is committed so far."""
        self._crashed = True
        for wire in self._wires:
            wire.cut = True
        with (
            contextlib.closing(self.connect()) as live,
            contextlib.closing(apsw.Connection(str(self.folder / "crash.sqlite"))) as copy,
            copy.backup("main", live, "main") as backup,
        ):
            backup.step()

    def connect(self):
        return apsw.Connection(str(self.folder / "trilogue.sqlite"))

    async def say(self, text, conversation="ann", **fields):
        """A counterpart writes, and everything that needs no time to pass happens."""
        message = self.platform.say(conversation, text, **fields)
        await settle()
        return message

    async def operator_types(self, text, conversation="ann", **fields):
        return await self.say(text, conversation, sender_id=self.platform.identity.id, **fields)

    def received(self, conversation="ann"):
        return self.platform.texts(conversation)

    async def call(self, operation, conversation="ann", **arguments):
        """Run an operation on a conversation of the shop."""
        arguments = {"account": "shop", "conversation": conversation} | arguments
        result = await self.runtime.call(operation, arguments)
        await settle()
        return result

    async def history(self, conversation="ann"):
        return (await self.call("history_list", conversation, limit=1000)).items

    async def outbox(self, conversation="ann"):
        """The text, state and reason of each reply."""
        replies = (await self.call("outbox_list", conversation, limit=1000)).items
        return [(reply.text, reply.state, reply.reason) for reply in replies]

    async def customer(self, conversation="ann"):
        listing = await self.runtime.customer_list(account="shop", search=conversation)
        [customer] = [each for each in listing.items if each.conversation == conversation]
        return customer

    async def flags(self, conversation="ann"):
        return (await self.customer(conversation)).flags

    async def log(self, conversation="ann", generation=-1):
        session = (await self.call("generation_list", conversation)).items[generation]
        return (await self.runtime.session_log(session=session.id, limit=1000)).items


def now():
    return START + trio.current_time()


async def settle():
    """Let everything run that can without time passing."""
    await trio.testing.wait_all_tasks_blocked()
