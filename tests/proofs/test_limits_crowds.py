"""The limits on how many may wait or be under way, against a capped daemon."""

import contextlib
import functools
import json

import apsw
import pytest
import trio
import trio_websocket

from tests.fakes import dws, matrix
from tests.fakes.generic import SECRET
from tests.harnesses.support import until
from tests.proofs.capped import ANN, MATRIX, MIB, capped, needs_caps, padded, sms, status_of

pytestmark = needs_caps

UPGRADE = "connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n"
UPGRADE += f"sec-websocket-key: {'A' * 22}==\r\n"


async def test_setups_logins_and_questions(tmp_path):
    async with dws.installed(tmp_path) as program, capped(tmp_path) as trial:
        account = {"name": "new", "platform": "generic", "secrets": {"secret": SECRET}}
        account["options"] = {"url": trial.urls["shop"]}
        login = {"platform": "dingtalk", "options": {"command": program.command}}
        question = {"text": "Well?", "to": "shop:sms:ann"}
        for operation, arguments, most, status, undo, key in (
            ("account_preview", account, 100, 409, "account_cancel", "setup_id"),
            ("login_start", login, 4, 429, "login_cancel", "login_id"),
            ("ask_person", question, 20, 429, "ask_cancel", "id"),
        ):
            async with trial.step(operation):
                begun = [await trial.call(operation, **arguments) for _ in range(most)]
                refusal = await trial.http.post(f"/api/{operation}", json=arguments)
            assert (refusal.status_code, f'"{most} ' in refusal.text) == (status, True)
            await trial.call(undo, **{key: begun[0][key]})
            await trial.call(operation, **arguments)
        assert len(await trial.items("outbox_list", **ANN)) == 21


async def test_saved_presets(tmp_path):
    async with capped(tmp_path) as trial:
        file = trial.daemon.data_dir / "presets.json"
        entries = [{"id": f"p{n}", "label": "茶" * 40, "model": "openai:m"} for n in range(5000)]
        text = json.dumps({"presets": entries}, ensure_ascii=False).encode()
        for size, listed, problems in ((MIB + 1, 0, 1), (2**31, 0, 1), (MIB, 5000, 0)):
            with file.open("wb") as opened:
                opened.write(text.ljust(min(size, 2 * MIB)))
                opened.truncate(size)
            found = (await trial.post(f"presets, {size:,}", "/api/preset_list_saved", {})).json()
            assert (len(found["items"]), len(found["problems"])) == (listed, problems)
        for number in range(100):
            before = file.read_bytes()
            preset = {"id": f"q{number}", "label": "More", "skills": ["x" * 256] * 256}
            if (saved := await trial.http.post("/api/preset_save", json=preset)).is_error:
                break
        assert (saved.status_code, file.read_bytes()) == (413, before)
        assert MIB - 70_000 < len(before) <= MIB


@pytest.mark.real
async def test_event_streams(tmp_path):
    async with capped(tmp_path) as trial:

        async def has_room():
            async with await trial.begin("/events", headers=UPGRADE) as stream:
                return {101: True, 429: False}[await status_of(stream)]

        async with trio.open_nursery() as nursery:
            subscribe = functools.partial(trial.subscribe, nursery, "types=message")
            sockets = await trial.fill("event streams", 2000, subscribe, 50)
            assert not await has_room()
            async with trial.step("an event for each"):
                await trial.ask("/inbound/sms", sms(text="To all"))
                for socket in sockets:
                    while "To all" not in await socket.get_message():
                        pass
            nursery.cancel_scope.cancel()
        trial.hang_up()
        await until(has_room)


@pytest.mark.real
async def test_session_streams(tmp_path):
    async with capped(tmp_path) as trial:
        session = (await trial.call("agent_start", presetId="quiet"))["sessionId"]
        path = f"/sessions/{session}/stream"

        async def follow():
            stream = await trial.begin(path)
            assert await status_of(stream) == 200
            return stream

        async def has_room():
            return (await trial.http.head(path)).is_success

        streams = await trial.fill("session streams", 2000, follow, 50)
        assert (await trial.http.get(path)).status_code == 429
        async with trial.step("an entry for each"):
            await trial.call("agent_prompt", sessionId=session, prompt="To all")
            for stream in streams:
                heard = b""
                while b"To all" not in heard:
                    heard += await stream.receive_some()
            await streams[0].aclose()
            await until(has_room)


@pytest.mark.real
async def test_a_subscriber_that_falls_behind(tmp_path):
    server = matrix.FakeMatrix()
    async with capped(tmp_path, MATRIX, matrix=server) as trial, trio.open_nursery() as nursery:

        async def stored(*texts):
            server.post(*map(matrix.text, texts))
            await until(
                lambda: trial.items("customer_list", account="rooms", search=texts[-1][:20])
            )

        async def listen(query=""):
            query = f"account=rooms&types=message{query}"
            return await trial.subscribe(
                nursery, query, message_queue_size=0, max_message_size=64 * MIB
            )

        async def read(socket, count):
            return [json.loads(await socket.get_message()) for _ in range(count)]

        for count in (10_000, 10_001):
            async with trial.step(f"events behind, {count:,}"):
                socket, texts = await listen(), [f"{count}.{n}" for n in range(count)]
                await stored("x" * 16 * MIB)  # More than a connection holds, so the rest queue.
                await stored(*texts)
                _, large = await read(socket, 2)
                if count > 10_000:
                    with pytest.raises(trio_websocket.ConnectionClosed):
                        await socket.get_message()
                    assert socket.closed.code == 4000
                    socket = await listen(f"&after={large['position']}")
                    assert (await read(socket, 1))[0]["type"] == "resumed"
                assert [each["message"]["text"] for each in await read(socket, count)] == texts
                await socket.aclose()


@contextlib.contextmanager
def locked_store(trial):
    file = trial.daemon.data_dir / "trilogue.sqlite"
    with contextlib.closing(apsw.Connection(str(file))) as store:
        store.set_busy_timeout(60_000)
        store.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.real
async def test_pushes_that_wait_for_the_store(tmp_path):
    async with capped(tmp_path) as trial:
        pushes = (sms(**{"from": n % 50}) for n in range(5001))
        statuses = await trial.crowd("pushes", "/inbound/sms", pushes, locked_store(trial))
        assert statuses == [429] + [200] * 5000
        chats = await trial.items("customer_list", account="shop")
        assert sum(chat["unread"] for chat in chats) == 1 + 5000


@pytest.mark.real
async def test_the_room_that_bodies_share(tmp_path):
    async with capped(tmp_path) as trial:
        pushes = [padded(sms())(4 * MIB)] * 300
        statuses = await trial.crowd("large pushes", "/inbound/sms", pushes, locked_store(trial))
        assert (statuses[0], set(statuses)) == (429, {200, 429})
        assert len(await trial.items("history_list", **ANN)) == 1 + statuses.count(200)


@pytest.mark.real
async def test_senders_who_stall_with_all_the_room(tmp_path):
    async with capped(tmp_path) as trial, trio.open_nursery() as nursery:
        statuses, lacking = {}, 1024
        most = padded(sms())(4 * MIB - lacking)

        async def hear(stream):
            statuses[stream] = await status_of(stream)

        async def displaces_one(size):
            body = padded(ANN | {"lines": ""})(size)
            assert (await trial.http.post("/api/history_import", content=body)).status_code == 200
            await trial.items("history_list", **ANN)  # Its room is freed just after its answer.
            return statuses

        stalled = [await trial.begin("/inbound/sms", most, 4 * MIB) for _ in range(32)]
        for stream in stalled:
            nursery.start_soon(hear, stream)
        await until(lambda: displaces_one(32 * lacking + 1))
        await displaces_one(32 * lacking + len(most))  # Exactly what is free now.
        for stream in {*stalled} - {*statuses}:
            await stream.send_all(b" " * lacking)
        await until(lambda: len(statuses) == 32)
        assert [*statuses.values()] == [429] + [200] * 31
