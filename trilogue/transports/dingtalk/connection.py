"""One employee's link to DingTalk."""

from collections.abc import Sequence

import trio

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.discovery import Conversation
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Incoming, Kind
from trilogue.domain.sends import Outcome, Outgoing, Refused, Sent
from trilogue.domain.shapes import storable
from trilogue.domain.views import Listing
from trilogue.transports.capabilities import Traits
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Authorize, Inbox, TransportError

from . import profiles, sending
from .dws import Dws, flag
from .stream import Stream
from .text import split

_SENDS_AT_ONCE = 8
_QUESTIONS_AT_ONCE = 4
_PAGES_SEARCHED = 20
_DIRECT = ("true", "1", "direct", "single", "singlechat", "single_chat", "p2p")
_GROUP = ("false", "0", "group", "groupchat", "group_chat")


class DingTalkConnection:
    traits = Traits(
        send_slots=_SENDS_AT_ONCE, recipient_error=sending.NO_RECIPIENT, early_handles=True
    )

    def __init__(self, dws: Dws, unstored: list[Incoming]) -> None:
        self._dws, self._unstored = dws, unstored
        # Each call is a process, so a flood has to queue.
        self._sends = trio.Semaphore(_SENDS_AT_ONCE)
        self._questions = trio.Semaphore(_QUESTIONS_AT_ONCE)

    async def identify(self) -> Identity:
        await self._dws.check_version()
        return await profiles.logged_in(self._dws)

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        ending = await Stream(plan, inbox, self._unstored).run(self._dws)
        await profiles.logged_in(self._dws)  # If the login is the cause, retrying will not help.
        raise TransportError(ending)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split(text, markdown)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        async with self._sends:
            return await sending.send(self._dws, message, authorize)

    async def look_up(self, message: Outgoing) -> Sent | Refused | None:
        if not message.handle:
            return None
        async with self._questions:
            return await sending.look_up(self._dws, message.handle)

    async def conversations(self, cursor: str | None) -> Listing[Conversation]:
        if cursor is not None and not _is_cursor(cursor):
            raise TrilogueError(Code.INVALID, "The cursor is not the `next` of an earlier page.")
        after = [flag("cursor", cursor)] if cursor else []
        async with self._questions:
            page = await self._dws.ask("chat +conversation-list", "--limit=100", *after)
        items = [found for each in page["conversations"].elements if (found := _conversation(each))]
        following = page["nextCursor"].id
        has_more = page["hasMore"] and _is_cursor(following) and following != cursor
        return Listing(items, following if has_more else None)

    async def conversation(self, conversation: str) -> Conversation | None:
        cursor = None
        for _ in range(_PAGES_SEARCHED):
            page = await self.conversations(cursor)
            found = next((each for each in page.items if each.conversation == conversation), None)
            if found or not (cursor := page.next):
                return found
        return None

    async def aclose(self) -> None:
        """Each process ends with the call that started it."""


def _is_cursor(text: str) -> bool:
    return text.isascii() and text.isdecimal()


def _conversation(entry: Loose) -> Conversation | None:
    conversation = storable(entry["openConversationId"].id)
    spelling = str(entry["conversationType"].value).lower()
    if not conversation or spelling not in _DIRECT + _GROUP:
        return None
    kind: Kind = "direct" if spelling in _DIRECT else "group"
    title = storable(entry["conversationName"].text)
    return Conversation(conversation=conversation, kind=kind, title=title)
