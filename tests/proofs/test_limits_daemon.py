"""The limits of requests and pushes, just under and over, against a capped daemon."""

import base64
import contextlib
import json

import trio
import trio_websocket

from tests.proofs.capped import ANN, MIB, capped, needs_caps, padded, sms

pytestmark = needs_caps


def slack(**fields):
    event = {"type": "message", "channel": "D1", "user": "U1", "ts": "1.1", "text": "Hello"}
    return {"event": event | fields}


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


async def test_the_limits_of_settings(tmp_path):
    async with capped(tmp_path) as trial:
        code = {"code": trial.daemon.link.partition("=")[2]}
        await trial.limit("sign-in", "/api/sign_in", padded(code), 1024, [1025], 413, "bytes")

        def route(**fields):
            return {"account": "team", "kind": "direct", "preset": "quiet"} | fields

        def allowing(count):
            return route(allow_from=[*range(count)])

        def pause(seconds):
            return ANN | {"paused": True, "duration": seconds}

        def folder(size):
            path = tmp_path / "files"
            path.mkdir(exist_ok=True)
            return {"name": "files", "folder": str(path).rjust(size, "/")}

        for operation, body_of, most, cause in (
            ("route_create", lambda n: route(target="x" * n), 256, "256 characters"),
            ("route_create", lambda n: route(target="a", peer_ids=["x" * n]), 256, "peer_ids"),
            ("route_create", allowing, 10_000, "10,000 ids"),
            ("handling_set", pause, 100 * 365 * 86400, "100 years"),
            ("traffic_get", lambda n: {"window": n}, 90 * 86400, "90 days"),
            ("workspace_save", folder, 4096, "'folder'"),
        ):
            path = f"/api/{operation}"
            await trial.limit(cause, path, body_of, most, [most + 1, 20 * most], 400, cause)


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
        chats = (await trial.call("customer_list", account="team", search="DDD"))["items"]
        assert len(chats) == 2
        for chat in chats:
            await trial.call(
                "handling_set", account="team", conversation=chat["conversation"], paused=True
            )


async def test_the_limits_of_sessions_and_streams(tmp_path):
    async with capped(tmp_path) as trial:
        session = (await trial.call("agent_start", presetId="busy", prompt="Go"))["sessionId"]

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

        async with trio.open_nursery() as nursery:
            socket = await trial.subscribe(nursery)
            await socket.send_message("x" * 4096)
            await socket.ping()
            await socket.send_message("x" * 4097)
            with trio.fail_after(60), contextlib.suppress(trio_websocket.ConnectionClosed):
                while True:
                    await socket.get_message()
            assert socket.closed.code == 1009
            nursery.cancel_scope.cancel()
        assert await accepted("/api/ticket", {}, 2020) == 2000
