"""The change feed: hands each commit's events to the subscribers whose filters they pass."""

from collections import Counter, deque
from collections.abc import Container, Iterator

import attrs
import trio

from trilogue.domain.access import Caller, is_internal
from trilogue.domain.accounts import ListenerStatus
from trilogue.domain.changes import EventRef, Published
from trilogue.domain.errors import StoreUnavailable
from trilogue.domain.events import EVENT_TYPES, ListenerEvent, Subscription
from trilogue.domain.scopes import ScopeName
from trilogue.domain.settings import World
from trilogue.domain.simulations import PREFIX
from trilogue.storage import events, scopes
from trilogue.storage.store import Store
from trilogue.supervision import Mailbox

MOST_BEHIND = 10_000
_NAMES_KEPT = 20_000


@attrs.define
class Located:
    """A stored event, with the scope or the account that it is about."""

    position: int
    at: float
    ref: EventRef
    name: ScopeName


class Subscriber:
    def __init__(self, wanted: Subscription, caller: Caller) -> None:
        self.caller = caller
        self.filter = wanted.account or caller.account, wanted.conversation
        self.types = frozenset(wanted.types or EVENT_TYPES)
        if caller.role == "staff" or caller.account:
            self.types -= {"workspaces"}
        self.queue: deque[Located | ListenerEvent] = deque()
        self.held_back: dict[str, ListenerEvent] | None = {}
        """Until it is live: each listener's latest state, which the store cannot replay."""
        self.bell: Mailbox[None] = Mailbox(1)
        self.ended = trio.Event()
        self.reason = ""

    def offer(self, event: Located | ListenerEvent) -> None:
        if len(self.queue) >= MOST_BEHIND:
            self.drop(f"The subscriber fell {MOST_BEHIND} events behind.")
        elif not self.reason:
            self.queue.append(event)
            self.bell.offer(None)

    def drop(self, reason: str) -> None:
        self.reason = self.reason or reason
        self.queue.clear()
        self.ended.set()
        self.bell.offer(None)


def filters_passed(name: ScopeName) -> list[tuple[str | None, str | None]]:
    account, conversation, _ = name
    named = [(account, None), (account, conversation)]
    if not is_internal(account):
        return [(None, None), *named]
    return [(PREFIX, None), *named] if account.startswith(PREFIX) else [*named]


class Feed:
    def __init__(self, store: Store, world: World) -> None:
        self.position = store.read(events.last_position)
        self.subscribers: dict[Subscriber, None] = {}
        """All of them, the ones still catching up from the store included."""
        self._store, self._world = store, world
        self._live: dict[tuple[str | None, str | None], dict[Subscriber, None]] = {}
        self._wanted_types = Counter[str]()
        self._names: dict[int, ScopeName] = {}

    def go_live(self, subscriber: Subscriber) -> None:
        """From now on it gets each event after `position`."""
        self._live.setdefault(subscriber.filter, {})[subscriber] = None
        self._wanted_types.update(subscriber.types)
        for event in (subscriber.held_back or {}).values():
            subscriber.offer(attrs.evolve(event, position=self.position))
        subscriber.held_back = None

    def remove(self, subscriber: Subscriber) -> None:
        del self.subscribers[subscriber]
        if subscriber in (peers := self._live.get(subscriber.filter, {})):
            del peers[subscriber]
            self._wanted_types -= Counter(subscriber.types)
            if not peers:
                del self._live[subscriber.filter]

    def drop_all(self, reason: str, holder: str | None = None) -> None:
        for subscriber in self.subscribers:
            if holder in (None, subscriber.caller.name):
                subscriber.drop(reason)

    def publish(self, published: Published) -> None:
        if published.first != self.position + 1:  # A commit that seemed to fail is on disk.
            self.drop_all("The store was reopened.")
        self.position = published.first + len(published.refs) - 1
        if not self._live:
            return
        try:
            for event in self.locate(published, self._wanted_types):
                self._deliver(event.ref[0], event.name, event)
        except StoreUnavailable as error:
            self.drop_all(error.message)

    def publish_listener(self, account: str, status: ListenerStatus) -> None:
        now = self._world.now()
        event = ListenerEvent(position=self.position, at=now, account=account, listener=status)
        name = account, "", ""
        self._deliver("listener", name, event)
        for subscriber in self.subscribers:
            is_wanted = "listener" in subscriber.types and subscriber.filter in filters_passed(name)
            if is_wanted and subscriber.held_back is not None:
                subscriber.held_back[account] = event

    def locate(self, published: Published, types: Container[str]) -> Iterator[Located]:
        for position, ref in enumerate(published.refs, published.first):
            if ref[0] in types:
                name = self._name_of(ref[1]) if ref[1] else (ref[2] or "", "", "")
                yield Located(position, published.at, ref, name)

    def _deliver(self, event_type: str, name: ScopeName, event: Located | ListenerEvent) -> None:
        for passed in filters_passed(name):
            for subscriber in self._live.get(passed, ()):
                if event_type in subscriber.types:
                    subscriber.offer(event)

    def _name_of(self, scope_id: int) -> ScopeName:
        if scope_id not in self._names:
            if len(self._names) >= _NAMES_KEPT:
                self._names.clear()
            self._names[scope_id] = self._store.read(scopes.read, scope_id).name
        return self._names[scope_id]
