"""An account that takes Agentpush's webhook, and sends through the imported server of its name."""

from collections.abc import Sequence
from typing import Annotated, Any

import attrs
import msgspec

from trilogue.domain.files import Album, Attachment
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry, Sent, Unknown
from trilogue.transports.generic.addresses import address, source_and_contact
from trilogue.transports.generic.delivery import albums_of
from trilogue.transports.imported import NotCalled, ToolServer, Unanswered
from trilogue.transports.markup import plain, split_plainly
from trilogue.transports.protocol import Authorize, Connection
from trilogue.transports.receive_only import ReceiveOnly
from trilogue.transports.webhook import Hook

from . import sending
from .dialect import AgentpushDialect


@attrs.frozen(kw_only=True)
class AgentpushOptions:
    secret: Secret | None = None
    max_length: Annotated[int, msgspec.Meta(ge=100)] = 4096
    """Longer texts are split."""


class AgentpushConnection(ReceiveOnly):
    def __init__(self, options: AgentpushOptions) -> None:
        hook = Hook(options.secret) if options.secret else None
        super().__init__(hook, "An agentpush account needs an imported server to send")
        self.traits = attrs.evolve(self.traits, send_slots=16)
        self._max_length = options.max_length
        self._server: ToolServer | None = None

    def use_server(self, server: ToolServer) -> None:
        self._server = server

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split_plainly(text, markdown, self._max_length)

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        return albums_of(attachments)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        if self._server is None:
            return await super().send(message, authorize)
        if (recipient := source_and_contact(message.conversation)) is None:
            return Refused("An agentpush conversation is a channel and an address, as in 'sms:42'")
        channel, contact = recipient
        content: dict[str, Any] = {
            "text": plain(message.text) if message.markdown else message.text
        }
        try:
            for file in message.files:
                uploaded = await self._server("upload_media", sending.upload_of(file, channel))
                if (media := sending.media_of(file, uploaded)) is None:
                    return Refused("Agentpush did not take a file (upload_media_failed)")
                content.setdefault("media", []).append(media)
            arguments = {"to": {"channel": channel, "address": contact}, "content": content}
            try:
                reply = await self._server("send_message", arguments, authorize=authorize)
            except Unanswered as error:
                return Unknown(str(error))
        except NotCalled as error:
            return Refused(str(error)) if error.lasting else Retry(str(error), error.retry_after)
        return sending.outcome_of(reply, message.key)

    async def look_up(self, message: Outgoing) -> Sent | Refused | None:
        """Only by Agentpush's own id, so a send whose answer was lost stays in doubt."""
        if self._server is None or not message.handle:
            return None
        reply = await self._server("check_delivery", {"message_id": message.handle})
        return sending.delivery_of(reply, message.handle)


class AgentpushTransport:
    platform = "agentpush"
    options = AgentpushOptions
    dialect = AgentpushDialect()
    address = staticmethod(address)
    needs_credentials = False

    def connect(self, options: AgentpushOptions) -> Connection:
        return AgentpushConnection(options)
