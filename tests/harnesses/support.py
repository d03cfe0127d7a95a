"""Runs the real runtime, on the real clock, with the scripted ACP agent as its harness."""

import contextlib
import inspect
import json
import sys
from pathlib import Path

import trio

import trilogue
from tests.fakes import harness
from tests.fakes.server import serve
from trilogue.domain.settings import World
from trilogue.domain.spawning import SessionSettings
from trilogue.testing import MemoryTransport

ROUTE = {"account": "shop", "kind": "direct", "preset": "coder", "allow_from": ["ann"]}


async def until(probe, patience=60):
    """The first true value that the probe gives. Other processes are at work, so it has to poll."""
    with trio.fail_after(patience):
        while True:
            value = probe()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await trio.sleep(0.01)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class Stage:
    """One data folder, one platform and one harness's logs, which outlive any runtime."""

    def __init__(self, folder):
        self.data, self.folder = folder / "data", folder / "agent"
        self.folder.mkdir()
        self.command = [sys.executable, "-IS", harness.__file__, str(self.folder)]
        self.platform = MemoryTransport()
        self.runtime = None

    @contextlib.asynccontextmanager
    async def run(self, *traits, harness=None, preset=None, wake_after=20, **settings):
        """Leaving the block cuts off any turn that is running."""

        async def gateway(*request):
            await app(*request)

        async with serve(gateway) as url:
            harness = {"command": [*self.command, *traits]} | (harness or {})
            settings = {
                "accounts": {"shop": trilogue.Account("memory")},
                "routes": [trilogue.Route(**ROUTE)],
                "harnesses": {"fake": trilogue.Harness(**harness)},
                "presets": {"coder": trilogue.Preset(harness="fake", **preset or {})},
                "transports": [self.platform],
                "sessions": SessionSettings(wake_after=wake_after),
                "gateway_url": f"{url}/mcp",
                "world": World(environ={"OUR_KEY": "configured-secret"}),
            } | settings
            async with trilogue.open_runtime(self.data, **settings) as self.runtime:
                app = trilogue.asgi_app(self.runtime, token="the operator's")
                yield self.runtime

    def heard(self, method):
        """The parameters of each such message that any run of the harness was sent."""
        path = self.folder / "heard.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [f["params"] for f in map(json.loads, lines) if f.get("method") == method]

    def prompts(self, method="session/prompt"):
        return ["".join(block["text"] for block in each["prompt"]) for each in self.heard(method)]

    def times_given(self, text):
        return sum(prompt.count(text) for prompt in self.prompts())

    @property
    def pids(self):
        return [each["pid"] for each in self.heard("start")]

    async def start(self, prompt, **choices):
        started = await self.runtime.agent_start(presetId="coder", prompt=prompt, **choices)
        return started.sessionId

    async def finished(self, session):
        output = await self.runtime.agent_output(sessionId=session, waitMs=45_000)
        assert output.status != "busy"
        return output

    async def tell(self, session, prompt, **arguments):
        await self.runtime.agent_prompt(sessionId=session, prompt=prompt, **arguments)
        return await self.finished(session)

    async def written(self, session, text):
        async def has_written():
            return text in (await self.runtime.agent_output(sessionId=session)).output

        await until(has_written)

    async def log(self, session=None):
        """Of a free session, or else of the conversation with Ann."""
        if session is None:
            found = await self.runtime.generation_list(account="shop", conversation="ann")
            if not found.items:
                return []
            session = found.items[-1].id
        return (await self.runtime.session_log(session=session)).items

    async def ends(self, count=1, session=None):
        """The results of its turns, once there are that many."""

        async def results():
            found = [e.entry["result"] for e in await self.log(session) if e.kind == "end"]
            return found if len(found) >= count else None

        return await until(results)

    async def flags(self):
        [ann] = (await self.runtime.customer_list(account="shop")).items
        return ann.flags

    async def question(self):
        async def waiting():
            return (await self.runtime.permissions_list()).items

        return (await until(waiting))[0]
