"""Follows `/sync`, and fetches whatever a sync leaves out."""

import json
import secrets
import time
from collections.abc import Callable
from typing import Any

from trilogue.domain.accounts import Plan
from trilogue.domain.messages import Alert, Incoming, Page
from trilogue.transports.loose import Loose
from trilogue.transports.polling import GRACE, WAIT
from trilogue.transports.protocol import Inbox, TransportError

from .events import translate
from .homeserver import Denied, Homeserver
from .invitations import Invitations, is_wanted
from .rooms import Room, arrival, direct_rooms

_EVENTS_PER_REQUEST = 100
_MESSAGES_PER_PAGE = 500
_FULL_SYNC_TIMEOUT = 60  # With no cursor to start from, a server visits every room.

_NOTHING: dict[str, Any] = {"types": []}
_ROOM_FILTER = {
    "timeline": {"limit": 50},
    "state": {"lazy_load_members": True},
    "ephemeral": _NOTHING,
    "account_data": _NOTHING,
}
_ENCRYPTED = "The room is encrypted, so its messages cannot be read. Use an unencrypted room."
_GAP = "The homeserver would not give earlier messages of this room, so some may be missing."


class Listener:
    """One run of listening. All that it knows, it learns from the cursor and the homeserver."""

    def __init__(
        self, homeserver: Homeserver, me: str, plan: Plan, inbox: Inbox, invitations: Invitations
    ) -> None:
        self._homeserver = homeserver
        self._me = me
        self._plan = plan
        self._inbox = inbox
        self._invitations = invitations
        self._rooms: dict[str, Room] = {}
        self._direct: set[str] = set()

    async def recall(self) -> None:
        """Learn what a sync from the cursor will not repeat: `m.direct`, and open invitations."""
        if self._inbox.cursor() is not None:
            no_events = {**_ROOM_FILTER, "timeline": _NOTHING, "state": _NOTHING}
            # Synapse answers a request that it has seen in the last two minutes from its cache.
            sync = await self._sync(None, 0, no_events, f"trilogue.nonce.{secrets.token_hex(8)}")
            self._accept_invitations(sync)

    async def poll(self, wait: int) -> bool:
        since = self._inbox.cursor()
        sync = await self._sync(since, wait, _ROOM_FILTER)
        messages: list[Incoming] = []
        alerts: list[Alert] = []
        for membership in ("join", "leave"):
            for room_id, section in sync["rooms"][membership].fields.items():
                page = await self._read(room_id, section, since, joined=membership == "join")
                messages += page.messages
                alerts += page.alerts
                while len(messages) > _MESSAGES_PER_PAGE:
                    await self._inbox.store(Page(messages[:_MESSAGES_PER_PAGE]))
                    del messages[:_MESSAGES_PER_PAGE]
        await self._inbox.store(Page(messages, sync["next_batch"].text, alerts=alerts))
        # Only now, so that a stored cursor lies before the join, and no restart can miss it.
        self._accept_invitations(sync)
        return sync["next_batch"].text != since

    async def _sync(self, since: str | None, wait: int, rooms: object, *more_types: str) -> Loose:
        account_data = {"types": ["m.direct", *more_types]}
        wanted = {"room": rooms, "account_data": account_data, "presence": _NOTHING}
        params = {"filter": json.dumps(wanted), "timeout": wait * 1000, "set_presence": "offline"}
        sync = await self._homeserver.call(
            "GET",
            "sync",
            params=params | {"since": since} if since else params,
            timeout=WAIT + GRACE if since else _FULL_SYNC_TIMEOUT,
        )
        if not sync["next_batch"].text:
            raise TransportError("The homeserver's answer to a sync has no next_batch")
        for event in sync["account_data"]["events"].elements:
            if event["type"].text == "m.direct":
                self._direct = direct_rooms(event["content"])
        return sync

    def _accept_invitations(self, sync: Loose) -> None:
        for room_id, section in sync["rooms"]["invite"].fields.items():
            room = Room(room_id, self._me)
            room.apply(section["invite_state"]["events"].elements)
            if is_wanted(room, self._plan):
                self._invitations.accept(room)

    async def _read(self, room_id: str, section: Loose, since: str | None, *, joined: bool) -> Page:
        timeline = section["timeline"]
        room = await self._room(room_id, section)
        problems = {}
        try:
            events = await self._complete(room_id, timeline, since)
        except Denied:
            events = timeline["events"].elements
            problems["history-gap"] = _GAP
        if room.encrypted or any(event["type"].text == "m.room.encrypted" for event in events):
            problems["encrypted"] = _ENCRYPTED
        if not joined:
            del self._rooms[room_id]
        alerts = [
            Alert(conversation=room_id, kind=room.kind, title=room.title, flag=flag, detail=detail)
            for flag, detail in problems.items()
            if joined and self._plan.covers(room.kind, room_id)
        ]
        return Page(translate(events, room, time.time(), passive=not joined), alerts=alerts)

    async def _room(self, room_id: str, section: Loose) -> Room:
        """The room as it is now, which is what decides who would read an answer."""
        is_stale = room_id not in self._rooms or section["timeline"]["limited"]
        room = self._rooms.setdefault(room_id, Room(room_id, self._me))
        room.apply(section["state"]["events"].elements + section["timeline"]["events"].elements)
        if is_stale:
            room.apply((await self._homeserver.look_up("rooms", room_id, "state")).elements)
        room.marked_direct |= room_id in self._direct
        return room

    async def _complete(self, room_id: str, timeline: Loose, since: str | None) -> list[Loose]:
        """The timeline, with everything that it skips since the cursor or our invitation."""
        events = recent = timeline["events"].elements
        start = timeline["prev_batch"].text
        if not (timeline["limited"] and start):
            return events
        if since:
            events = await self._walk_back(room_id, {"from": start, "to": since}) + recent
        if not arrival(events, self._me).invited_earlier:
            return events

        def far_enough(chunk: list[Loose]) -> bool:
            # An empty chunk is history that the room hides from us, the invitation with it.
            return not chunk or any(self._invites_us(event) for event in chunk)

        return await self._walk_back(room_id, {"from": start}, far_enough) + recent

    def _invites_us(self, event: Loose) -> bool:
        is_invitation = event["content"]["membership"].text == "invite"
        return is_invitation and event["state_key"].text == self._me

    async def _walk_back(
        self,
        room_id: str,
        bounds: dict[str, str],
        far_enough: Callable[[list[Loose]], bool] = lambda chunk: False,
    ) -> list[Loose]:
        """The events between two tokens, oldest first."""
        events: list[Loose] = []
        while True:
            params = {"dir": "b", "limit": _EVENTS_PER_REQUEST, **bounds}
            answer = await self._homeserver.call("GET", "rooms", room_id, "messages", params=params)
            chunk = answer["chunk"].elements
            events += chunk
            if answer["end"].text in ("", bounds["from"]) or far_enough(chunk):
                return events[::-1]
            bounds = bounds | {"from": answer["end"].text}
