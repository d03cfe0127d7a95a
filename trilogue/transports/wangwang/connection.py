"""One merchant's link to its gateway."""

import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import structlog

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.discovery import Conversation
from trilogue.domain.messages import Page
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Refused, Sent
from trilogue.domain.views import Listing
from trilogue.transports import markup
from trilogue.transports.capabilities import Traits
from trilogue.transports.http import HttpClient, Response, secure_url
from trilogue.transports.loose import Loose
from trilogue.transports.polling import GRACE, long_poll
from trilogue.transports.protocol import Authorize, Inbox, TransportError, Unauthorized

from .answers import data_of, outcome_of, verdict_of
from .feed import FeedPage, WrongMerchant, read_page
from .signing import canonical_query, signature

_log = structlog.get_logger("trilogue")

NO_RECIPIENT = "WANGWANG_DIRECT_RECIPIENT_UNAVAILABLE"
_PAGE_SIZE = 100
_DISCOVERY_PAGES = 20


def _identifier(value: str | int) -> str:
    if not (text := str(value).strip()):
        raise ValueError("Expected an id that is not empty")
    return text


def _length(value: int) -> int:
    if value < 100:
        raise ValueError("Expected at least 100")
    return value


@attrs.frozen(kw_only=True)
class WangwangOptions:
    base_url: str = attrs.field(converter=secure_url)
    merchant_id: str = attrs.field(converter=_identifier)
    main_service_account_id: str = attrs.field(converter=_identifier)
    access_key_id: str = attrs.field(converter=_identifier)
    access_key_secret: Secret
    max_length: int = attrs.field(default=2000, converter=_length)
    """Characters in one message. Gateways state no limit."""


class WangwangTransport:
    platform = "wangwang"
    options = WangwangOptions

    def connect(self, options: WangwangOptions) -> "WangwangConnection":
        return WangwangConnection(options)


class WangwangConnection:
    traits = Traits(send_slots=16, recipient_error=NO_RECIPIENT)

    def __init__(self, options: WangwangOptions) -> None:
        self._options = options
        self._merchant = options.merchant_id
        self._http = HttpClient()

    async def identify(self) -> Identity:
        """No call says whose key this is, so only an event of the merchant's proves it."""
        try:
            page = await self._read(0)
        except WrongMerchant as error:
            raise Unauthorized(str(error), "failed") from None
        return Identity(self._merchant, self._merchant, proven=page.shows_merchant)

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await long_poll(functools.partial(self._poll, inbox))

    async def conversations(self, cursor: str | None) -> Listing[Conversation]:
        """Those in the next stretch of the feed. One that spans two stretches is listed in both."""
        since, titles = _since(cursor), dict[str, str]()
        for _ in range(_DISCOVERY_PAGES):
            page = await self._read(since)
            since = page.next_since
            for message in page.messages:
                titles[message.conversation] = message.title or titles.get(message.conversation, "")
            if not page.has_more:
                break
        found = [Conversation(conversation=c, kind="direct", title=t) for c, t in titles.items()]
        return Listing(found, str(since) if page.has_more else None)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return markup.split_plainly(text, markdown, self._options.max_length)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        if message.kind == "group":
            return Refused("WANGWANG_CONVERSATION_UNSUPPORTED: Wangwang has no groups")
        if not message.recipient:
            return Refused(f"{NO_RECIPIENT}: No buyer has written in this conversation")
        body = {
            "merchantId": self._merchant,
            "customerId": message.recipient,
            "content": markup.plain(message.text) if message.markdown else message.text,
            "userId": self._options.main_service_account_id,
        }
        headers = {
            "x-api-request-id": message.key,
            "content-type": "application/json;charset=utf-8",
        }
        response = await self._call("POST", "messages", "", headers, json=body, authorize=authorize)
        return outcome_of(response)

    async def look_up(self, message: Outgoing) -> Sent | Refused | None:
        query = {"requestId": message.key, "messageId": message.handle or None}
        try:
            return verdict_of(await self._get("messages/status", query))
        except TransportError:  # Not every gateway has this call, and an error proves nothing.
            return None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _poll(self, inbox: Inbox, wait: int) -> bool:
        since = _since(inbox.cursor())
        page = await self._read(since, wait)
        await inbox.store(Page(page.messages, str(page.next_since)))
        if (has_moved := page.next_since > since) and page.skipped:
            _log.warning("wangwang events skipped", merchant=self._merchant, count=page.skipped)
        return has_moved

    async def _read(self, since: int, wait: int = 0) -> FeedPage:
        query = {"sinceId": since, "limit": _PAGE_SIZE, "waitSeconds": wait}
        return read_page(await self._get("events", query, wait), self._merchant, since, time.time())

    async def _get(self, call: str, query: Mapping[str, str | int | None], wait: int = 0) -> Loose:
        encoded = canonical_query({"merchantId": self._merchant, **query})
        return data_of(await self._call("GET", call, encoded, {}, timeout=wait + GRACE))

    async def _call(
        self, method: str, call: str, query: str, headers: Mapping[str, str], **request: Any
    ) -> Response:
        options, path = self._options, f"/openapi/wangwang/{call}"
        timestamp = f"{time.time() * 1000:.0f}"
        signed = {
            "accept": "application/json",
            "x-api-access-key": options.access_key_id,
            "x-api-timestamp": timestamp,
            "x-api-signature": signature(options.access_key_secret, method, path, query, timestamp),
        }
        url = f"{options.base_url}{path}?{query}".removesuffix("?")
        return await self._http.request(method, url, headers={**signed, **headers}, **request)


def _since(cursor: str | None) -> int:
    if cursor and not (cursor.isdecimal() and len(cursor) < 20):
        raise TransportError("WANGWANG_CURSOR_INVALID: That is not a cursor of this feed")
    return int(cursor or 0)
