"""Asks for `/sync`, and reads its answer room by room."""

import json
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from trilogue.transports.loose import Loose
from trilogue.transports.polling import GRACE, WAIT
from trilogue.transports.protocol import TooLarge, TransportError

from .homeserver import Homeserver
from .rooms import direct_rooms

NOTHING: dict[str, Any] = {"types": []}

_FULL_SYNC_TIMEOUT = 60  # With no cursor to start from, a server visits every room.
_ROOM_FILTER = {
    "timeline": {"limit": 50},
    "state": {"lazy_load_members": True},
    "ephemeral": NOTHING,
    "account_data": NOTHING,
}


@attrs.frozen(kw_only=True)
class Update:
    """What one sync says about one room."""

    room: str
    joined: bool
    since: str | None
    events: list[Loose]
    state: list[Loose]
    """Every event that may change the room's state, oldest first."""
    limited: bool
    """Events were left out, between `since` and `start`."""
    start: str


@attrs.frozen
class Sync:
    since: str | None
    _body: Loose

    @property
    def next(self) -> str:
        return self._body["next_batch"].text

    @property
    def updates(self) -> Iterator[Update]:
        for membership in ("join", "leave"):
            for room, section in self._body["rooms"][membership].fields.items():
                timeline = section["timeline"]
                yield Update(
                    room=room,
                    joined=membership == "join",
                    since=self.since,
                    events=timeline["events"].elements,
                    state=section["state"]["events"].elements + timeline["events"].elements,
                    limited=bool(timeline["limited"]),
                    start=timeline["prev_batch"].text,
                )

    @property
    def invitations(self) -> dict[str, list[Loose]]:
        """The state that each inviting room shows of itself."""
        rooms = self._body["rooms"]["invite"].fields
        return {room: section["invite_state"]["events"].elements for room, section in rooms.items()}

    @property
    def direct(self) -> set[str] | None:
        """The rooms in `m.direct`, if it has changed."""
        for event in self._body["account_data"]["events"].elements:
            if event["type"].text == "m.direct":
                return direct_rooms(event["content"])
        return None


async def request_sync(
    homeserver: Homeserver, since: str | None, wait: int = 0, only: Mapping[str, Any] | None = None
) -> Sync:
    """`only` narrows the room filter, for a question beside the feed."""
    try:
        return await _request(homeserver, since, wait, only)
    except TooLarge:  # Each room then shows a gap, which is fetched page by page.
        return await _request(homeserver, since, wait, {"timeline": {"limit": 1}, **(only or {})})


async def _request(
    homeserver: Homeserver, since: str | None, wait: int, only: Mapping[str, Any] | None
) -> Sync:
    # Synapse answers a request that it has seen in the last two minutes from its cache.
    nonce = [f"trilogue.nonce.{secrets.token_hex(8)}"] if only else []
    wanted = {
        "room": {**_ROOM_FILTER, **(only or {})},
        "account_data": {"types": ["m.direct", *nonce]},
        "presence": NOTHING,
    }
    params = {"filter": json.dumps(wanted), "timeout": wait * 1000, "set_presence": "offline"}
    body = await homeserver.call(
        "GET",
        "sync",
        params=params | {"since": since} if since else params,
        timeout=WAIT + GRACE if since else _FULL_SYNC_TIMEOUT,
    )
    if not body["next_batch"].text:
        raise TransportError("The homeserver's answer to a sync has no next_batch")
    return Sync(since, body)
