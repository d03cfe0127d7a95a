"""The names of people and conversations."""

import contextlib
import math

import trio

from trilogue.domain.discovery import Conversation
from trilogue.domain.messages import Kind
from trilogue.domain.views import Listing
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Denied, TransportError

from .api import Api, next_cursor
from .events import name_of

ALL_TYPES = "public_channel,private_channel,mpim,im"

_PATIENCE = 1.0  # An event must be acknowledged within 3 s, with names or without.
_NAME_LIFETIME = 3600
_RETRY_AFTER = 60
_MOST_NAMES = 10_000
_PAGE = "50"


class Directory:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._names: dict[str, tuple[str, float]] = {}

    async def names(self, users: list[str]) -> dict[str, str]:
        """The names that are known, or that Slack gives at once."""
        with trio.move_on_after(_PATIENCE):
            async with trio.open_nursery() as nursery:
                for user in set(users) - {""}:
                    if self._names.get(user, ("", -math.inf))[1] < trio.current_time():
                        nursery.start_soon(self._learn, user)
        found = {user: self._names[user][0] for user in users if user in self._names}
        if len(self._names) > _MOST_NAMES:
            self._names.clear()
        return found

    async def _learn(self, user: str) -> None:
        # Noted first, so that a call that fails or hangs does not hold up every message.
        self._names[user] = "", trio.current_time() + _RETRY_AFTER
        with contextlib.suppress(TransportError):
            person = (await self._api.read("users.info", user=user))["user"]
            name = name_of(person["profile"]) or name_of(person)
            self._names[user] = name, trio.current_time() + _NAME_LIFETIME

    async def conversations(self, cursor: str | None) -> Listing[Conversation]:
        query = {"types": ALL_TYPES, "exclude_archived": "true", "limit": _PAGE}
        page = await self._api.read("users.conversations", **query, cursor=cursor or "")
        return Listing(await self._describe(page["channels"].elements), next_cursor(page) or None)

    async def conversation(self, conversation: str) -> Conversation | None:
        try:
            answer = await self._api.read("conversations.info", channel=conversation)
        except Denied:
            return None
        return next(iter(await self._describe([answer["channel"]])), None)

    async def _describe(self, channels: list[Loose]) -> list[Conversation]:
        names = await self.names([channel["user"].text for channel in channels])
        return [
            Conversation(
                conversation=channel["id"].text,
                kind=kind_of(channel),
                title=_title(channel, names.get(channel["user"].text, "")),
            )
            for channel in channels
            if channel["id"].text
        ]


def kind_of(channel: Loose) -> Kind:
    return "direct" if channel["is_im"] else "group"


def _title(channel: Loose, person: str) -> str:
    if channel["is_im"]:
        return person or channel["user"].text
    if channel["is_mpim"]:  # Its name is made up by Slack, and its purpose lists its members.
        return channel["purpose"]["value"].text or channel["name"].text
    return f"#{channel['name'].text}"
