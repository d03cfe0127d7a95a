"""Accepts invitations beside the feed, since a join can be slow or rate limited."""

import contextlib

import structlog
import trio

from trilogue.domain.accounts import Plan
from trilogue.transports.protocol import Denied, TransportError

from .homeserver import Homeserver
from .rooms import Room, direct_rooms

_JOINS_AT_ONCE = 4
_LONGEST_DELAY = 300

_log = structlog.get_logger("trilogue")


def is_wanted(room: Room, plan: Plan) -> bool:
    # An invitation does not list the members, so what looks like a pair may be a group.
    may_be_group = not room.marked_direct and plan.covers("group", room.id)
    return may_be_group or plan.covers(room.kind, room.id, room.inviter)


class Invitations:
    """Nothing here needs to last: the homeserver keeps an invitation until it is accepted."""

    def __init__(self, homeserver: Homeserver, nursery: trio.Nursery) -> None:
        self._homeserver = homeserver
        self._nursery = nursery
        self._joining: set[str] = set()
        self._joins = trio.CapacityLimiter(_JOINS_AT_ONCE)
        self._account_data = trio.Lock()

    def accept(self, room: Room) -> None:
        if room.id not in self._joining:
            self._joining.add(room.id)
            self._nursery.start_soon(self._keep_trying, room)

    async def _keep_trying(self, room: Room) -> None:
        delay = 1
        while True:
            try:
                await self._join(room)
                break
            except Denied as error:
                _log.warning("a Matrix invitation lapsed", room=room.id, reason=str(error))
                break
            except TransportError as error:
                _log.info("joining a Matrix room is delayed", room=room.id, reason=str(error))
                pause = error.retry_after or delay
            await trio.sleep(min(pause, _LONGEST_DELAY))
            delay = min(2 * delay, _LONGEST_DELAY)
        self._joining.discard(room.id)

    async def _join(self, room: Room) -> None:
        if room.marked_direct:
            await self._remember_direct(room)
        async with self._joins:
            await self._homeserver.call("POST", "join", room.id, json={}, timeout=120)

    async def _remember_direct(self, room: Room) -> None:
        """Add the room to `m.direct`, as any client does. The invitation's mark does not last."""
        path = ("user", room.me, "account_data", "m.direct")
        async with self._account_data:
            listed = await self._homeserver.look_up(*path)
            if room.id in direct_rooms(listed):
                return
            content = {user: rooms.value for user, rooms in listed.fields.items()}
            content[room.inviter] = [*(old.value for old in listed[room.inviter].elements), room.id]
            with contextlib.suppress(Denied):
                await self._homeserver.call("PUT", *path, json=content)
