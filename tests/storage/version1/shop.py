"""The settings under which the kept data folder was written, and is opened again."""

import contextlib
import sys
import time
from pathlib import Path

import trio

import trilogue
from tests.fakes import harness
from tests.rig import START, direct
from tests.runtime.importing import agentpush
from trilogue.domain.settings import World
from trilogue.testing import MemoryTransport, ScriptedModel, send

KEPT = Path(__file__).with_name("folder")
SLOWLY = "Take your time"
PAUSE = {"account": "shop", "conversation": "ben", "paused": True, "operation_id": "pause-ben"}


class Platform(MemoryTransport):
    """While `stalls`, neither the model nor a send gets past the words `SLOWLY`."""

    def __init__(self, now, stalls):
        super().__init__(now=now)
        self.stalls, self.inbox = stalls, None

    def new_id(self):
        return f"{'first' if self.stalls else 'later'}-{super().new_id()}"

    async def listen(self, plan, inbox):
        self.inbox = inbox
        await super().listen(plan, inbox)

    async def send(self, message, authorize):
        sent = await super().send(message, authorize)
        await self._stall_at(message.text)
        return sent

    async def model(self, request):
        text = request.messages[-1].text
        await self._stall_at(text)
        is_chat = any(tool.name == "im_send_message" for tool in request.tools)
        return send("Noted.") if is_chat and "[counterpart" in text else "Done."

    async def _stall_at(self, text):
        if self.stalls and SLOWLY in text:
            await trio.sleep_forever()


@contextlib.asynccontextmanager
async def open_shop(scratch, *, stalls):
    """Yields the runtime on `scratch/data`, its platform and its Agentpush server.

    A later run's clock starts ten minutes after the first's, so nothing has expired.
    """
    offset = START + (0 if stalls else 600) - time.time()

    def now():
        return time.time() + offset

    platform = Platform(now, stalls)
    data = scratch / "data"
    scripted = trilogue.Harness(
        command=[sys.executable, "-IS", harness.__file__, str(data)], env={"HOME": str(data)}
    )
    async with (
        agentpush() as push,
        trilogue.open_runtime(
            data,
            accounts={"shop": trilogue.Account("memory")},
            routes=[direct()],
            presets={"support": trilogue.Preset(model=ScriptedModel(platform.model))},
            default_preset="support",
            harnesses={"scripted": scripted},
            mcp_servers={"push": trilogue.McpServer(url=push.access["url"], token_env="PUSH")},
            notify=[trilogue.Notify(account="shop", conversation="boss")],
            transports=[platform],
            limits=trilogue.Limits(drain_timeout=0.1, send_timeout=120),
            world=World(now=now, environ={"PUSH": push.token}),
        ) as runtime,
    ):
        yield runtime, platform, push
