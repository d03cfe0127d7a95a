"""One Slack workspace with one app, as an ASGI app. It enforces the limits that Slack documents.

api = FakeSlack()
async with serve(api) as url:
    ...  # base_url = url, token = api.token, app_token = api.app_token
    api.say(ANN, DIRECT, "Hello")
"""

import contextlib
import hmac
import itertools
import json
import math
import time
from collections import defaultdict
from urllib.parse import parse_qsl

import trio
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

TEAM, BOT, BOT_ID, ANN, BEN = "T0SHOP", "U0BOT", "B0BOT", "U0ANN", "U0BEN"
DIRECT, CHANNEL = "D0ANN", "C0GENERAL"
NAMES = {BOT: "shop", ANN: "Ann", BEN: "Ben"}

_PER_MINUTE = {
    "chat.postMessage": 60,
    "conversations.history": 50,
    "conversations.replies": 50,
    "files.getUploadURLExternal": 100,
    "files.completeUploadExternal": 100,
}
_SENDS = ("chat.postMessage", "files.completeUploadExternal")  # Only these take JSON.
_JSON_IN_FORMS = ("files", "metadata")


def failure(code, explanation=""):
    body = {"ok": False, "error": code, "response_metadata": {"messages": [explanation]}}
    return JSONResponse(body)


def rate_limit(seconds):
    return JSONResponse({"ok": False, "error": "ratelimited"}, 429, {"retry-after": str(seconds)})


def envelope(event):
    authorization = {"team_id": TEAM, "user_id": BOT, "is_bot": True}
    return {
        "type": "event_callback",
        "team_id": TEAM,
        "event": event,
        "authorizations": [authorization],
    }


class Refusal(Exception):
    pass


class FakeSlack:
    def __init__(self):
        self.token, self.app_token = "xoxb-fake-for-tests", "xapp-fake-for-tests"
        self.signing_secret = "fake-signing-secret"
        self.scopes = []  # As `auth.test` reports them.
        self.channels = {
            DIRECT: {"id": DIRECT, "is_im": True, "user": ANN},
            CHANNEL: {"id": CHANNEL, "name": "general", "is_im": False},
        }
        self.messages = []  # The history of every channel, oldest first.
        self.files = {}  # By id, as (description, bytes).
        self.calls = []  # Each authorized call, as (method, arguments).
        self.overrides = defaultdict(list)  # Responses to give a method's next calls.
        self.unacknowledged = {}  # Socket Mode's frames, by envelope id.
        self.tickets = []  # One for each socket URL that was handed out.
        self.page_size = 200
        self.echoes_first = False  # A send is answered only once its echo is acknowledged.
        self._unused_tickets, self._uploads = set(), {}
        self._numbers = itertools.count(1)
        self._called_at = defaultdict(list)
        self._farewell, self._newest_socket = None, None
        self._changed = trio.Event()
        self._origin = None
        self._app = Starlette(
            routes=[
                Route("/api/{method}", self._handle, methods=["GET", "POST"]),
                Route("/upload/{file}", self._take_upload, methods=["POST"]),
                Route("/files/{file}", self._serve_file),
                WebSocketRoute("/link", self._link),
            ]
        )

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def write(self, user, channel, text, *, ago=0, **fields):
        """Put a message in history, and return its event. Nothing is delivered."""
        ts = f"{int(time.time() - ago)}.{next(self._numbers):06}"
        kind = "im" if self.channels[channel]["is_im"] else "channel"
        event = {"type": "message", "channel": channel, "channel_type": kind, "user": user}
        event |= {"text": text, "ts": ts} | ({"bot_id": BOT_ID} if user == BOT else {}) | fields
        if root := self._find(channel, fields.get("thread_ts")):
            event["parent_user_id"] = root["user"]
            root |= {"thread_ts": root["ts"], "latest_reply": ts}
        if "files" in fields:
            event["subtype"] = "file_share"
        self.messages.append(dict(event))
        return event

    def say(self, user, channel, text, **fields):
        """Write, and deliver over the socket. As on Slack, a mention comes twice."""
        event = self.write(user, channel, text, **fields)
        if f"<@{BOT}>" in text and channel != DIRECT:
            twin = {key: value for key, value in event.items() if key != "channel_type"}
            self.push(envelope(twin | {"type": "app_mention"}))
        self.push(envelope(event))
        return event

    def push(self, payload):
        envelope_id = f"envelope-{next(self._numbers)}"
        frame = {"type": "events_api", "envelope_id": envelope_id, "payload": payload}
        self.unacknowledged[envelope_id] = frame
        self._wake()

    def disconnect(self, reason):
        self._farewell = {"type": "disconnect", "reason": reason}
        self._wake()

    def sign(self, body, at=None):
        timestamp = str(int(time.time() if at is None else at))
        signed = f"v0:{timestamp}:".encode() + body
        digest = hmac.new(self.signing_secret.encode(), signed, "sha256").hexdigest()
        return {"x-slack-request-timestamp": timestamp, "x-slack-signature": f"v0={digest}"}

    def add_file(self, name, data, mime="application/octet-stream"):
        file = {"id": f"F{next(self._numbers):06}", "name": name, "mimetype": mime}
        self.files[file["id"]] = file | {"size": len(data)}, data
        return self.files[file["id"]][0]

    @property
    def sent(self):
        return [message for message in self.messages if message["user"] == BOT]

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    def _find(self, channel, ts):
        return next((m for m in self.messages if (m["channel"], m["ts"]) == (channel, ts)), None)

    def _wake(self):
        self._changed.set()
        self._changed = trio.Event()

    async def _link(self, socket):
        if (ticket := socket.query_params.get("ticket")) not in self._unused_tickets:
            await socket.close()
            return
        self._unused_tickets.remove(ticket)
        self._newest_socket = socket
        await socket.accept()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._feed, socket)
            async for frame in socket.iter_json():
                self.unacknowledged.pop(frame["envelope_id"], None)
                self._wake()
            nursery.cancel_scope.cancel()

    async def _feed(self, socket):
        offered = set()
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            await socket.send_json({"type": "hello", "num_connections": 1})
            while socket is self._newest_socket:
                changed = self._changed
                if farewell := self._farewell:
                    self._farewell = None
                    await socket.send_json(farewell)
                    return
                for envelope_id, frame in list(self.unacknowledged.items()):
                    if envelope_id not in offered:
                        offered.add(envelope_id)
                        await socket.send_json(frame)
                await changed.wait()

    async def _take_upload(self, request):
        file, data = self._uploads[request.path_params["file"]], await request.body()
        if len(data) != file["size"]:
            return Response(status_code=400)
        self.files[file["id"]] = file, data
        return Response(f"OK - {len(data)}")

    async def _serve_file(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return HTMLResponse("<title>Sign in</title>")
        file, data = self.files[request.path_params["file"]]
        return Response(data, media_type=file["mimetype"])

    async def _handle(self, request):
        method = request.path_params["method"]
        self._origin = request.headers["host"]
        token = self.app_token if method == "apps.connections.open" else self.token
        if not token or request.headers.get("authorization") != f"Bearer {token}":
            return failure("invalid_auth")
        arguments = await _arguments(request, method in _SENDS)
        self.calls.append((method, arguments))
        if self.overrides[method]:
            return self.overrides[method].pop(0)
        if wait := self._wait_for(method, arguments):
            return rate_limit(wait)
        if not (handler := getattr(self, method.replace(".", "_").lower(), None)):
            return failure("unknown_method")
        try:
            answer = {"ok": True, **handler(**arguments)}
        except Refusal as refusal:
            return failure(str(refusal))
        while self.echoes_first and method in _SENDS and self.unacknowledged:
            await self._changed.wait()
        return JSONResponse(answer, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _wait_for(self, method, arguments):
        channel = arguments.get("channel") if method == "chat.postMessage" else None
        now, earlier = trio.current_time(), self._called_at[method, channel]
        most = _PER_MINUTE.get(method)
        if most and len(earlier) >= most and (wait := earlier[-most] + 60 - now) > 0:
            return math.ceil(wait)
        return earlier.append(now)

    def _channel(self, channel):
        if channel not in self.channels:
            raise Refusal("channel_not_found")
        return self.channels[channel]

    def _page(self, field, items, cursor="", limit=100, **_):
        start = int(cursor or 0)
        end = start + min(int(limit), self.page_size)
        more = {"next_cursor": str(end) if end < len(items) else ""}
        return {field: items[start:end], "response_metadata": more}

    def _history(self, messages, include_all_metadata="", **paging):
        hidden = {"channel", "channel_type"}
        if include_all_metadata not in ("true", "1"):
            hidden.add("metadata")
        shown = [{key: m[key] for key in m.keys() - hidden} for m in messages]
        return self._page("messages", shown, **paging)

    def _after(self, channel, oldest):
        self._channel(channel)
        return [m for m in self.messages if m["channel"] == channel and float(m["ts"]) > oldest]

    # The Web API's methods.

    def auth_test(self):
        return {"user_id": BOT, "user": NAMES[BOT], "bot_id": BOT_ID, "team_id": TEAM}

    def apps_connections_open(self):
        self.tickets.append(ticket := f"socket-ticket-{next(self._numbers)}")
        self._unused_tickets.add(ticket)
        return {"url": f"ws://{self._origin}/link?ticket={ticket}"}

    def users_info(self, user):
        if user not in NAMES:
            raise Refusal("user_not_found")
        return {"user": {"id": user, "profile": {"display_name": "", "real_name": NAMES[user]}}}

    def users_conversations(self, **paging):
        return self._page("channels", list(self.channels.values()), **paging)

    def conversations_info(self, channel):
        return {"channel": self._channel(channel)}

    def conversations_history(self, channel, oldest=0, latest="inf", **rest):
        found = [m for m in self._after(channel, float(oldest)) if float(m["ts"]) < float(latest)]
        roots = [m for m in found if m.get("thread_ts", m["ts"]) == m["ts"]]
        return self._history(roots[::-1], **rest)

    def conversations_replies(self, channel, ts, oldest=0, **rest):
        if not (root := self._find(channel, ts)):
            raise Refusal("thread_not_found")
        found = self._after(channel, float(oldest))
        replies = [m for m in found if m.get("thread_ts") == ts and m is not root]
        return self._history([root, *replies], **rest)

    def chat_postmessage(self, channel, text="", **options):
        self._channel(channel)
        if not text.strip():
            raise Refusal("no_text")
        kept = {key: options[key] for key in ("thread_ts", "metadata") if key in options}
        return {"channel": channel, "ts": self.say(BOT, channel, text[:40_000], **kept)["ts"]}

    def files_info(self, file):
        if file not in self.files:
            raise Refusal("file_not_found")
        url = f"http://{self._origin}/files/{file}"
        return {"file": {"url_private_download": url, **self.files[file][0]}}

    def files_getuploadurlexternal(self, filename, length):
        if not int(length):
            raise Refusal("invalid_arguments")
        file_id = f"F{next(self._numbers):06}"
        self._uploads[file_id] = {"id": file_id, "name": filename, "size": int(length)}
        return {"file_id": file_id, "upload_url": f"http://{self._origin}/upload/{file_id}"}

    def files_completeuploadexternal(self, files, channel_id, initial_comment="", **thread):
        self._channel(channel_id)
        if len(files) > 10 or not all(f["id"] in self._uploads.keys() & self.files for f in files):
            raise Refusal("invalid_arguments")
        shared = [self._uploads.pop(file["id"]) for file in files]
        # Slack promises neither a `ts` nor an order.
        self.say(BOT, channel_id, initial_comment, files=shared[::-1], **thread)
        return {"files": files}


async def _arguments(request, takes_json):
    body = await request.body()
    if request.headers.get("content-type", "").startswith("application/json"):
        return {**request.query_params, **(json.loads(body) if takes_json and body else {})}
    form = {**request.query_params, **dict(parse_qsl(body.decode()))}
    return {key: json.loads(v) if key in _JSON_IN_FORMS else v for key, v in form.items()}
