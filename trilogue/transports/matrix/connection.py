"""One account's link to its homeserver."""

from collections.abc import Sequence

import attrs
import trio

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing
from trilogue.domain.splitting import split_text
from trilogue.transports.http import http_url
from trilogue.transports.polling import long_poll
from trilogue.transports.protocol import Authorize, Inbox, TransportError

from .events import MAX_BYTES, content_of, encoded_length
from .homeserver import Denied, Homeserver, outcome_of
from .invitations import Invitations
from .listener import Listener


@attrs.frozen(kw_only=True)
class MatrixOptions:
    token: Secret
    base_url: str = attrs.field(converter=http_url)


class MatrixTransport:
    platform = "matrix"
    options = MatrixOptions

    def connect(self, options: MatrixOptions) -> "MatrixConnection":
        return MatrixConnection(options)


class MatrixConnection:
    _me: str

    def __init__(self, options: MatrixOptions) -> None:
        self._homeserver = Homeserver(options.base_url, options.token)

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
        try:
            async with trio.open_nursery() as nursery:
                invitations = Invitations(self._homeserver, nursery)
                listener = Listener(self._homeserver, self._me, plan, inbox, invitations)
                await listener.recall()
                await long_poll(listener.poll)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None  # Joins handle their own faults, so there is one.

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split_text(text, MAX_BYTES, encoded_length)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        path = ("rooms", message.conversation, "send", "m.room.message", message.key)
        response = await self._homeserver.request(
            "PUT", *path, json=content_of(message), authorize=authorize
        )
        return outcome_of(response)

    async def aclose(self) -> None:
        await self._homeserver.aclose()
