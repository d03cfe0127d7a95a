"""DingTalk's open API and Stream gateway for one robot, with their documented limits."""

import email
import itertools
import json
import secrets
import time
from collections import defaultdict

import trio
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute

TOPIC = "/v1.0/im/bot/messages/get"
ROBOT = "$:LWCP_v1:$robot"
ANN = "staff-ann"
DIRECT, GROUP = "cid+direct==", "cid/group=="

_PARAMETERS = {
    "sampleText": {"content"},
    "sampleMarkdown": {"title", "text"},
    "sampleImageMsg": {"photoURL"},
    "sampleFile": {"mediaId", "fileName", "fileType"},
}
_numbers = itertools.count(1)


def error(code, status=400, message="Quoted from DingTalk"):
    return JSONResponse({"code": code, "message": message}, status)


def callback(text=None, *, group=False, **fields):
    """What Ann's message looks like inside a frame."""
    place = {"conversationId": DIRECT, "conversationType": "1"}
    if group:
        place = {"conversationId": GROUP, "conversationType": "2", "conversationTitle": "Sales"}
        place |= {"isInAtList": True, "atUsers": [{"dingtalkId": ROBOT}]}
    return {
        **place,
        "msgId": f"msg{next(_numbers)}==",
        "createAt": int(time.time() * 1000),
        "chatbotUserId": ROBOT,
        "senderId": "$:LWCP_v1:$ann",
        "senderStaffId": ANN,
        "senderNick": "Ann",
        **({} if text is None else {"msgtype": "text", "text": {"content": text}}),
        **fields,
    }


def frame(kind, topic, data):
    headers = {"topic": topic, "messageId": f"push{next(_numbers)}", "time": "1700000000000"}
    headers["contentType"] = "application/json"
    return {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}


class FakeDingTalk:
    """Offers an unacknowledged frame again on the next socket. DingTalk itself may not."""

    client_id = "dingfakeapp"

    def __init__(self):
        self.client_secret = "fake-client-secret"
        self.tokens = {}  # When each expires.
        self.issued = []  # Every token, ticket and signature.
        self.sent = []  # Each as (group or staff id, msgKey, parsed msgParam).
        self.uploads = {}  # By media id, as (type, name, bytes).
        self.acks = {}  # By the frame's id.
        self.frames = []
        self.sockets = []
        self.calls = []
        self.overrides = defaultdict(list)  # Responses for the next calls, by the path's last word.
        self._files = {}
        self._tickets = set()
        self._changed = trio.Event()
        self._app = Starlette(
            routes=[
                Route("/v1.0/{path:path}", self._api, methods=["POST"]),
                Route("/media/upload", self._upload, methods=["POST"]),
                Route("/files/{signature}", self._file),
                WebSocketRoute("/connect", self._connect),
            ]
        )

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def push(self, data, kind="CALLBACK", topic=TOPIC):
        """Returns the frame's id."""
        self.frames.append(pushed := frame(kind, topic, data))
        self._changed.set()
        self._changed = trio.Event()
        return pushed["headers"]["messageId"]

    def hold(self, data):
        """Keep a file that Ann sent, and return its download code."""
        self._files[code := f"code+{next(_numbers)}=="] = data
        return code

    def texts(self, to):
        wanted = (param for target, _, param in self.sent if target == to)
        return [text for param in wanted if (text := param.get("content") or param.get("text"))]

    def _issue(self):
        self.issued.append(secret := f"issued+{secrets.token_hex(8)}")
        return secret

    def _is_live(self, token):
        return trio.current_time() < self.tokens.get(token, float("-inf"))

    async def _api(self, request):
        path, body = request.path_params["path"], await request.json()
        self.calls.append(name := path.rpartition("/")[2])
        if self.overrides[name]:
            return self.overrides[name].pop(0)
        credentials = (self.client_id, self.client_secret)
        if path == "oauth2/accessToken":
            if (body.get("appKey"), body.get("appSecret")) != credentials:
                return error("invalidClientIdOrSecret")
            self.tokens[token := self._issue()] = trio.current_time() + 7200
            return JSONResponse({"accessToken": token, "expireIn": 7200})
        if path == "gateway/connections/open":
            if (body.get("clientId"), body.get("clientSecret")) != credentials:
                return error("authFailed", 401)
            if {"type": "CALLBACK", "topic": TOPIC} not in body["subscriptions"]:
                return error("invalidParameter.subscriptions")
            self._tickets.add(ticket := self._issue())
            endpoint = f"ws://{request.url.netloc}/connect"
            return JSONResponse({"endpoint": endpoint, "ticket": ticket})
        if not self._is_live(request.headers.get("x-acs-dingtalk-access-token")):
            return error("InvalidAuthentication")
        if body.get("robotCode") != self.client_id:
            return error("invalidParameter.robotCode.notExsit")
        if path == "robot/messageFiles/download" and body["downloadCode"] in self._files:
            self._files[signature := self._issue()] = self._files[body["downloadCode"]]
            return JSONResponse({"downloadUrl": f"{request.base_url}files/{signature}"})
        if path in ("robot/groupMessages/send", "robot/oToMessages/batchSend"):
            return self._send(body, to_group=name == "send")
        return error("InvalidAction.NotFound", 404)

    def _send(self, body, to_group):
        if len(body["msgParam"].encode()) > 15_000:
            return error("invalidParameter.msgParam.tooLong")
        param = json.loads(body["msgParam"])
        if param.keys() != _PARAMETERS.get(body["msgKey"]):
            return error("invalidParameter.msgParam.invalid")
        answer = {"processQueryKey": f"key/{next(_numbers)}="}
        if to_group and body["openConversationId"] != GROUP:
            return error("invalidParameter.openConversationId")
        if not to_group and body["userIds"] != [ANN]:
            return JSONResponse(answer | {"invalidStaffIdList": body["userIds"]})
        self.sent.append((GROUP if to_group else ANN, body["msgKey"], param))
        return JSONResponse(answer if to_group else answer | {"invalidStaffIdList": []})

    async def _upload(self, request):
        if self.overrides["upload"]:
            return self.overrides["upload"].pop(0)
        if not self._is_live(request.query_params.get("access_token")):
            return JSONResponse({"errcode": 40014})
        heading = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(heading + await request.body()).get_payload()
        form = {part.get_param("name", header="content-disposition"): part for part in parts}
        data = form["media"].get_payload(decode=True)
        if len(data) > 20 * 2**20:
            return JSONResponse({"errcode": 40006})
        media_id = f"@media{next(_numbers)}"
        self.uploads[media_id] = (form["type"].get_payload(), form["media"].get_filename(), data)
        return JSONResponse({"errcode": 0, "media_id": media_id})

    async def _file(self, request):
        return Response(self._files[request.path_params["signature"]])

    async def _connect(self, socket):
        if (ticket := socket.query_params.get("ticket")) not in self._tickets:
            await socket.close()
            return
        self._tickets.remove(ticket)
        await socket.accept()
        self.sockets.append(socket)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._feed, socket)
            async for ack in socket.iter_json():
                answer = (ack["code"], json.loads(ack["data"]))
                self.acks[ack["headers"]["messageId"]] = answer
            nursery.cancel_scope.cancel()

    async def _feed(self, socket):
        """Only the newest socket is pushed to."""
        for position in itertools.count():
            while position == len(self.frames):
                await self._changed.wait()
            pushed = self.frames[position]
            if socket is self.sockets[-1] and pushed["headers"]["messageId"] not in self.acks:
                await socket.send_json(pushed)
