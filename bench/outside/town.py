"""A Telegram whose customers each wait for the right reply, and a model that answers at once."""

import asyncio
import contextlib
import itertools
import json
import re
import sys
import time
from typing import Any

from trilogue.stress.workload import answer, check, message

from . import wire

_QUESTION = re.compile(r"Message \d+ of \d+ x*")
_BOT = {"id": 1, "is_bot": True, "first_name": "Shop", "username": "shop_bot"}
_FIRST_CHAT = 1000
_PAGE = 100


class Town:
    def __init__(self, conversations: int, messages: int) -> None:
        self._messages = messages
        self._ids = itertools.count(1)
        self._updates: list[dict[str, Any]] = []
        self._arrived = asyncio.Event()
        self._replies: dict[int, asyncio.Queue[str]] = {
            _FIRST_CHAT + number: asyncio.Queue() for number in range(conversations)
        }

    async def talk(self) -> None:
        await asyncio.gather(*map(self._customer, self._replies))
        check("The number of extra replies", sum(q.qsize() for q in self._replies.values()), 0)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(EOFError, ConnectionError, asyncio.CancelledError):
            while True:
                line, body = await wire.read(reader)
                method, arguments = line.split()[1].rpartition(b"/")[2], json.loads(body)
                if method == b"completions":
                    result = _completion(arguments)
                else:
                    result = {"ok": True, "result": await self._telegram(method, arguments)}
                writer.write(wire.frame("HTTP/1.1 200 OK", json.dumps(result).encode()))
        writer.close()

    async def _customer(self, chat: int) -> None:
        for number in range(self._messages):
            text, id_ = message(str(chat), number), next(self._ids)
            person = {"id": chat, "first_name": f"Customer {chat}"}
            said = {"message_id": id_, "date": int(time.time()), "text": text, "from": person}
            said["chat"] = person | {"type": "private"}
            self._updates.append({"update_id": id_, "message": said})
            self._arrived.set()
            check(f"Reply {number} to {chat}", await self._replies[chat].get(), answer(text))

    async def _telegram(self, method: bytes, arguments: dict[str, Any]) -> object:
        if method == b"sendMessage":
            self._replies[int(arguments["chat_id"])].put_nowait(arguments["text"])
            return {"message_id": next(self._ids)}
        if method == b"getUpdates":
            offset = arguments.get("offset", 0)
            self._updates = [each for each in self._updates if each["update_id"] >= offset]
            if arguments["timeout"] and not self._updates:
                self._arrived.clear()
                await self._arrived.wait()
            return self._updates[:_PAGE]
        return _BOT if method == b"getMe" else True


def _completion(request: dict[str, Any]) -> dict[str, Any]:
    [question] = _QUESTION.findall(request["messages"][-1]["content"])
    arguments = json.dumps({"text": answer(question), "done": True})
    function = {"name": "im_send_message", "arguments": arguments}
    call = {"id": f"call_{len(request['messages'])}", "type": "function", "function": function}
    return {
        "choices": [{"message": {"role": "assistant", "content": None, "tool_calls": [call]}}],
        "usage": {"prompt_tokens": 500, "completion_tokens": 40},
    }


async def main(conversations: int, messages: int) -> None:
    town = Town(conversations, messages)
    server = await asyncio.start_server(town.serve, "127.0.0.1", 0, backlog=4096)
    await wire.report(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", town.talk)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
