"""The limits on what a Matrix homeserver gives, against a capped daemon."""

import itertools
import json

import pytest
from starlette.responses import JSONResponse, Response

from tests.fakes import matrix
from tests.harnesses.support import until
from tests.proofs.capped import MATRIX, MIB, capped, needs_caps

pytestmark = [needs_caps, pytest.mark.real]


async def test_a_matrix_sync(tmp_path):
    server = matrix.FakeMatrix()

    def sync(room, size, *texts, **timeline):
        rooms = {"join": {room: {"timeline": {"events": [*map(matrix.text, texts)], **timeline}}}}
        body = json.dumps({"next_batch": "0", "rooms": rooms}, ensure_ascii=False)
        return Response(body.encode().ljust(size))

    async def gap():
        return JSONResponse({"chunk": [matrix.text("Missed")]})

    async with capped(tmp_path, MATRIX, matrix=server) as trial:
        server.holds_polls, server.history["!over"] = False, gap
        server.post(room="!first")  # This ends the poll that it holds.
        async with trial.step("syncs"):
            # One such character makes the whole of a decoded answer four times as large.
            server.overrides["sync"] += [
                sync("!under", 32 * MIB, "\N{GRINNING FACE}", "Last"),
                sync("!over", 32 * MIB + 1, "Missed", "Latest"),
                sync("!over", 0, "Latest", limited=True, prev_batch="gap"),
            ]
            await until(lambda: trial.items("customer_list", account="rooms", search="Latest"))
        for room, texts in (
            ("!under", {"\N{GRINNING FACE}", "Last"}),
            ("!over", {"Missed", "Latest"}),
        ):
            stored = await trial.items("history_list", account="rooms", conversation=room)
            assert sorted(each["text"] for each in stored) == sorted(texts)
        filters = [json.loads(query["filter"]) for name, query in server.calls if name == "sync"]
        assert [each["room"]["timeline"]["limit"] for each in filters].count(1) == 1


async def test_what_a_matrix_room_missed(tmp_path):
    server, text = matrix.FakeMatrix(), "x" * 10_000

    def missing(pages):
        """Each page is of exactly 1 MiB, and the last to be fetched is empty."""

        async def page():
            if (left := next(countdown)) == 0:
                return JSONResponse({"chunk": []})
            body = {"chunk": [matrix.text(text) for _ in range(100)], "end": f"{left}", "pad": ""}
            return JSONResponse(body | {"pad": " " * (MIB - len(json.dumps(body)))})

        countdown = itertools.count(pages, -1)
        return page

    async def rooms():
        chats = await trial.items("customer_list", account="rooms", search="Latest")
        return {chat["conversation"]: (chat["unread"], chat["flags"]) for chat in chats}

    async def is_over():
        found = await rooms()
        return len(found) == 2 and found["!over"][1]

    async with capped(tmp_path, MATRIX, matrix=server) as trial:
        server.post(matrix.text("Hi"))
        await until(lambda: trial.items("customer_list", account="rooms"))
        async with trial.step("missed messages"):
            for room, pages in (("!under", 32), ("!over", 10**6)):
                server.history[room] = missing(pages)
                server.post(matrix.text("Latest"), room=room, limited=True, prev_batch="gap")
            await until(is_over)
        assert await rooms() == {"!under": (3201, []), "!over": (3301, ["history-gap"])}
