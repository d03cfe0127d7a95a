"""One subscriber's stream: a snapshot or what it missed, and then events as they come."""

from collections.abc import Awaitable, Callable
from typing import Any

import trio

from trilogue.domain import events as wire
from trilogue.domain.access import INSPECTORS, Caller
from trilogue.domain.errors import StoreUnavailable
from trilogue.domain.views import AccountStatus, Customer
from trilogue.storage import customers, events, messages, replies, sessions, setups, workspaces
from trilogue.storage.store import Store
from trilogue.storage.transaction import Reader

from .feed import Feed, Located, Subscriber, filters_passed

ListAccounts = Callable[[str | None], Awaitable[list[AccountStatus]]]

_SNAPSHOT_CUSTOMERS = 50


class Frames:
    """An async iterator of frames. It raises `SubscriberDropped` if the stream ends early."""

    def __init__(self, feed: Feed, store: Store, subscriber: Subscriber) -> None:
        self._feed, self._store, self._subscriber = feed, store, subscriber
        self._first: wire.Frame | None = None
        self._replayed_to: int | None = None
        """Set while it is catching up from the store."""

    def _begin(self, after: int | None) -> tuple[int, bool]:
        """Fix where the stream starts. Tells that position, and whether it is the one asked for."""
        feed = self._feed
        if (
            after is not None
            and 0 <= after < feed.position
            and self._store.read(events.following, after)
        ):
            self._replayed_to = after
            return after, True
        feed.go_live(self._subscriber)
        return feed.position, after == feed.position

    async def open(self, after: int | None, list_accounts: ListAccounts) -> None:
        position, resumes = self._begin(after)
        account, conversation = self._subscriber.filter
        accounts = await list_accounts(account)
        if resumes:
            self._first = wire.Resumed(position=position, accounts=accounts)
            return
        reader = self._subscriber.caller.name
        self._first = wire.Snapshot(
            position=position,
            reason="new" if after is None else "expired",
            accounts=accounts,
            customers={
                a.name: self._store.read(_recent, reader, a.name, conversation) for a in accounts
            },
        )

    async def dropped(self) -> wire.SubscriberDropped:
        """Wait until the stream has been ended, which a consumer stuck in a write cannot see."""
        await self._subscriber.ended.wait()
        return wire.SubscriberDropped(self._subscriber.reason)

    def __aiter__(self) -> "Frames":
        return self

    async def __anext__(self) -> wire.Frame:
        if self._subscriber.queue or self._first:
            await trio.lowlevel.checkpoint()
        return await self.take()

    async def take(self) -> wire.Frame:
        """The next frame, with no checkpoint if one is at hand: for a caller that has its own."""
        subscriber = self._subscriber
        if self._first:
            first, self._first = self._first, None
            return first
        try:
            while not (subscriber.queue or subscriber.reason):
                if self._replayed_to is None:
                    await subscriber.bell.receive()
                else:
                    await trio.lowlevel.checkpoint()
                    self._replay_one_commit(self._replayed_to)
            if not subscriber.reason:
                event = subscriber.queue.popleft()
                if isinstance(event, wire.ListenerEvent):
                    return event
                return self._store.read(_join, event, subscriber.caller)
        except StoreUnavailable as error:
            subscriber.drop(error.message)
        raise wire.SubscriberDropped(subscriber.reason)

    def _replay_one_commit(self, after: int) -> None:
        feed, subscriber = self._feed, self._subscriber
        published = self._store.read(events.following, after)
        if published is None:
            subscriber.drop("The events that it was catching up on have expired.")
            return
        for event in feed.locate(published, subscriber.types):
            if subscriber.filter in filters_passed(event.name):
                subscriber.queue.append(event)
        self._replayed_to = after + len(published.refs)
        if self._replayed_to >= feed.position:
            self._replayed_to = None
            feed.go_live(subscriber)


def _recent(db: Reader, reader: str, account: str, conversation: str | None) -> list[Customer]:
    if conversation:
        return customers.in_conversation(db, reader, account, conversation)
    return customers.page(
        db, reader, account, None, False, customers.NEWEST, _SNAPSHOT_CUSTOMERS
    ).items


def _join(db: Reader, event: Located, caller: Caller) -> wire.Event:
    """Fill an event in from the rows that it refers to."""
    kind, scope_id, key, detail = event.ref
    when: dict[str, Any] = {"position": event.position, "at": event.at}
    if kind == "workspaces":
        return wire.WorkspacesEvent(**when, workspaces=workspaces.listed(db))
    if kind == "account":
        setup = setups.load(db, key)
        routes = list(setup.routes.values()) if setup and caller.role in INSPECTORS else []
        record = setup.account if setup else None
        return wire.AccountEvent(**when, account=key, record=record, routes=routes)
    where: dict[str, Any] = when | dict(
        zip(("account", "conversation", "thread"), event.name, strict=True)
    )
    if kind == "message":
        return wire.MessageEvent(**where, message=messages.by_seq(db, scope_id, [key])[0])
    if kind == "log":
        first, last = detail
        entries = sessions.latest(db, key, last + 1, last + 1 - first)
        return wire.LogEvent(**where, session=key, entries=entries)
    if kind == "reply":
        reply = replies.get(db, key)
        assert reply is not None
        reply.state, reply.reason, reply.awaits_approval = detail  # The row may have moved on.
        return wire.ReplyEvent(**where, reply=reply.delivery())
    return wire.CustomerEvent(
        **where, customer=customers.get(db, caller.name, scope_id), raised=key
    )
