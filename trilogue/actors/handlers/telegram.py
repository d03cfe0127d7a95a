"""The gateway's tools that are named after Telegram. They are shorthands for other operations."""

import contextlib
import hashlib
import secrets
from collections.abc import Mapping
from typing import Any, Protocol, cast
from urllib.parse import urlsplit

import trio

from trilogue.domain.accounts import AccountRecord
from trilogue.domain.contacts import BotToken, BotWebhook
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import transmitter as requests
from trilogue.domain.requests.endpoints import InboundEndpointCreate
from trilogue.domain.secrets import Secret
from trilogue.domain.shapes import build
from trilogue.storage import endpoints, setups
from trilogue.storage.writes.setup import endpoint_edits
from trilogue.transports.protocol import TransportError, describe_fault

from .call import Call

_PLATFORM = "telegram"
_START_TIME = 10.0


class _Bot(Protocol):
    async def set_webhook(self, url: str, secret: Secret) -> None: ...


def start_link(account: AccountRecord, code: str) -> str | None:
    """Opens a chat with the bot, whose Start button then sends the code."""
    handles = account.identity.handles if account.identity else ()
    is_bot = account.platform == _PLATFORM and handles
    return f"https://t.me/{handles[0]}?start={code}" if is_bot else None


async def telegram_bot_token_set(call: Call, request: requests.TelegramBotTokenSet) -> BotToken:
    alias, token = request.alias, {"token": request.token}
    if _bot(call, alias):
        kept = call.keyring.get(alias)
        await _run(call, "account_reauthorize", {"account": alias, "secrets": {**kept, **token}})
    else:
        options = {"base_url": request.base_url} if request.base_url else {}
        wanted = {"name": alias, "platform": _PLATFORM, "secrets": token, "options": options}
        setup = await _run(call, "account_preview", wanted)
        await _run(call, "account_confirm", {"setup_id": setup.setup_id})
    with trio.move_on_after(_START_TIME):  # So that the very next call can use it.
        await call.accounts.wait_for(alias)
    return _described(alias, request.token)


async def telegram_bot_token_status(
    call: Call, request: requests.TelegramBotTokenStatus
) -> BotToken:
    account = _bot(call, request.alias)
    if account and account.declared:
        token = call.services.world.environ.get(account.options["token_env"])
    else:
        token = call.keyring.get(request.alias).get("token") if account else None
    return _described(request.alias, token)


async def telegram_bot_set_webhook(
    call: Call, request: requests.TelegramBotSetWebhook
) -> BotWebhook:
    call.caller.check_account(None)
    alias, store = request.alias, call.services.store
    if _bot(call, alias) is None:
        problem = f"There is no bot {alias!r}. Add it with telegram_bot_token_set."
        raise TrilogueError(Code.ACCOUNT_NOT_FOUND, problem)
    own = (each.slug for each in store.read(endpoints.listed, alias) if each.provider == _PLATFORM)
    slug = _slug(request.url) or next(own, alias)  # A proxy may serve it under another path.
    old = store.read(endpoints.get, slug)
    if old and (old.alias, old.provider) != (alias, _PLATFORM):
        raise TrilogueError(Code.CONFLICT, f"The endpoint {slug!r} is not this bot's.")
    current = None
    with contextlib.suppress(TrilogueError):  # There is no such door yet.
        door = call.pushes.door(slug)
        current = door.hook.secret.reveal() if door.hook and door.account.name == alias else None
    secret = request.secret_token or current or secrets.token_hex(32)
    wanted = {"slug": slug, "provider": _PLATFORM, "alias": alias, "secret": secret}
    wanted |= {"mode": old.mode} if old else {}
    if secret != current:
        store.read(
            endpoint_edits.check, slug, build(InboundEndpointCreate, wanted), call.declared_in
        )
    # Telegram first: if it refuses, the webhook that works keeps its secret. It retries a push.
    bot = cast(_Bot, call.running(alias).connection)
    try:
        await bot.set_webhook(request.url, call.services.secrets.adopt(secret))
    except TransportError as error:
        cause = describe_fault(error, call.services.secrets).rstrip(".")
        raise TrilogueError(Code.INVALID, f"The webhook was not set: {cause}.") from None
    if secret != current:
        await _run(call, "inbound_endpoint_create", wanted)
    shown = None if secret in (current, request.secret_token) else secret
    return BotWebhook(alias=alias, url=request.url, path=f"/inbound/{slug}", secret_token=shown)


def _slug(url: str) -> str:
    try:
        _, found, slug = urlsplit(url).path.rpartition("/inbound/")
    except ValueError:
        raise TrilogueError(Code.INVALID, "Bad value for 'url': it is no URL.") from None
    return slug if found else ""


def _bot(call: Call, alias: str) -> AccountRecord | None:
    setup = call.services.store.read(setups.load, alias)
    is_bot = setup and setup.account.platform == _PLATFORM and not setup.account.receive_only
    return setup.account if setup and is_bot else None


def _described(alias: str, token: str | None) -> BotToken:
    if not (token := (token or "").strip()):
        return BotToken(configured=False, alias=alias)
    digest = hashlib.sha256(token.encode()).hexdigest()
    return BotToken(configured=True, alias=alias, fingerprint=digest[:16], last4=token[-4:])


async def _run(call: Call, operation: str, arguments: Mapping[str, Any]) -> Any:
    return await call.services.gateway.dispatch(operation, arguments, call.caller)
