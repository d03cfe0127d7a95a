"""A real daemon whose memory and processor time are capped, for trying limits on.

With -s each step prints what it cost the daemon, and the longest that another request waited.
Both are in the daemon's own processor time, which a busy machine does not stretch.
"""

import contextlib
import json
import os
import resource
import sys
from pathlib import Path

import httpx
import pytest
import trio
import trio_websocket
from starlette.responses import JSONResponse

from tests.fakes import agentpush
from tests.fakes.daemon import run_daemon
from tests.fakes.generic import SECRET
from tests.fakes.matrix import FakeMatrix
from tests.fakes.server import serve
from tests.harnesses.support import until

needs_caps = pytest.mark.skipif(sys.platform != "linux", reason="The caps need prlimit")

MIB = 2**20
LONGEST_WAIT = 5.0
ANN = {"account": "shop", "conversation": "sms:ann"}
MATRIX = """
accounts.rooms = { platform = "matrix", base_url = "<matrix>", token_env = "ROOMS", observe = true }
"""
_CONFIG = """
server.listen = "127.0.0.1:0"
presets.quiet.agent = "agents:quiet"
presets.busy.agent = "agents:busy"
presets.noting.agent = "agents:noting"
presets.chatty.agent = "agents:chatty"
endpoints.sms = { provider = "generic", alias = "shop" }
endpoints.slack = { provider = "slack", alias = "team" }
accounts.shop = { platform = "generic", url = "<shop>", secret_env = "SHOP" }
"""
_ROUTE = """
[[routes]]
account = "shop"
kind = "direct"
preset = "quiet"
"""
_AGENTS = """
import pathlib, trio
HERE = pathlib.Path(__file__).parent
async def quiet(turn): pass
async def busy(turn): await trio.sleep_forever()
async def noting(turn):
    with (HERE / "turns").open("a") as turns:
        is_first = turns.tell() == 0
        turns.write("x")
    while not (is_first and (HERE / "finish").exists()):
        await trio.sleep(0.1 if is_first else 3600)
async def chatty(turn):
    taken = 0
    while (sent := await turn.call("message_parent", message="News", urgency="fyi")).ok:
        taken += 1
    return f"{taken}, then {sent.error}"
"""


class Trial:
    def __init__(self, daemon, http, urls):
        self.daemon, self.http, self.call, self.urls = daemon, http, daemon.call, urls
        self._process, self._streams = Path(f"/proc/{daemon.pid}"), []

    def hang_up(self):
        for stream in self._streams:
            stream.socket.close()

    def spent(self):
        fields = (self._process / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _peak(self):
        return int((self._process / "status").read_text().partition("VmHWM:")[2].split()[0]) >> 10

    @contextlib.asynccontextmanager
    async def step(self, name):
        """The daemon must go on answering others throughout the block."""
        started, waits, over = self.spent(), [0.0], trio.Event()

        async def keep_asking():
            while not over.is_set():
                asked = self.spent()
                assert (await self.http.get("/nothing")).status_code == 404
                waits.append(self.spent() - asked)
                with trio.move_on_after(0.05):
                    await over.wait()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_asking)
            yield
            over.set()
        cost = f"{self.spent() - started:.2f} s, {self._peak()} MiB so far"
        print(f"{name}: {cost}, others waited {max(waits):.2f} s")
        assert max(waits) < LONGEST_WAIT, name

    async def fill(self, name, count, add, at_once=1):
        """Call `add` that often. The last third may not cost much more than the first."""
        costs, results = [], []

        async def keep_adding(turns):
            for _ in turns:
                results.append(await add())

        async with self.step(f"{name}, {count:,}"):
            for third in range(3):
                before, turns = self.spent(), iter(range(third, count, 3))
                async with trio.open_nursery() as nursery:
                    for _ in range(at_once):
                        nursery.start_soon(keep_adding, turns)
                costs.append(self.spent() - before)
        assert costs[2] < 3 * costs[0] + 1, f"{name} cost more and more: {costs}"
        return results

    async def crowd(self, name, path, bodies, held_up):
        """Make all these requests within the block `held_up`, and stay until one is answered.

        Returns the statuses, in the order in which they came.
        """
        statuses = []

        async def hear(stream):
            async with stream:
                statuses.append(await status_of(stream))

        async with self.step(name), trio.open_nursery() as nursery:
            with held_up:
                for body in bodies:
                    nursery.start_soon(hear, await self.begin(path, body))
                await until(lambda: statuses)
        return statuses

    async def post(self, name, path, body):
        async with self.step(name):
            return await self.http.post(path, content=_encoded(body))

    async def limit(self, name, path, body_of, under, over, status, cause):
        """Each size in `over` is refused and stores nothing, and then `under` is taken."""
        before = await self._stored()
        for size in over:
            refusal = await self.post(f"{name}, {size:,}", path, body_of(size))
            assert (refusal.status_code, cause in refusal.text) == (status, True), refusal.text
        assert await self._stored() == before
        accepted = await self.post(f"{name}, {under:,}", path, body_of(under))
        assert (accepted.status_code, '"ok":false' in accepted.text) == (200, False)

    async def _stored(self):
        chats = [await self.items("customer_list", account=name) for name in ("shop", "team")]
        said = await self.call("history_list", **ANN, limit=1)
        replies = await self.items("outbox_list", **ANN)
        return [len(each) for each in (*chats, replies)], said["items"][0]["seq"]

    async def begin(self, path, body=b"", length=None, headers=""):
        """Send a request, on a connection that is cheap enough to hold thousands of."""
        body = _encoded(body)
        stream, line = await self._connect(), f"{'POST' if body else 'GET'} {path}"
        head = f"{line} HTTP/1.1\r\nhost: here\r\nauthorization: Bearer {self.daemon.token}\r\n"
        head += f"{headers}content-length: {length or len(body)}\r\n\r\n"
        await stream.send_all(head.encode() + body)
        return stream

    async def ask(self, path, body):
        """Make a request that must succeed, at less cost than with httpx."""
        async with await self.begin(path, body) as stream:
            assert await status_of(stream) == 200

    async def subscribe(self, nursery, query="", **options):
        headers = [(b"authorization", f"Bearer {self.daemon.token}".encode())]
        return await trio_websocket.wrap_client_stream(
            nursery,
            await self._connect(),
            "here",
            f"/events?{query}",
            extra_headers=headers,
            **options,
        )

    async def _connect(self):
        stream = await trio.open_tcp_stream(self.http.base_url.host, self.http.base_url.port)
        self._streams.append(stream)
        return stream

    async def items(self, operation, /, **arguments):
        page = await self.call(operation, **arguments)
        if page.get("next") is None:
            return page["items"]
        return page["items"] + await self.items(operation, **arguments | {"cursor": page["next"]})


def _encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


async def status_of(stream):
    return int((await stream.receive_some()).split()[1])


def padded(body):
    return lambda size: json.dumps(body).encode().ljust(size)


def sms(**fields):
    return {"source": "sms", "from": "ann", "text": "Hello"} | fields


async def _take_reply(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await JSONResponse({})(scope, receive, send)


@contextlib.asynccontextmanager
async def capped(folder, config="", **servers):
    """In `config`, which is added to the usual one, <name> stands for that server's URL."""
    (folder / "agents.py").write_text(_AGENTS)
    text, urls = _CONFIG + config + _ROUTE, {}
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    async with contextlib.AsyncExitStack() as stack:
        for name, app in (servers | {"shop": _take_reply}).items():
            urls[name] = await stack.enter_async_context(serve(app))
            text = text.replace(f"<{name}>", urls[name])
        (file := folder / "trilogue.toml").write_text(text)
        secrets = {"SHOP": SECRET, "ROOMS": FakeMatrix().token, "PUSH": agentpush.TOKEN}
        daemon = await stack.enter_async_context(run_daemon(file, secrets))
        resource.prlimit(daemon.pid, resource.RLIMIT_DATA, (2**30, 2**30))
        resource.prlimit(daemon.pid, resource.RLIMIT_CPU, (60, 60))
        headers = {"authorization": f"Bearer {daemon.token}"}
        limits = httpx.Limits(keepalive_expiry=1)  # Long before the daemon hangs up.
        client = httpx.AsyncClient(
            base_url=daemon.url, headers=headers, limits=limits, timeout=120, trust_env=False
        )
        async with client as http:
            await http.post("/inbound/sms", json=sms())
            stack.callback((trial := Trial(daemon, http, urls)).hang_up)
            yield trial
            assert (await http.get("/healthz")).status_code == 200
        for sign in ("Traceback", "crashed", "MemoryError"):
            assert sign not in daemon.log
