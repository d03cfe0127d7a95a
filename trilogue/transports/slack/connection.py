"""One bot's link to one Slack workspace."""

import functools
import time
from collections.abc import Sequence

import attrs

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.discovery import Conversation
from trilogue.domain.files import Album, Attachment
from trilogue.domain.messages import Incoming, Media, Page
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Sent
from trilogue.domain.views import Listing
from trilogue.supervision import open_plain_nursery
from trilogue.transports.capabilities import Traits
from trilogue.transports.http import HttpClient, http_url
from trilogue.transports.loose import Loose
from trilogue.transports.polling import stand_watch
from trilogue.transports.protocol import Authorize, Inbox, TransportError, Unauthorized
from trilogue.transports.webhook import Address, Hook, usual_address

from . import sending, socket_mode
from .api import Api, result_of
from .dialect import SlackDialect
from .directory import Directory
from .events import Bot, message_in, translate
from .recovery import Recovery
from .text import mentions, split

SCOPES = (
    *("chat:write", "files:read", "files:write", "users:read"),
    *("channels:history", "groups:history", "im:history", "mpim:history"),
    *("channels:read", "groups:read", "im:read", "mpim:read"),
)

_NO_WAY_IN = "No message can arrive: set app_token_env for Socket Mode, or signing_secret_env"
_MOST_NAMED = 5


@attrs.frozen(kw_only=True)
class SlackOptions:
    token: Secret
    app_token: Secret | None = None
    signing_secret: Secret | None = None
    base_url: str = attrs.field(default="https://slack.com", converter=http_url)


class SlackTransport:
    """A gateway's source is the channel and its contact the user, which is the usual address."""

    platform = "slack"
    options = SlackOptions
    dialect = SlackDialect()

    def connect(self, options: SlackOptions) -> "SlackConnection":
        return SlackConnection(options)

    def address(self, source: str, contact: str) -> Address:
        found = usual_address(self.platform, source, contact)
        is_channel = found.conversation.startswith(("C", "G"))
        return Address(found.conversation, found.sender, "group" if is_channel else "direct")


class SlackConnection:
    _bot: Bot

    def __init__(self, options: SlackOptions) -> None:
        hook = Hook(options.signing_secret) if options.signing_secret else None
        self.traits = Traits(send_slots=16, early_handles=True, hook=hook)
        self._http = HttpClient()
        self._api = Api(self._http, options.base_url, options.token)
        self._app = options.app_token and Api(self._http, options.base_url, options.app_token)
        self._directory = Directory(self._api)

    async def identify(self) -> Identity:
        me = await self._api.read("auth.test")
        if not (me["user_id"].text and me["bot_id"].text):
            raise Unauthorized("The token is not a Slack bot's, which starts with xoxb-")
        self._bot = Bot(me["user_id"].text, me["user"].text, me["bot_id"].text, me["team_id"].text)
        return self._bot.identity

    async def diagnose(self) -> list[str]:
        """It opens no socket: that would take a share of the running listener's events."""
        response = await self._api.call("auth.test")
        result_of(response)
        granted = response.headers.get("x-oauth-scopes", "").replace(",", " ").split()
        missing = [scope for scope in SCOPES if granted and scope not in granted]
        return [f"The Slack app lacks these scopes: {', '.join(missing)}"] if missing else []

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        keep_up = functools.partial(self._keep_up, plan, inbox)
        if self._app:
            store = functools.partial(self._store, inbox)
            await socket_mode.listen(self._app, self._bot, store, keep_up)
        elif self.traits.hook or plan.pushed:
            await keep_up()
        else:
            raise TransportError(_NO_WAY_IN)

    async def _keep_up(self, plan: Plan, inbox: Inbox) -> None:
        """Fetch what was missed, and notice when the token stops working."""
        async with open_plain_nursery() as nursery:
            nursery.start_soon(stand_watch, inbox, self.identify)
            nursery.start_soon(Recovery(self._api, self._read, plan, inbox).run)

    async def _store(self, inbox: Inbox, envelope: Loose) -> None:
        if message := message_in(envelope, self._bot):
            await inbox.store(Page(await self._read(message, message["channel"].text)))

    async def _read(self, message: Loose, channel: str) -> list[Incoming]:
        people = [message["user"].text, *mentions(message["text"].text)[:_MOST_NAMED]]
        names = await self._directory.names([user for user in people if user != self._bot.user])
        return translate(message, channel, self._bot, names, time.time())

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split(text, markdown)

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        return sending.albums(attachments)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        post = sending.post_files if message.files else sending.post_text
        return await post(self._api, message, authorize)

    async def look_up(self, message: Outgoing) -> Sent | None:
        return await sending.find(self._api, self._bot, message)

    async def fetch(self, media: Media, limit: int) -> bytes:
        file = (await self._api.read("files.info", file=media.reference))["file"]
        url = file["url_private_download"].text or file["url_private"].text
        response = await self._http.download(
            url, hosts=self._api.hosts, limit=limit, headers=self._api.credentials
        )
        is_page = response.headers.get("content-type", "").startswith("text/html")
        if is_page and len(response.body) != file["size"].integer:
            raise TransportError("Slack answered with its login page, and not with the file")
        return response.body

    async def conversations(self, cursor: str | None) -> Listing[Conversation]:
        return await self._directory.conversations(cursor)

    async def conversation(self, conversation: str) -> Conversation | None:
        return await self._directory.conversation(conversation)

    async def aclose(self) -> None:
        await self._http.aclose()
