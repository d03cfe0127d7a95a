"""Long polling, unless a webhook is set up. Telegram allows only one of the two at a time."""

import contextlib
import functools
import hashlib
import time
from typing import Any, NoReturn

import attrs
import trio

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.messages import Page
from trilogue.transports.polling import GRACE, long_poll, stand_watch
from trilogue.transports.protocol import Inbox, TransportError

from .answers import HAS_WEBHOOK, HasWebhook, result_of
from .api import BotApi, Call
from .options import TelegramOptions
from .updates import WANTED, page_of
from .webhooks import delivery_fault, register

_UPDATE_LIFETIME = 24 * 3600
_OWN_WEBHOOK = "webhook"
"""The stream whose cursor is a digest of the `webhook_url` that this account registered."""
_TAKEN = "Another program has pointed this bot's webhook elsewhere. Stop it, and restart"


class _NoWebhook(Exception):
    pass


class Listener:
    def __init__(self, api: BotApi, options: TelegramOptions) -> None:
        self._api, self._options = api, options
        self._has_registered = False

    async def listen(self, bot: Identity, plan: Plan, inbox: Inbox) -> NoReturn:
        await self._apply_options(inbox)
        poll = functools.partial(self._poll, bot, inbox)
        if not (plan.pushed or self._options.webhook_secret):
            await long_poll(poll)
        check = functools.partial(self._check_webhook, plan)
        if not self._options.webhook_secret:  # An endpoint alone does not mean that one is set.
            with contextlib.suppress(HasWebhook):
                await long_poll(poll)
        while True:
            with contextlib.suppress(_NoWebhook):
                await check()
                await stand_watch(inbox, check)
            with contextlib.suppress(HasWebhook):
                await long_poll(poll)
            await trio.sleep(1)  # A server whose two answers disagree must not make us spin.

    async def diagnose(self) -> str | None:
        """It never polls: that would end another poller's request."""
        info = await self._api.ask("getWebhookInfo")
        url = info["url"].text
        # Which endpoints there are is not known here, so a URL that looks like one is trusted.
        if self._options.webhook_secret or "/inbound/" in url:
            return delivery_fault(info, time.time()) if url else None
        return HAS_WEBHOOK if url else None

    async def _apply_options(self, inbox: Inbox) -> None:
        """Register `webhook_url`. Once that option is gone, remove this webhook and no other."""
        url, secret = self._options.webhook_url, self._options.webhook_secret
        recorded = inbox.cursor(_OWN_WEBHOOK) or ""
        if url and secret:
            # Once in a run, since the secret cannot be read back. More would start a tug of war.
            if not self._has_registered:
                await register(self._api, url, secret)
                self._has_registered = True
        elif recorded and recorded == _digest((await self._api.ask("getWebhookInfo"))["url"].text):
            await self._api.ask("deleteWebhook")
        if recorded != _digest(url):
            await inbox.store(Page(cursor=_digest(url), stream=_OWN_WEBHOOK))

    async def _check_webhook(self, plan: Plan) -> None:
        info = await self._api.ask("getWebhookInfo")
        if not (url := info["url"].text):
            raise _NoWebhook
        if self._options.webhook_url not in (None, url) and not plan.pushed:
            raise TransportError(_TAKEN)
        if fault := delivery_fault(info, time.time()):
            raise TransportError(fault)

    async def _poll(self, bot: Identity, inbox: Inbox, wait: int) -> bool:
        arguments: dict[str, Any] = {"timeout": wait, "allowed_updates": WANTED}
        # Asking with an offset confirms what came before it, so only a stored one is ever used.
        if (offset := _offset(inbox.cursor(), time.time())) is not None:
            arguments["offset"] = offset
        response = await self._api.post(Call("getUpdates", arguments), timeout=wait + GRACE)
        updates, now = result_of(response).elements, time.time()
        ids = [id_ for update in updates if (id_ := update["update_id"].integer) is not None]
        cursor = f"{max(ids) + 1}@{now:.0f}" if ids else None
        await inbox.store(attrs.evolve(page_of(updates, bot, now), cursor=cursor))
        return bool(ids) and max(ids) + 1 != offset


def _digest(url: str | None) -> str:
    """The URL itself is not stored, since its path may be a secret."""
    return hashlib.sha256(url.encode(errors="replace")).hexdigest() if url else ""


def _offset(cursor: str | None, now: float) -> int | None:
    """The offset in a cursor, for as long as the updates that it confirms can exist.

    After a quiet week the next id is random, and a stale offset above it would confirm it unseen.
    """
    if cursor is None:
        return None
    offset, _, stored_at = cursor.partition("@")
    return int(offset) if now - int(stored_at) < _UPDATE_LIFETIME else None
