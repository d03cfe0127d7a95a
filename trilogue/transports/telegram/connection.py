"""One bot's link to the Bot API."""

from collections.abc import Sequence

import attrs

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.discovery import Conversation
from trilogue.domain.files import Album, Attachment
from trilogue.domain.messages import Media
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing
from trilogue.domain.splitting import utf16_length
from trilogue.transports.capabilities import Traits
from trilogue.transports.markup import split_rendered
from trilogue.transports.protocol import Authorize, Denied, Inbox, TooLarge, TransportError
from trilogue.transports.webhook import Address, Hook

from .answers import outcome_of
from .api import BotApi
from .chats import address, destination, kind_of, name_of
from .dialect import TelegramDialect
from .entities import MAX_LENGTH, measure
from .listener import Listener
from .options import TelegramOptions
from .sending import albums, call_for
from .webhooks import register


class TelegramTransport:
    platform = "telegram"
    options = TelegramOptions
    dialect = TelegramDialect()

    def connect(self, options: TelegramOptions) -> "TelegramConnection":
        return TelegramConnection(options)

    def address(self, source: str, contact: str) -> Address:
        found = address(source, contact)
        return attrs.evolve(found, kind="group") if found.conversation.startswith("-") else found


class TelegramConnection:
    _bot: Identity

    def __init__(self, options: TelegramOptions) -> None:
        hook = Hook(options.webhook_secret) if options.webhook_secret else None
        self.traits = Traits(send_slots=16, hook=hook)
        self._api = BotApi(options.base_url, options.token)
        self._listener = Listener(self._api, options)

    async def identify(self) -> Identity:
        me = await self._api.ask("getMe")
        if not me["id"].id:
            raise TransportError("Telegram did not say whose token this is")
        handles = (me["username"].text,) if me["username"].text else ()
        self._bot = Identity(me["id"].id, name_of(me), handles=handles)
        return self._bot

    async def diagnose(self) -> list[str]:
        problem = await self._listener.diagnose()
        return [problem] if problem else []

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await self._listener.listen(self._bot, plan, inbox)

    async def set_webhook(self, url: str, secret: Secret) -> None:
        """Have Telegram push to `url`, waiting updates included. Raises `TransportError`."""
        await register(self._api, url, secret)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split_rendered(text, markdown, MAX_LENGTH, measure if markdown else utf16_length)

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        return albums(attachments)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        response = await self._api.post(call_for(message), authorize=authorize)
        return outcome_of(response, message.key)

    async def show_typing(self, conversation: str, thread: str, answering: str) -> None:
        await self._api.ask("sendChatAction", action="typing", **destination(conversation, thread))

    async def fetch(self, media: Media, limit: int) -> bytes:
        if (media.size or 0) > limit:
            raise TooLarge(f"The file is larger than {limit} bytes")
        # A file's path lasts an hour, so it is asked for each time.
        file = await self._api.ask("getFile", file_id=media.reference)
        return await self._api.download(file["file_path"].text, limit)

    async def conversation(self, conversation: str) -> Conversation | None:
        try:
            chat = await self._api.ask("getChat", **destination(conversation))
        except Denied:
            return None
        return Conversation(conversation=conversation, kind=kind_of(chat), title=name_of(chat))

    async def aclose(self) -> None:
        await self._api.aclose()
