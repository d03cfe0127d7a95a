"""Just enough of a homeserver to misbehave on demand. tests/real checks against Synapse."""

import itertools
import json
import time
from collections import defaultdict

import trio
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

ME = "@shop:example.org"
ANN = "@ann:example.org"
ROOM = "!room"

_event_ids = itertools.count(1)


def event(kind, sender=ANN, *, content, **fields):
    stamp = {"event_id": f"${next(_event_ids)}", "origin_server_ts": int(time.time() * 1000)}
    return {"type": kind, "sender": sender, "content": content, **stamp, **fields}


def text(body, sender=ANN, **content):
    return event("m.room.message", sender, content={"msgtype": "m.text", "body": body, **content})


def member(user, membership="join", *, was=None, by=None, **content):
    unsigned = {"prev_content": was} if was else {}
    content["membership"] = membership
    return event("m.room.member", by or user, content=content, state_key=user, unsigned=unsigned)


def state(kind, **content):
    return event(kind, content=content, state_key="")


class FakeMatrix:
    """Gives out the syncs that it was handed, in order, and drops repeated transaction ids."""

    def __init__(self):
        self.token = "fake-token-for-tests"
        self.holds_polls = True
        self.echoes = False
        self.history = {}  # By room, an async function that answers its /messages.
        self.media = {}
        self.typing = []
        self.calls = []  # Each authorized call, as (endpoint, query).
        self.sent = []  # The content of each event that the account sent.
        self.joined = []
        self.overrides = defaultdict(list)  # Responses to give an endpoint's next calls.
        self._syncs = []
        self._transactions = {}
        self._changed = trio.Event()
        paths = ("client/v3/{path:path}", "media/v3/{path}", "client/v1/media/{path:path}")
        methods = ["GET", "PUT", "POST"]
        routes = [Route(f"/_matrix/{path}", self._handle, methods=methods) for path in paths]
        self._app = Starlette(routes=routes)

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def push(self, sync):
        self._syncs.append(sync)
        self._changed.set()
        self._changed = trio.Event()

    def post(self, *events, room=ROOM, section="join", **timeline):
        self.push({"rooms": {section: {room: {"timeline": {"events": events, **timeline}}}}})

    def hold(self, data):
        self.media[address := f"mxc://example.org/file{len(self.media)}"] = data
        return address

    def invite(self, room, *events):
        events = [member(ME, "invite", by=ANN), *events]
        self.push({"rooms": {"invite": {room: {"invite_state": {"events": events}}}}})

    async def _handle(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return JSONResponse({"errcode": "M_UNKNOWN_TOKEN"}, 401)
        path = request.path_params["path"].split("/")
        endpoint = path[2] if path[0] == "rooms" else path[0]
        endpoint = "encryption" if path[3:4] == ["m.room.encryption"] else endpoint
        self.calls.append((endpoint, dict(request.query_params)))
        if self.overrides[endpoint]:
            return self.overrides[endpoint].pop(0)
        match endpoint:
            case "account":
                return JSONResponse({"user_id": ME, "device_id": "DEVICE"})
            case "sync":
                return JSONResponse(await self._sync(request.query_params))
            case "join":
                self.joined.append(path[1])
                return JSONResponse({"room_id": path[1]})
            case "send" if len(await request.body()) > 65_000:
                return JSONResponse({"errcode": "M_TOO_LARGE"}, 413)
            case "send":
                return JSONResponse({"event_id": self._send(tuple(path), await request.json())})
            case "messages" if path[1] in self.history:
                return await self.history[path[1]]()
            case "typing":
                self.typing.append((await request.json())["typing"])
                return JSONResponse({})
            case "upload":
                return JSONResponse({"content_uri": self.hold(await request.body())})
            case "download" if (address := f"mxc://{'/'.join(path[1:])}") in self.media:
                return Response(self.media[address])
        return JSONResponse({"errcode": "M_NOT_FOUND"}, 404)

    async def _sync(self, query):
        position = int(query.get("since", 0))
        if rooms := json.loads(query["filter"])["room"].get("rooms"):
            return self._sync_of(*rooms, position)
        with trio.move_on_after(int(query.get("timeout", 0)) / 1000 if self.holds_polls else 0):
            while position == len(self._syncs):
                await self._changed.wait()
        if position == len(self._syncs):
            return {"next_batch": str(position)}
        return self._syncs[position] | {"next_batch": str(position + 1)}

    def _sync_of(self, room, position):
        """Everything since, in one answer."""
        joined = (sync["rooms"].get("join", {}) for sync in self._syncs[position:])
        timelines = [rooms[room]["timeline"] for rooms in joined if room in rooms]
        events = [each for timeline in timelines for each in timeline["events"]]
        join = {room: {"timeline": timelines[0] | {"events": events}}} if timelines else {}
        return {"rooms": {"join": join}, "next_batch": str(len(self._syncs))}

    def _send(self, transaction, content):
        if transaction not in self._transactions:
            self.sent.append(content)
            unsigned = {"transaction_id": transaction[-1]}
            echo = event("m.room.message", ME, content=content, unsigned=unsigned)
            self._transactions[transaction] = echo["event_id"]
            if self.echoes:
                self.post(echo, room=transaction[1])
        return self._transactions[transaction]
