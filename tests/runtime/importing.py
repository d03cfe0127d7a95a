"""Runs the runtime beside real servers, on a clock that ticks and that a test can also push on."""

import contextlib
import inspect
import json
import sys
import time

import trio
import trio.testing

import trilogue
from tests.fakes import mcp_program
from tests.fakes.agentpush import TOKEN, FakeAgentpush
from trilogue.domain.settings import World
from trilogue.testing import MemoryTransport, ScriptedModel
from trilogue.testing.contract.server import serve

PROGRAM = (sys.executable, "-IS", mcp_program.__file__)


class Bench(trio.abc.Clock):
    """Give it as a fixture: pytest-trio then runs the test on it."""

    def __init__(self, folder):
        self.folder, self.requests, self._skipped = folder / "data", [], 0
        self.platform = MemoryTransport()
        self._clock = trio.testing.MockClock(rate=1)

    def start_clock(self):
        pass

    def current_time(self):
        return self._clock.current_time()

    def deadline_to_sleep_time(self, deadline):
        return self._clock.deadline_to_sleep_time(deadline)

    def jump(self, seconds):
        self._clock.jump(seconds)
        self._skipped += seconds

    @contextlib.asynccontextmanager
    async def run(self, script=lambda request: "ok", *, imports=(), environ=None, **settings):
        def recording(request):
            self.requests.append(request)
            return script(request)

        preset = trilogue.Preset(model=ScriptedModel(recording), imports=imports)
        world = World(now=lambda: time.time() + self._skipped, environ=environ or {}, threads=False)
        defaults = {
            "presets": {"support": preset},
            "transports": [self.platform],
            "limits": trilogue.Limits(drain_timeout=0.1),
            "world": world,
        }
        async with trilogue.open_runtime(self.folder, **defaults | settings) as runtime:
            yield runtime

    async def until(self, condition):
        """A second is skipped whenever nothing has happened for a moment."""
        deadline = time.monotonic() + 60
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            assert time.monotonic() < deadline, "Waited in vain"
            await trio.testing.wait_all_tasks_blocked(0.01)
            self.jump(1)


@contextlib.asynccontextmanager
async def agentpush():
    async with FakeAgentpush().running() as fake, serve(fake) as url:
        fake.access = {"alias": "push", "url": f"{url}/mcp", "token": TOKEN}
        yield fake


async def use(runtime, tool, alias="shop", **args):
    reply = await runtime.mcp_imported_call(alias=alias, toolName=tool, args=args)
    return json.loads(reply.text)
