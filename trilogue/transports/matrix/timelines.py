"""Turns one room's part of a sync into a page, fetching whatever the sync leaves out."""

import json
import time
from collections.abc import Callable

from trilogue.domain.accounts import Plan
from trilogue.domain.messages import Alert, Page
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Denied

from .events import translate
from .homeserver import Homeserver
from .rooms import Room, arrival
from .states import load_state
from .syncs import Update

MOST_MISSED = 32 * 2**20
"""Characters of JSON. A gap is fetched backwards, so all of it is held before any is stored."""
_EVENTS_PER_REQUEST = 100
_PROBLEMS = {
    "encrypted": "The room is encrypted, so its messages cannot be read. Use an unencrypted room.",
    "history-gap": "The homeserver would not give earlier messages of this room, "
    "or they were too many, so some may be missing.",
    "history-delayed": "The homeserver keeps failing to give some messages of this room. "
    "They will be stored once it does.",
}


class _TooManyMissed(Exception):
    def __init__(self, latest: list[Loose]) -> None:
        self.latest = latest


class Timelines:
    def __init__(self, homeserver: Homeserver, me: str, plan: Plan) -> None:
        self._homeserver = homeserver
        self._me = me
        self._plan = plan
        self._rooms: dict[str, Room] = {}  # Only those whose whole state is known.
        self.direct: set[str] = set()

    async def read(self, update: Update) -> Page:
        """All of the room's messages since the sync's start. Raises `TransportError`."""
        room = await self._room(update)
        try:
            page = self._page(room, update, await self._complete(update))
        except Denied:
            page = self._page(room, update, update.events, "history-gap")
        except _TooManyMissed as gap:
            page = self._page(room, update, gap.latest + update.events, "history-gap")
        if not update.joined:
            del self._rooms[room.id]
        return page

    def salvage(self, update: Update) -> Page:
        """What can be told without the homeserver, once `read` has failed."""
        if room := self._rooms.get(update.room):
            return self._page(room, update, update.events, "history-delayed")
        # Who would read an answer is not known, so nothing may be answered yet.
        room = Room(update.room, self._me, marked_direct=update.room in self.direct)
        room.apply(update.state)
        return self._page(room, update, [], "history-delayed")

    def _page(self, room: Room, update: Update, events: list[Loose], *flags: str) -> Page:
        if room.encrypted or any(event["type"].text == "m.room.encrypted" for event in events):
            flags += ("encrypted",)
        kind, title = room.kind, room.title
        alerts = [
            Alert(conversation=room.id, kind=kind, title=title, flag=flag, detail=_PROBLEMS[flag])
            for flag in flags
            if update.joined and self._plan.covers(kind, room.id)
        ]
        return Page(translate(events, room, time.time(), passive=not update.joined), alerts=alerts)

    async def _room(self, update: Update) -> Room:
        """The room as it is now, which is what decides who would read an answer."""
        known = self._rooms.pop(update.room, None)
        room = known or Room(update.room, self._me)
        room.apply(update.state)
        if update.limited or not known:
            await load_state(self._homeserver, room)
        room.marked_direct |= room.id in self.direct
        self._rooms[room.id] = room
        return room

    async def _complete(self, update: Update) -> list[Loose]:
        """The timeline, with everything that it skips since the cursor or our invitation."""
        events = recent = update.events
        if not (update.limited and update.start):
            return events
        if update.since:
            bounds = {"from": update.start, "to": update.since}
            events = await self._walk_back(update.room, bounds) + recent
        if not arrival(events, self._me).invited_earlier:
            return events

        def far_enough(chunk: list[Loose]) -> bool:
            # An empty chunk is history that the room hides from us, the invitation with it.
            return not chunk or any(self._invites_us(event) for event in chunk)

        return await self._walk_back(update.room, {"from": update.start}, far_enough) + recent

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
        size = 0
        while True:
            params = {"dir": "b", "limit": _EVENTS_PER_REQUEST, **bounds}
            answer = await self._homeserver.call("GET", "rooms", room_id, "messages", params=params)
            chunk = answer["chunk"].elements
            events += chunk
            if answer["end"].text in ("", bounds["from"]) or far_enough(chunk):
                return events[::-1]
            size += len(json.dumps(answer.value, ensure_ascii=False))
            if size > MOST_MISSED:
                raise _TooManyMissed(events[::-1])
            bounds = bounds | {"from": answer["end"].text}
