"""One bot's link to the Bot API."""

import functools
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import attrs

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.messages import Page
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing
from trilogue.domain.splitting import split_text, utf16_length
from trilogue.transports.capabilities import Traits
from trilogue.transports.http import HttpClient, Response, http_url
from trilogue.transports.polling import GRACE, long_poll
from trilogue.transports.protocol import Authorize, Inbox, TransportError

from .answers import HAS_WEBHOOK, outcome_of, result_of
from .updates import WANTED, Bot, migrations, translate

MAX_LENGTH = 4096
_UPDATE_LIFETIME = 24 * 3600


@attrs.frozen(kw_only=True)
class TelegramOptions:
    token: Secret
    base_url: str = attrs.field(default="https://api.telegram.org", converter=http_url)


class TelegramTransport:
    platform = "telegram"
    options = TelegramOptions

    def connect(self, options: TelegramOptions) -> "TelegramConnection":
        return TelegramConnection(options)


class TelegramConnection:
    _bot: Bot

    traits = Traits(send_slots=16)

    def __init__(self, options: TelegramOptions) -> None:
        self._options = options
        self._http = HttpClient()

    async def identify(self) -> Identity:
        me = result_of(await self._call("getMe", {}))
        if not me["id"].id:
            raise TransportError("Telegram did not say whose token this is")
        self._bot = Bot(me["id"].id, me["username"].text)
        return Identity(self._bot.id, me["first_name"].text or self._bot.username)

    async def diagnose(self) -> list[str]:
        """What would stop polling. It never polls: that would end another poller's request."""
        hook = result_of(await self._call("getWebhookInfo", {}))
        return [HAS_WEBHOOK] if hook["url"].text else []

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await long_poll(functools.partial(self._poll, plan, inbox))

    async def _poll(self, plan: Plan, inbox: Inbox, wait: int) -> bool:
        arguments: dict[str, Any] = {"timeout": wait, "allowed_updates": WANTED}
        # Asking with an offset confirms what came before it, so only a stored one is ever used.
        if (offset := _offset(inbox.cursor(), time.time())) is not None:
            arguments["offset"] = offset
        updates = result_of(await self._call("getUpdates", arguments, wait + GRACE)).elements

        now = time.time()
        ids = [id_ for update in updates if (id_ := update["update_id"].integer) is not None]
        messages = [found for update in updates if (found := translate(update, self._bot, now))]
        # A route for all groups follows a group to its new id. One that names the old id cannot.
        alerts = [a for a in migrations(updates) if ("group", a.conversation) in plan.routes]
        cursor = f"{max(ids) + 1}@{now:.0f}" if ids else None
        await inbox.store(Page(messages, cursor, alerts=alerts))
        return bool(ids) and max(ids) + 1 != offset

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split_text(text, MAX_LENGTH, utf16_length)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        response = await self._call("sendMessage", _send_arguments(message), authorize=authorize)
        return outcome_of(response, message.key)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _call(
        self,
        method: str,
        arguments: dict[str, Any],
        timeout: float = 30,
        authorize: Authorize | None = None,
    ) -> Response:
        url = f"{self._options.base_url}/bot{quote(self._options.token.reveal(), ':')}/{method}"
        return await self._http.request(
            "POST", url, json=arguments, timeout=timeout, authorize=authorize
        )


def _offset(cursor: str | None, now: float) -> int | None:
    """The offset in a cursor, for as long as the updates that it confirms can exist.

    After a quiet week the next id is random, and a stale offset above it would confirm it unseen.
    """
    if cursor is None:
        return None
    offset, _, stored_at = cursor.partition("@")
    return int(offset) if now - int(stored_at) < _UPDATE_LIFETIME else None


def _send_arguments(message: Outgoing) -> dict[str, Any]:
    # With no `parse_mode`, the text is literal.
    arguments: dict[str, Any] = {"chat_id": _number(message.conversation), "text": message.text}
    if message.thread:
        arguments["message_thread_id"] = _number(message.thread)
    if message.reply_to and message.reply_to.isdecimal():
        arguments["reply_parameters"] = {
            "message_id": _number(message.reply_to),
            "allow_sending_without_reply": True,
        }
    return arguments


def _number(platform_id: str) -> int | str:
    return int(platform_id) if platform_id.removeprefix("-").isdecimal() else platform_id
