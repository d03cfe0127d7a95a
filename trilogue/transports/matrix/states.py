"""Fetches a room's whole state."""

import contextlib

from trilogue.transports.loose import Loose
from trilogue.transports.protocol import TooLarge

from .homeserver import Homeserver
from .rooms import Room


async def load_state(homeserver: Homeserver, room: Room) -> bool:
    """Tells whether the homeserver shows the room. It has no call for a part of the members."""
    path = "rooms", room.id, "state"
    if not room.crowded:
        with contextlib.suppress(TooLarge):
            room.apply(events := (await homeserver.look_up(*path)).elements)
            return bool(events)
    room.crowded = True
    content = await homeserver.look_up(*path, "m.room.name")
    room.apply([Loose({"type": "m.room.name", "state_key": "", "content": content.value})])
    return True
