"""One account's link to its homeserver."""

import contextlib
import re
from collections.abc import Sequence

import attrs
import trio

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.discovery import Conversation
from trilogue.domain.files import Album, Attachment
from trilogue.domain.messages import Media
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry
from trilogue.domain.views import Listing
from trilogue.supervision import open_plain_nursery
from trilogue.transports.http import http_url, secure_url
from trilogue.transports.polling import long_poll
from trilogue.transports.protocol import Authorize, Denied, Inbox, TransportError, Unauthorized

from . import contents
from .homeserver import Homeserver, outcome_of
from .listener import Listener
from .rooms import Room, direct_rooms
from .states import load_state

_TYPING_TIME = 8
_ROOMS_PER_PAGE = 25
_ENCRYPTED = "The room is encrypted, and this message would not be. Write from your own client"


def _hosts(given: Sequence[str]) -> tuple[str, ...]:
    hosts = tuple(secure_url(host) if "://" in host else host.lower() for host in given)
    if not all(
        "://" in host or re.fullmatch(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]+", host) for host in hosts
    ):
        raise ValueError("Expected a list of domains, such as ['cdn.example.org'], or of URLs")
    return hosts


@attrs.frozen(kw_only=True)
class MatrixOptions:
    token: Secret
    base_url: str = attrs.field(converter=http_url)
    media_hosts: tuple[str, ...] = attrs.field(default=(), converter=_hosts)
    """Where the homeserver may redirect a download. They never get the token."""


class MatrixTransport:
    platform = "matrix"
    options = MatrixOptions

    def connect(self, options: MatrixOptions) -> "MatrixConnection":
        return MatrixConnection(options)


class MatrixConnection:
    _me: str

    def __init__(self, options: MatrixOptions) -> None:
        self._homeserver = Homeserver(options.base_url, options.token)
        self._media_hosts = options.media_hosts
        self._typing: dict[str, float] = {}  # When it will run out, in each room where it shows.

    async def identify(self) -> Identity:
        try:
            login = await self._homeserver.call("GET", "account", "whoami")
        except Denied as error:
            raise TransportError(f"{error}: is base_url the homeserver's address?") from None
        if not login["user_id"].text:
            raise TransportError("The homeserver did not say whose token this is")
        self._me = login["user_id"].text
        profile = await self._homeserver.look_up("profile", self._me, "displayname")
        # A homeserver drops a repeated transaction id only if it comes from the same device.
        return Identity(self._me, profile["displayname"].text, login["device_id"].text or None)

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        async with open_plain_nursery() as nursery:
            listener = Listener(self._homeserver, self._me, plan, inbox, nursery)
            await listener.resume()
            await long_poll(listener.poll)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return contents.split(text, markdown)

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        return contents.group(attachments)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        if obstacle := await self._check_unencrypted(message.conversation):
            return obstacle
        if message.files:
            [file] = message.files
            if not isinstance(address := await self._homeserver.upload(file), str):
                return address
            content = contents.of_file(file, address)
        else:
            content = contents.of_text(message.text, message.markdown)
        path = ("rooms", message.conversation, "send", "m.room.message", message.key)
        response = await self._homeserver.request(
            "PUT", *path, json=contents.addressed(content, message), authorize=authorize
        )
        await self._stop_typing(message.conversation)
        return outcome_of(response)

    async def _check_unencrypted(self, room: str) -> Refused | Retry | None:
        """Asked at each send, since a member can turn encryption on at any time."""
        try:
            state = await self._homeserver.look_up("rooms", room, "state", "m.room.encryption")
        except Unauthorized as error:
            return Refused(str(error))
        except TransportError as error:
            return Retry(str(error), error.retry_after)
        return Refused(_ENCRYPTED) if state.fields else None

    async def fetch(self, media: Media, limit: int) -> bytes:
        return await self._homeserver.download(media.reference, limit, self._media_hosts)

    async def show_typing(self, conversation: str, thread: str, answering: str) -> None:
        now = trio.current_time()
        self._typing = {room: end for room, end in self._typing.items() if end > now}
        self._typing[conversation] = now + _TYPING_TIME
        await self._put_typing(conversation, typing=True, timeout=_TYPING_TIME * 1000)

    async def _stop_typing(self, room: str) -> None:
        """A homeserver does not end it when a message arrives, only when its time is up."""
        if self._typing.pop(room, None) is not None:
            with contextlib.suppress(TransportError):
                await self._put_typing(room, typing=False)

    async def _put_typing(self, room: str, **state: int) -> None:
        await self._homeserver.call("PUT", "rooms", room, "typing", self._me, json=state, timeout=2)

    async def conversations(self, cursor: str | None) -> Listing[Conversation]:
        joined = (await self._homeserver.call("GET", "joined_rooms"))["joined_rooms"].elements
        rest = sorted(room.text for room in joined if room.text > (cursor or ""))
        page = rest[:_ROOMS_PER_PAGE]
        return Listing(await self._describe(page), page[-1] if page != rest else None)

    async def conversation(self, conversation: str) -> Conversation | None:
        return next(iter(await self._describe([conversation])), None)

    async def _describe(self, rooms: Sequence[str]) -> list[Conversation]:
        listed = await self._homeserver.look_up("user", self._me, "account_data", "m.direct")
        direct, found = direct_rooms(listed), []
        for room_id in rooms:
            room = Room(room_id, self._me, marked_direct=room_id in direct)
            if await load_state(self._homeserver, room):
                found.append(Conversation(conversation=room_id, kind=room.kind, title=room.title))
        return found

    async def aclose(self) -> None:
        await self._homeserver.aclose()
