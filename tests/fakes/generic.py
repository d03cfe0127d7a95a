"""An operator's service at `url`, written from docs/platforms/generic.md."""

import base64
import hashlib
import hmac
import json
import time

from starlette.requests import Request
from starlette.responses import JSONResponse

SECRET = "bridge-secret-for-tests"


def signature(body, secret=SECRET):
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


class FakeBridge:
    def __init__(self, *, max_length=10_000, deduplicates=False):
        self.secret = SECRET
        self.sent = []
        self.paths = []
        self.answers = []  # Each turns one request away.
        self._max_length = max_length
        self._seen = {} if deduplicates else None

    @property
    def texts(self):
        return [message["text"] for message in self.sent if message["text"]]

    @property
    def files(self):
        attachments = [file for message in self.sent for file in message["attachments"]]
        return [base64.b64decode(file["data"], validate=True) for file in attachments]

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        self.paths.append(request.url.path)
        await self._answer(request.headers, await request.body())(scope, receive, send)

    def _answer(self, headers, body):
        if headers.get("x-agentproto-signature") != signature(body, self.secret):
            return JSONResponse({"error": "bad signature"}, 401)
        message = json.loads(body)
        key = message["request_id"]
        if abs(message["timestamp"] - time.time()) > 300 or headers["idempotency-key"] != key:
            return JSONResponse({"error": "stale or inconsistent"}, 400)
        if len(message["text"]) > self._max_length:
            return JSONResponse({"error": "too long"}, 413)
        if self.answers:
            return self.answers.pop(0)
        if self._seen and key in self._seen:
            return self._seen[key]
        self.sent.append(message)
        answer = JSONResponse({"message_id": f"out-{len(self.sent)}"})
        if self._seen is not None:
            self._seen[key] = answer
        return answer
