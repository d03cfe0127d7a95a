"""Just enough of a homeserver to misbehave on demand. tests/real checks against Synapse."""

import itertools
import time
from collections import defaultdict

import trio
from starlette.applications import Starlette
from starlette.responses import JSONResponse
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
        self.calls = []  # Each authorized call, as (endpoint, query).
        self.sent = []  # The content of each event that the account sent.
        self.joined = []
        self.overrides = defaultdict(list)  # Responses to give an endpoint's next calls.
        self._syncs = []
        self._transactions = {}
        self._changed = trio.Event()
        route = Route(
            "/_matrix/client/v3/{path:path}", self._handle, methods=["GET", "PUT", "POST"]
        )
        self._app = Starlette(routes=[route])

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def push(self, sync):
        self._syncs.append(sync)
        self._changed.set()
        self._changed = trio.Event()

    def post(self, *events, room=ROOM, section="join", **timeline):
        self.push({"rooms": {section: {room: {"timeline": {"events": events, **timeline}}}}})

    def invite(self, room, *events):
        events = [member(ME, "invite", by=ANN), *events]
        self.push({"rooms": {"invite": {room: {"invite_state": {"events": events}}}}})

    async def _handle(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return JSONResponse({"errcode": "M_UNKNOWN_TOKEN"}, 401)
        path = request.path_params["path"].split("/")
        endpoint = path[2] if path[0] == "rooms" else path[0]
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
            case "send":
                return JSONResponse({"event_id": self._send(tuple(path), await request.json())})
        return JSONResponse({"errcode": "M_NOT_FOUND"}, 404)

    async def _sync(self, query):
        position = int(query.get("since", 0))
        with trio.move_on_after(int(query.get("timeout", 0)) / 1000 if self.holds_polls else 0):
            while position == len(self._syncs):
                await self._changed.wait()
        if position == len(self._syncs):
            return {"next_batch": str(position)}
        return self._syncs[position] | {"next_batch": str(position + 1)}

    def _send(self, transaction, content):
        if transaction not in self._transactions:
            self.sent.append(content)
            self._transactions[transaction] = f"${next(_event_ids)}"
        return self._transactions[transaction]
