"""Operations that read what happened. They need no agent and no running account."""

import math
from collections.abc import Callable
from typing import TypeVar

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Message
from trilogue.domain.outbox import Delivery
from trilogue.domain.requests.administration import ReceiptGet
from trilogue.domain.requests.common import InScope
from trilogue.domain.requests.conversations import (
    CustomerList,
    GenerationList,
    HistoryList,
    SessionLog,
)
from trilogue.domain.requests.replies import OutboxList
from trilogue.domain.scopes import Scope
from trilogue.domain.views import Customer, Listing, LogEntry, Receipt, SessionStatus
from trilogue.storage import customers, messages, receipts, replies, scopes, sessions, setups

from .call import Call
from .configuration import status_of

T = TypeVar("T")


async def customer_list(call: Call, request: CustomerList) -> Listing[Customer]:
    store = call.services.store
    store.read(setups.check_known, request.account)
    time, _, scope_id = (request.cursor or f"{math.inf}:0").partition(":")
    try:
        before = float(time), _position(scope_id or "?")
    except ValueError:
        raise _bad_cursor() from None
    return await store.scan(customers.page, request.account, request.search, before, request.limit)


async def history_list(call: Call, request: HistoryList) -> Listing[Message]:
    if (scope := _find(call, request)) is None:
        return Listing([])
    arguments = scope.id, _position(request.cursor), request.limit + 1, request.search, False
    found = await call.services.store.scan(messages.latest, *arguments)
    return _page(found, request.limit, lambda message: message.seq)


async def outbox_list(call: Call, request: OutboxList) -> Listing[Delivery]:
    if (scope := _find(call, request)) is None:
        return Listing([])
    arguments = scope.id, _position(request.cursor), request.limit + 1
    found = await call.services.store.scan(replies.latest, *arguments)
    page = _page(found, request.limit, lambda reply: reply.id)
    return Listing([reply.delivery() for reply in page.items], page.next)


async def generation_list(call: Call, request: GenerationList) -> Listing[SessionStatus]:
    store = call.services.store
    if (scope := _find(call, request)) is None:
        return Listing([])
    setup = store.read(setups.load, scope.account)
    account_status = await status_of(call, setup.account) if setup else None
    return Listing(
        [
            SessionStatus(
                id=record.session,
                generation=number,
                current=record.session == scope.session,
                workspace=record.workspace,
                preset=record.preset,
                route_id=record.route,
                account=scope.account,
                kind=scope.kind,
                conversation=scope.conversation,
                thread=scope.thread,
                title=store.read(customers.title, scope.id),
                account_status=account_status,
            )
            for number, record in enumerate(store.read(sessions.generations, scope.id), 1)
        ]
    )


async def session_log(call: Call, request: SessionLog) -> Listing[LogEntry]:
    store = call.services.store
    if store.read(sessions.generation, request.session) is None:
        raise TrilogueError(Code.SESSION_NOT_FOUND, f"There is no session {request.session!r}.")
    arguments = request.session, _position(request.cursor), request.limit + 1
    found = await store.scan(sessions.latest, *arguments)
    return _page(found, request.limit, lambda entry: entry.position)


async def receipt_get(call: Call, request: ReceiptGet) -> Receipt:
    await call.services.store.flush()  # The uncertain call may still be in the queue.
    return call.services.store.read(receipts.get, request.operation_id)


def _find(call: Call, request: InScope) -> Scope | None:
    call.services.store.read(setups.check_known, request.account)
    return call.services.store.read(scopes.find, *request.name)


def _page(found: list[T], limit: int, position: Callable[[T], int]) -> Listing[T]:
    """The last `limit` items. One more was asked for, to learn whether there are older ones."""
    items = found[-limit:]
    return Listing(items, str(position(items[0])) if len(found) > limit else None)


def _position(cursor: str | None) -> int:
    if cursor is None:
        return messages.LAST
    if not cursor.isdecimal() or len(cursor) > 18:
        raise _bad_cursor()
    return int(cursor)


def _bad_cursor() -> TrilogueError:
    return TrilogueError(Code.INVALID, "Bad value for 'cursor': pass the `next` of a page.")
