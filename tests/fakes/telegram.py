"""A Bot API for one bot, as an ASGI app. It enforces the limits that Telegram documents.

api = FakeTelegram()
async with serve(api) as url:
    ...  # base_url = url, token = api.token
    api.say(ANN, "Hello")
"""

import itertools
import json
import math
import re
import time
from collections import defaultdict
from urllib.parse import parse_qsl

import trio
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

BOT = {"id": 7000000001, "is_bot": True, "first_name": "Shop", "username": "shop_bot"}
ANN = {"id": 101, "is_bot": False, "first_name": "Ann"}
GROUP = {"id": -1001234567890, "type": "supergroup", "title": "Neighbours"}

_JSON_IN_FORMS = ("allowed_updates", "reply_parameters")


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.headers = {}
        if parameters:
            self.body["parameters"] = parameters
        if "retry_after" in parameters:
            self.headers["retry-after"] = str(parameters["retry_after"])


class FakeTelegram:
    def __init__(self):
        self.token = f"{BOT['id']}:fake-token-for-tests"
        self.webhook = None
        self.blocked = set()
        self.holds_polls = True
        self.calls = []  # Each authorized call, as (method, arguments).
        self.sent = []  # Each message that the bot sent.
        self.unconfirmed = []
        self.update_ids = itertools.count(1)
        self.overrides = defaultdict(list)  # Responses to give a method's next calls.
        self._chats = {}
        self._message_ids = defaultdict(lambda: itertools.count(1))
        self._sent_at = defaultdict(list)
        self._poller = None
        self._changed = trio.Event()
        route = Route("/bot{token}/{method}", self._handle, methods=["GET", "POST"])
        self._app = Starlette(routes=[route])

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def say(self, user, text, *, chat=None, **fields):
        """Write as `user`, by default in private. As on Telegram, an @name gets an entity."""
        chat = chat or {"id": user["id"], "type": "private", "first_name": user["first_name"]}
        self._chats[chat["id"]] = chat
        message = self._message(chat, user, text) | fields
        self.push(message=message)
        return message

    def push(self, **payload):
        self.unconfirmed.append({"update_id": next(self.update_ids), **payload})
        self._wake_pollers()

    def texts(self, chat_id):
        return [message["text"] for message in self.sent if message["chat"]["id"] == chat_id]

    def _message(self, chat, user, text):
        message_id = next(self._message_ids[chat["id"]])
        message = {"message_id": message_id, "from": user, "chat": chat, "date": int(time.time())}
        entities = [
            {"type": "mention", "offset": _units(text[: name.start()]), "length": len(name[0])}
            for name in re.finditer(r"(?<!\w)@\w{5,32}", text, re.ASCII)
        ]
        return message | {"text": text} | ({"entities": entities} if entities else {})

    def _wake_pollers(self):
        self._changed.set()
        self._changed = trio.Event()

    async def _handle(self, request):
        method = request.path_params["method"]
        methods = {"getMe": self._me, "getUpdates": self._updates, "sendMessage": self._send}
        try:
            if request.path_params["token"] != self.token:
                raise Refusal(401, "Unauthorized")
            arguments = await _arguments(request)
            self.calls.append((method, arguments))
            if self.overrides[method]:
                return self.overrides[method].pop(0)
            if method not in methods:
                raise Refusal(404, "Not Found")
            return JSONResponse({"ok": True, "result": await methods[method](**arguments)})
        except Refusal as refusal:
            return JSONResponse(refusal.body, refusal.status, refusal.headers)

    async def _me(self):
        return BOT

    async def _updates(self, offset=0, limit=100, timeout=0, allowed_updates=None):
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self.unconfirmed = [u for u in self.unconfirmed if u["update_id"] >= int(offset)]
        self._poller = poller = object()
        self._wake_pollers()
        with trio.move_on_after(min(int(timeout), 50) if self.holds_polls else 0):
            while not self.unconfirmed and self._poller is poller:
                await self._changed.wait()
        if self._poller is not poller:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return self.unconfirmed[: max(1, min(int(limit), 100))]

    async def _send(self, chat_id, text="", message_thread_id=None, reply_parameters=None):
        chat = next((c for c in self._chats.values() if str(c["id"]) == str(chat_id)), None)
        if chat is None:
            raise Refusal(400, "Bad Request: chat not found")
        if chat["id"] in self.blocked:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        if not text.strip():
            raise Refusal(400, "Bad Request: message text is empty")
        if len(text) > 4096:
            raise Refusal(400, "Bad Request: message is too long")
        self._limit_rate(chat)
        message = self._message(chat, BOT, text)
        if message_thread_id:
            message |= {"message_thread_id": int(message_thread_id), "is_topic_message": True}
        self.sent.append(message)
        return message

    def _limit_rate(self, chat):
        """One message a second, with short bursts allowed, and 20 a minute in a group."""
        now, earlier = trio.current_time(), self._sent_at[chat["id"]]
        for count, period in [(5, 5)] if chat["type"] == "private" else [(5, 5), (20, 60)]:
            if len(earlier) >= count and (wait := earlier[-count] + period - now) > 0:
                raise Refusal(429, "Too Many Requests", retry_after=math.ceil(wait))
        earlier.append(now)


async def _arguments(request):
    body = await request.body()
    if request.headers.get("content-type", "").startswith("application/json"):
        return {**request.query_params, **json.loads(body)}
    form = {**request.query_params, **dict(parse_qsl(body.decode()))}
    return {key: json.loads(v) if key in _JSON_IN_FORMS else v for key, v in form.items()}


def _units(text):
    return len(text.encode("utf-16-le")) // 2
