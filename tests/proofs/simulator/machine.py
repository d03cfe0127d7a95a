"""The machine that runs Trilogue: it fails, and starts the process again, as systemd would."""

import contextlib
import math

import apsw
import trio

import trilogue
from trilogue.domain.errors import Code, RuntimeFailed, StoreUnavailable

from .disk import VolatileDisk

_WRITE_WEIGHT = 0.02  # A commit has one sync, and some twenty writes.
_ERRORS = {"full disk": apsw.FullError, "write error": apsw.IOError, "failed sync": apsw.IOError}


class NoAnswer(Exception):
    """The caller cannot know whether its call took effect."""


class Machine:
    def __init__(self, fate):
        self.disk = VolatileDisk(self._before_disk)
        self.death = None
        """How the process died, while it is being cleared away. Nothing it does may count."""
        self._fate = fate
        self._runtime = None
        self._up = trio.Event()
        self._life = trio.CancelScope()
        self._calls = []
        self._is_on = True
        self._failing_until = dict.fromkeys(_ERRORS, -math.inf)
        self._disk_has_failed = self._is_recovering = False

    async def run(self, open_runtime):
        while self._is_on:
            self._life, self._disk_has_failed = trio.CancelScope(), False
            self._fate.note("process", "starts")
            try:
                with self._life:
                    await self._live(open_runtime)
            except (RuntimeFailed, trilogue.TrilogueError) as error:
                if not (self.death or self._disk_has_failed):
                    raise
                if not self.death:
                    self._fate.note("process", f"exits with {type(error).__name__}")
            self._hang_up()
            await trio.sleep(self._fate.pick([0.1, 0.1, 3]) if self._fate.stormy else 0.1)
            if self.death and self.death != "kill":
                self.disk.lose_power(self._fate.chance)
            self._is_recovering, self.death = self.death is not None, None

    async def _live(self, open_runtime):
        async with open_runtime() as runtime:
            await trio.lowlevel.checkpoint()
            self._runtime, self._is_recovering = runtime, False
            self._up.set()
            await trio.sleep_forever()

    def restart(self):
        """Shut down in order. Calls go on arriving meanwhile."""
        self._life.cancel()

    def switch_off(self):
        self._is_on = False
        self.die("kill")

    def close(self):
        self.disk.unregister()

    def die(self, death):
        self.death = self.death or death
        self._life.cancel()
        self._hang_up()

    def _hang_up(self):
        self._runtime = None
        if self._up.is_set():
            self._up = trio.Event()
        for call in self._calls:
            call.cancel()

    async def stay_if_dead(self):
        if self.death:
            await trio.sleep_forever()

    async def attempt(self, use):
        """Await `use(runtime)` as a client across a network would."""
        while self._runtime is None:
            await self._up.wait()
        with trio.CancelScope() as call, contextlib.suppress(StoreUnavailable):
            self._calls.append(call)
            try:
                return await use(self._runtime)
            finally:
                self._calls.remove(call)
                await trio.lowlevel.checkpoint_if_cancelled()  # The dead give no answers.
        raise NoAnswer

    async def call(self, operation, **arguments):
        """Repeat an operation until it answers. A refusal gives `None`."""
        while True:
            try:
                return await self.attempt(lambda runtime: runtime.call(operation, arguments))
            except NoAnswer:
                await trio.sleep(1)
            except trilogue.TrilogueError as error:
                self._fate.note("runtime", f"refuses {operation}: {error.code}")
                self._fate.require(error.code != Code.INVALID, "workload", error.message)
                return None

    def _before_disk(self, operation, is_log):
        if self._fate.stormy and not self.death:
            self._tempt_fate(operation, is_log)
        if self.death:  # Or else closing would tidy up, as no dead process can.
            raise apsw.IOError

    def _tempt_fate(self, operation, is_log):
        fate, now = self._fate, trio.current_time()
        weight = 1 if operation == "sync" else _WRITE_WEIGHT
        for death in ("power cut in recovery",) if self._is_recovering else ("kill", "power cut"):
            if fate.strikes(death, f"at a {operation}", weight=weight):
                return self.die(death)
        # SQLite ignores a full disk in a checkpoint, but APSW would raise it from the commit.
        writing = ("write error", "full disk") if is_log else ("write error",)
        for fault in ("failed sync",) if operation == "sync" else writing:
            if (is_new := fate.strikes(fault, weight=weight)) or now < self._failing_until[fault]:
                if is_new:
                    self._failing_until[fault] = now + fate.pick([0, 0, 0.2, 3])
                self._disk_has_failed = True
                raise _ERRORS[fault](fault)
        return None
