"""`trilogue serve` as a child process that may be killed, and calls that outlast its lives."""

import asyncio
import contextlib
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import apsw

from bench.outside import wire
from tests.fakes.daemon import DEADLINE, environment

from .town import POLLED, PUSHED, SECRET

ROOT = Path(__file__).parents[3]
_CONFIG = """
[server]
listen = "127.0.0.1:0"
public_listen = "127.0.0.1:0"

[limits]
{limits}

[presets.support]
model = "openai:any"
base_url = "{url}/v1"
max_turns_per_hour = 1_000_000

[accounts.{polled}]
platform = "telegram"
token_env = "SHOP_TOKEN"
base_url = "{url}"

[accounts.{pushed}]
platform = "generic"
secret_env = "BRIDGE_SECRET"
url = "{url}/out"
max_length = 4096

[[routes]]
account = "{polled}"
kind = "direct"
preset = "support"

[[routes]]
account = "{pushed}"
kind = "direct"
preset = "support"
"""


class Daemon:
    def __init__(self, folder, program):
        self.program = program
        self.folder, self.data, self.log = folder, folder / "data", folder / "log"
        self.config = folder / "trilogue.toml"
        self.process = self.token = None
        self.ports = {}
        self.ready = asyncio.Event()

    async def start(self):
        env = environment({"SHOP_TOKEN": "1:for-these-tests", "BRIDGE_SECRET": SECRET})
        command = sys.executable, *self.program, "serve", "--config", self.config
        with self.log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *command, env=env, cwd=ROOT, stdout=asyncio.subprocess.DEVNULL, stderr=log
            )

    async def wait_until_ready(self):
        async with asyncio.timeout(DEADLINE):
            while not self.ready.is_set():
                self._check_alive()
                await asyncio.sleep(0.01)
                with contextlib.suppress(FileNotFoundError):
                    found = json.loads((self.data / "runtime.json").read_bytes())
                    if found["pid"] == self.process.pid:
                        self.ports = {
                            url: urlsplit(found[url]).port for url in ("url", "public_url")
                        }
                        self.token = found["token"]
                        self.ready.set()

    async def kill(self):
        self.ready.clear()
        self._check_alive()
        self.process.kill()
        await self.process.wait()

    def _check_alive(self):
        assert self.process.returncode is None, f"The daemon died:\n{self.log.read_text()[-2000:]}"

    def link(self, url="url"):
        return contextlib.closing(_Link(self, url))

    def head(self, line, *more):
        return "\r\n".join(
            [f"{line} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {self.token}", *more]
        )

    async def request(self, line, body=None, *headers):
        """On a connection of its own, and repeated until it is answered."""
        await self.ready.wait()
        content = b"" if body is None else json.dumps(body).encode()
        with self.link() as link:
            return await link.exchange(wire.frame(self.head(line, *headers), content))

    async def call(self, operation, /, **arguments):
        while True:
            status, body = await self.request(f"POST /api/{operation}", arguments)
            if status == 200:
                return json.loads(body)
            assert b"IM_ACCOUNT_UNAVAILABLE" in body, f"{operation}: {status} {body}"
            await asyncio.sleep(0.1)  # The account is still starting.

    async def listed(self, operation, /, **arguments):
        page = await self.call(operation, **arguments)
        items = page["items"]
        while page["next"]:
            page = await self.call(operation, **arguments, cursor=page["next"])
            items += page["items"]
        return items

    async def gauges(self):
        _, metrics = await self.request("GET /metrics")
        series = dict(re.findall(r"^trilogue_(\w+) (\S+)$", metrics.decode(), re.MULTILINE))
        process = Path(f"/proc/{self.process.pid}")
        return {
            "memory_mb": int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1])
            / 1024,
            "descriptors": len(list((process / "fd").iterdir())),
            "wal_mb": (self.data / "trilogue.sqlite-wal").stat().st_size / 2**20,
        } | {name: float(series[name]) for name in ("tasks", "live_scopes", "subscribers")}

    def cpu_seconds(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def query(self, sql):
        path, flags = str(self.data / "trilogue.sqlite"), apsw.SQLITE_OPEN_READONLY
        with contextlib.closing(apsw.Connection(path, flags=flags)) as database:
            database.set_busy_timeout(5000)
            return database.execute(sql).fetchall()

    def errors(self):
        """The lines of its log that are errors, or are not its own."""
        lines = self.log.read_text().splitlines()
        return [line for line in lines if not re.search(r'"level": ?"(info|warning)"', line)]


class _Link:
    """A connection that is opened again whenever it breaks."""

    def __init__(self, daemon, url):
        self._daemon, self._url, self._reader, self._writer = daemon, url, None, None

    async def exchange(self, request):
        while True:
            try:
                if self._writer is None:
                    await self._daemon.ready.wait()
                    address = "127.0.0.1", self._daemon.ports[self._url]
                    self._reader, self._writer = await asyncio.open_connection(*address)
                self._writer.write(request)
                line, body = await wire.read(self._reader)
                return int(line.split()[1]), body
            except (EOFError, OSError):
                self.close()
                await asyncio.sleep(0.01)

    def close(self):
        if self._writer:
            self._writer.close()
            self._writer = None


@contextlib.asynccontextmanager
async def staged(town, *, limits="", pushers=16, program=("-m", "trilogue")):
    """A daemon that has been started, but may not be ready, with `town` all around it."""
    server = await asyncio.start_server(town.serve, "127.0.0.1", 0, backlog=4096)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    with contextlib.closing(server), tempfile.TemporaryDirectory(prefix="proof-") as folder:
        daemon = Daemon(Path(folder), program)
        settings = {"limits": limits, "polled": POLLED, "pushed": PUSHED}
        daemon.config.write_text(_CONFIG.format(url=url, **settings))
        await daemon.start()
        try:
            async with meanwhile(*(town.push(daemon, town.pushes) for _ in range(pushers))):
                yield daemon
        finally:
            await daemon.kill()


@contextlib.asynccontextmanager
async def meanwhile(*coroutines):
    """Run these for as long as the block lasts."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(each) for each in coroutines]
        yield
        for task in tasks:
            task.cancel()
