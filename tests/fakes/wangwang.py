"""A Wangwang gateway for one merchant, as an ASGI app. It checks each signature and limit.

It is mounted under `PREFIX`, which the signature leaves out.
"""

import base64
import hashlib
import hmac
import itertools
import json
import re
import time

import trio
from starlette.requests import Request
from starlette.responses import JSONResponse

PREFIX = "/gateway"
MERCHANT, SERVICE_ACCOUNT, KEY_ID = "shop 7~*", "shop7:main", "key-1"
BUYER, STAFF, ECHO = 1, 2, 3
LONGEST = 2000

_UNESCAPED = re.compile(rb"[^A-Za-z0-9*._ -]")


class FakeWangwang:
    def __init__(self):
        self.secret = "fake-access-key-secret"
        self.lapsed = None  # The code with which every call is turned away.
        self.events = []
        self.sent = []  # The body of each accepted send, with its `requestId` and `messageId`.
        self.calls = []  # Each signed call, as (name, query or body).
        self.overrides = {"events": [], "messages": [], "messages/status": []}
        self._ids = itertools.count(1)
        self._chats = {}
        self._changed = trio.Event()

    @staticmethod
    def options(url):
        """An account's options, but for its secret."""
        ids = {"merchant_id": MERCHANT, "main_service_account_id": SERVICE_ACCOUNT}
        return {"base_url": url + PREFIX, "access_key_id": KEY_ID, **ids}

    def compose(self, text, chat="c1", buyer="b1", **fields):
        number = next(self._ids)
        self._chats[buyer] = chat
        ids = {"eventId": f"e{number}", "messageId": f"m{number}", "merchantId": MERCHANT}
        parties = {"conversationId": chat, "customerId": buyer, "senderType": BUYER}
        content = {"msgType": 1, "textContent": text, "msgTime": int(time.time() * 1000)}
        return ids | parties | content | fields

    def push(self, event):
        self.events.append(event)
        self._changed.set()
        self._changed = trio.Event()
        return event

    def say(self, text, chat="c1", buyer="b1", **fields):
        return self.push(self.compose(text, chat, buyer, **fields))

    def texts(self, buyer="b1"):
        return [sent["content"] for sent in self.sent if sent["customerId"] == buyer]

    async def __call__(self, scope, receive, send):
        response = await self._answer(Request(scope, receive))
        await response(scope, receive, send)

    async def _answer(self, request):
        body = await request.body()
        path = request.url.path.removeprefix(PREFIX)
        name = path.removeprefix("/openapi/wangwang/")
        handlers = {
            ("GET", "events"): self._events,
            ("POST", "messages"): self._send,
            ("GET", "messages/status"): self._status,
        }
        if not request.url.path.startswith(PREFIX) or (request.method, name) not in handlers:
            return JSONResponse({}, 404)
        if not self._is_signed(request, path):
            return JSONResponse({}, 401)
        arguments = json.loads(body) if body else dict(request.query_params)
        self.calls.append((name, arguments))
        if self.overrides[name]:
            return self.overrides[name].pop(0)
        if self.lapsed or arguments.get("merchantId") != MERCHANT:
            return _refusal(self.lapsed or "MERCHANT_UNKNOWN")
        return await handlers[request.method, name](arguments, request.headers)

    def _is_signed(self, request, path):
        pairs = sorted(request.query_params.items())
        query = "&".join(f"{key}={_form_encoded(value)}" for key, value in pairs)
        timestamp = request.headers.get("x-api-timestamp", "0")
        signed = "\n".join([request.method, path, query, timestamp]).encode()
        digest = hmac.new(self.secret.encode(), signed, hashlib.sha256).digest()
        return (
            request.headers.get("x-api-access-key") == KEY_ID
            and request.headers.get("x-api-signature") == base64.b64encode(digest).decode()
            and request.scope["query_string"] == query.encode()
            and abs(int(timestamp) / 1000 - time.time()) < 300
        )

    async def _events(self, query, headers):
        since, limit, wait = (int(query[key]) for key in ("sinceId", "limit", "waitSeconds"))
        if not (since >= 0 and 1 <= limit <= 100 and 0 <= wait <= 30):
            return _refusal("PARAMETER_INVALID")
        with trio.move_on_after(wait):
            while len(self.events) <= since:
                await self._changed.wait()
        events = self.events[since : since + limit]
        end = since + len(events)
        return ok(events=events, nextSinceId=end, hasMore=end < len(self.events))

    async def _send(self, body, headers):
        buyer, text = body["customerId"], body["content"]
        if buyer not in self._chats:
            return _refusal("CUSTOMER_UNKNOWN")
        if body["userId"] != SERVICE_ACCOUNT or not 0 < len(text) <= LONGEST:
            return _refusal("PARAMETER_INVALID")
        message_id = self.say(text, self._chats[buyer], buyer, senderType=ECHO)["messageId"]
        self.sent.append(body | {"requestId": headers["x-api-request-id"], "messageId": message_id})
        return ok(messageId=message_id)

    async def _status(self, query, headers):
        for sent in self.sent:
            if sent["requestId"] == query["requestId"]:
                return ok(state="sent", messageId=sent["messageId"])
        return ok(state="unknown")


def ok(**data):
    return JSONResponse({"code": 0, "data": data})


def _refusal(code):
    return JSONResponse({"code": code, "success": False, "message": "The gateway's own words"})


def _form_encoded(text):
    escaped = _UNESCAPED.sub(lambda byte: b"%%%02X" % byte[0][0], text.encode())
    return escaped.decode().replace(" ", "+")
