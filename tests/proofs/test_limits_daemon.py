"""Each limit, just under and over, against a real daemon whose memory and time are capped.

With -s it prints how long each request took, and the longest that another had to wait.
"""

import base64
import contextlib
import json
import resource
import sys

import httpx
import pytest
import trio
import trio_websocket
from starlette.responses import JSONResponse

from tests.fakes.daemon import run_daemon
from tests.fakes.server import serve

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The caps need prlimit")

MIB = 2**20
ANN = {"account": "shop", "conversation": "sms:ann"}
CONFIG = """
server.listen = "127.0.0.1:0"
presets.quiet.agent = "agents:quiet"
presets.busy.agent = "agents:busy"
endpoints.sms = { provider = "generic", alias = "shop" }
endpoints.slack = { provider = "slack", alias = "team" }
routes = [{ account = "shop", kind = "direct", preset = "quiet" }]
accounts.shop = { platform = "generic", url = "URL", secret_env = "SHOP_SECRET" }
"""
AGENTS = """
import trio
async def quiet(turn): pass
async def busy(turn): await trio.sleep_forever()
"""


class Trial:
    def __init__(self, daemon, http):
        self.daemon, self.http = daemon, http

    async def post(self, name, path, body):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        started, waits, answered = trio.current_time(), [0.0], trio.Event()

        async def keep_asking():
            while not answered.is_set():
                asked = trio.current_time()
                await self.http.get("/healthz")
                waits.append(trio.current_time() - asked)
                await trio.sleep(0.01)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_asking)
            response = await self.http.post(path, content=content)
            taken = trio.current_time() - started
            answered.set()
        print(f"{name}: {response.status_code} in {taken:.2f} s, others waited {max(waits):.2f} s")
        return response

    async def stored(self):
        chats = [await self.daemon.call("customer_list", account=a) for a in ("shop", "team")]
        said = await self.daemon.call("history_list", **ANN, limit=1)
        replies = await self.daemon.call("outbox_list", **ANN)
        return [len(each["items"]) for each in (*chats, replies)], said["items"][0]["seq"]

    async def limit(self, name, path, body_of, under, over, status, cause):
        before = await self.stored()
        for size in over:
            refusal = await self.post(f"{name}, {size:,}", path, body_of(size))
            assert (refusal.status_code, cause in refusal.text) == (status, True), refusal.text
        assert await self.stored() == before
        accepted = await self.post(f"{name}, {under:,}", path, body_of(under))
        assert (accepted.status_code, '"ok":false' in accepted.text) == (200, False)


async def take_reply(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await JSONResponse({})(scope, receive, send)


@contextlib.asynccontextmanager
async def capped(folder):
    (folder / "agents.py").write_text(AGENTS)
    async with contextlib.AsyncExitStack() as stack:
        url = await stack.enter_async_context(serve(take_reply))
        (config := folder / "trilogue.toml").write_text(CONFIG.replace("URL", url))
        daemon = await stack.enter_async_context(run_daemon(config, {"SHOP_SECRET": "s" * 32}))
        resource.prlimit(daemon.pid, resource.RLIMIT_DATA, (2**30, 2**30))
        resource.prlimit(daemon.pid, resource.RLIMIT_CPU, (45, 45))
        headers = {"authorization": f"Bearer {daemon.token}"}
        client = httpx.AsyncClient(
            base_url=daemon.url, headers=headers, timeout=120, trust_env=False
        )
        async with client as http:
            await http.post("/inbound/sms", json=sms())
            yield Trial(daemon, http)
            assert (await http.get("/healthz")).status_code == 200
        assert "Traceback" not in daemon.log
        assert "crashed" not in daemon.log


def sms(**fields):
    return {"source": "sms", "from": "ann", "text": "Hello"} | fields


def slack(**fields):
    event = {"type": "message", "channel": "D1", "user": "U1", "ts": "1.1", "text": "Hello"}
    return {"event": event | fields}


def padded(body):
    return lambda size: json.dumps(body).encode().ljust(size)


def nested(depth):
    return b"[" * depth + b"]" * depth


def row(size, number=0, **extra):
    content = {"text": "", "format": "text"}
    line = {"externalMessageId": f"{size}.{number}", "sender": {"kind": "external"}, **extra}
    line |= {"content": content, "occurredAt": "2026-01-02T03:04:05Z"}
    content["text"] = "x" * (size - len(json.dumps(line)))
    return json.dumps(line)


def history(size):
    lines = "\n".join(row(2**15 - 1, number) for number in range(size // 2**15))
    return ANN | {"lines": lines.ljust(size)}


def files(count, size=1):
    upload = {"name": "a.bin", "data": base64.b64encode(bytes(size)).decode()}
    return ANN | {"attachments": [upload] * count}


async def test_the_limits_of_the_api(tmp_path):
    async with capped(tmp_path) as trial:
        send, load, read = "/api/manual_send", "/api/history_import", "/api/history_list"
        for path, body, size in (
            (read, ANN, 2 * MIB),
            (send, ANN | {"text": "Hi"}, 32 * MIB),
            (load, ANN | {"lines": ""}, 64 * MIB),
        ):
            await trial.limit(path, path, padded(body), size, [size + 1], 413, f"{size:,} bytes")
        await trial.limit("body", read, padded(ANN), 100, [100 * MIB], 413, "bytes")

        def commas(count):
            return ANN | {"lines": "\n".join([row(200, x="," * 2**19)] * (count // 2**19))}

        await trial.limit("commas", load, commas, 3 * 2**19, [2**21], 413, "commas")
        lists = b'{"lines":[' + b"[]," * (21 * MIB) + b"[]]}"
        assert (await trial.post("22 million lists", load, lists)).status_code == 413
        await trial.limit(
            "text",
            send,
            lambda n: ANN | {"text": "*[" * (n // 2)},
            100_000,
            [100_002, MIB],
            400,
            "'text'",
        )
        await trial.limit(
            "search", read, lambda n: ANN | {"search": "x" * n}, 256, [257, MIB], 400, "'search'"
        )
        await trial.limit(
            "page", read, lambda n: ANN | {"limit": n}, 1000, [1001, 10**30], 400, "'limit'"
        )
        await trial.limit(
            "line", load, lambda n: ANN | {"lines": row(n)}, MIB, [MIB + 1, 15 * MIB], 400, "Line 1"
        )
        await trial.limit("import", load, history, 16 * MIB, [16 * MIB + 1], 400, "'lines'")
        await trial.limit("files", send, files, 10, [11, 50_000], 413, "10 files")
        await trial.limit(
            "file", send, lambda n: files(1, n), 20 * MIB, [20 * MIB + 1], 413, "bytes"
        )
        deep = await trial.post("nesting", read, b'{"search":%b}' % nested(500_000))
        assert (deep.status_code, "nested too deeply" in deep.text) == (400, True)


async def test_the_limits_of_a_push(tmp_path):
    async with capped(tmp_path) as trial:
        flat, team = "/inbound/sms", "/inbound/slack"
        await trial.limit(
            "push", flat, padded(sms()), 4 * MIB, [4 * MIB + 1, 40 * MIB], 413, "bytes"
        )
        await trial.limit(
            "text",
            flat,
            lambda n: sms(text="[" * n),
            100_000,
            [100_001, MIB],
            400,
            "text_too_long",
        )
        await trial.limit(
            "id", flat, lambda n: sms(id="x" * n), 512, [513, MIB], 400, "message_id_too_long"
        )
        await trial.limit(
            "contact",
            flat,
            lambda n: sms(**{"from": "x" * (n - 4)}),
            256,
            [257, MIB],
            400,
            "contact_ref_too_long",
        )
        await trial.limit(
            "items",
            team,
            lambda n: slack(text="茶" * 40_000, files=[{}] * n),
            10_000,
            [10_001, 900_000],
            400,
            "too_many_items",
        )
        await trial.limit(
            "nesting",
            flat,
            lambda n: b'{"source":"a","from":"b","x":%b}' % nested(n),
            500,
            [10**6],
            400,
            "invalid_json",
        )

        for ending in "ab":
            await trial.post("long id", team, slack(channel="D" * MIB + ending))
        chats = (await trial.daemon.call("customer_list", account="team", search="DDD"))["items"]
        assert len(chats) == 2
        for chat in chats:
            await trial.daemon.call(
                "handling_set", account="team", conversation=chat["conversation"], paused=True
            )


async def test_the_limits_of_sessions_and_streams(tmp_path):
    async with capped(tmp_path) as trial:
        session = (await trial.daemon.call("agent_start", presetId="busy", prompt="Go"))[
            "sessionId"
        ]

        def message(data):
            return {"to": session, "text": "Hi", "urgency": "fyi", "data": {"x": data}}

        send = "/api/message_send"
        await trial.limit(
            "data", send, lambda n: message("x" * (n - 8)), 2**14, [2**14 + 1, MIB], 200, "16,384"
        )
        await trial.limit(
            "depth",
            send,
            lambda n: message(json.loads(nested(n - 1))),
            64,
            [65, 500],
            200,
            "64 deep",
        )

        async def accepted(path, body, attempts):
            statuses = []

            async def repeat():
                for _ in range(attempts // 4):
                    statuses.append((await trial.http.post(path, json=body)).status_code)

            async with trio.open_nursery() as nursery:
                for _ in range(4):
                    nursery.start_soon(repeat)
            assert set(statuses) == {200, 429}
            return statuses.count(200)

        assert (
            await accepted("/api/agent_prompt", {"sessionId": session, "prompt": "More"}, 1020)
            == 1000
        )

        ticket = (await trial.daemon.call("ticket"))["ticket"]
        host, port = trial.http.base_url.host, trial.http.base_url.port
        async with await trio.open_tcp_stream(host, port) as stream, trio.open_nursery() as nursery:
            path = f"/events?ticket={ticket}"
            socket = await trio_websocket.wrap_client_stream(
                nursery, stream, f"{host}:{port}", path
            )
            await socket.send_message("x" * 4096)
            await socket.ping()
            await socket.send_message("x" * 4097)
            with trio.fail_after(60), contextlib.suppress(trio_websocket.ConnectionClosed):
                while True:
                    await socket.get_message()
            assert socket.closed.code == 1009
            nursery.cancel_scope.cancel()
        assert await accepted("/api/ticket", {}, 2020) == 2000
