"""The least that a Telegram bot with a model can be. It keeps its chats in memory only."""

import contextlib
import json
from collections import defaultdict
from typing import Any

import httpx
import trio

from trilogue.stress.workload import INSTRUCTIONS

_TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
_TOOLS = [{"type": "function", "function": {"name": "im_send_message", "parameters": _TEXT}}]


class BareBot:
    """Each request has a client to itself: one large httpx pool would be many times slower."""

    def __init__(self, telegram: str, model: str) -> None:
        self._telegram, self._model = telegram, model
        self._tls = httpx.create_ssl_context()
        self._clients = contextlib.AsyncExitStack()
        self._idle: defaultdict[str, list[httpx.AsyncClient]] = defaultdict(list)
        self._chats = defaultdict(lambda: [{"role": "system", "content": INSTRUCTIONS}])

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                poll = {"offset": 0, "timeout": 30}
                while True:
                    for update in (await self._post(self._telegram, "getUpdates", poll))["result"]:
                        poll["offset"] = update["update_id"] + 1
                        nursery.start_soon(self._answer, update["message"])
        finally:
            with trio.CancelScope(shield=True):
                await self._clients.aclose()

    async def _answer(self, message: dict[str, Any]) -> None:
        history = self._chats[chat := message["chat"]["id"]]
        history.append({"role": "user", "content": message["text"]})
        request = {"model": "any", "messages": history, "tools": _TOOLS}
        said = (await self._post(self._model, "chat/completions", request))["choices"][0]["message"]
        [call] = said["tool_calls"]
        history += [said, {"role": "tool", "tool_call_id": call["id"], "content": "sent"}]
        text = json.loads(call["function"]["arguments"])["text"]
        await self._post(self._telegram, "sendMessage", {"chat_id": chat, "text": text})

    async def _post(self, base: str, path: str, body: object) -> Any:
        idle = self._idle[base]
        client = idle.pop() if idle else self._new_client()
        response = await client.post(f"{base}/{path}", json=body)
        idle.append(client)
        return response.raise_for_status().json()

    def _new_client(self) -> httpx.AsyncClient:
        client = httpx.AsyncClient(verify=self._tls, trust_env=False, timeout=None)
        self._clients.push_async_callback(client.aclose)
        return client
