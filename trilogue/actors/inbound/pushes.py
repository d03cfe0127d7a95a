"""Webhooks: finding a slug's endpoint, checking a push, and storing it before it is answered."""

import contextlib
import functools
import weakref
from collections.abc import Mapping

import attrs
import trio

from trilogue.domain.accounts import AccountRecord, Identity
from trilogue.domain.endpoints import (
    USUAL_MODE,
    Endpoint,
    EndpointRecord,
    EndpointSettings,
    Mode,
    Routed,
    secret_key,
    summary,
)
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Page
from trilogue.storage import endpoints, setups
from trilogue.storage.writes.setup import endpoint_edits
from trilogue.supervision import take_slot
from trilogue.transports.capabilities import traits_of
from trilogue.transports.webhook import (
    BadSignature,
    Challenge,
    Dialect,
    Hook,
    Malformed,
    Push,
    Receiver,
)

from ..accounts import Accounts
from ..context import Services
from .inflow import store_page

MOST_AT_ONCE = 5000
"""Pushes that may wait for the store. Past that, the platform is told to try again."""
_FROM_ONE_AT_ONCE = 2  # The rest of a conversation's flood waits, and so costs the others no time.
_OTHER_ACCOUNT = Routed("ignored", reason="unknown_recipient")


@attrs.frozen
class Door:
    """Where a push goes, and what it must show."""

    account: AccountRecord
    dialect: Dialect
    hook: Hook | None
    """If absent, it takes a bearer token."""
    endpoint: EndpointRecord | None = None


class Pushes:
    def __init__(
        self, services: Services, accounts: Accounts, declared: Mapping[str, Endpoint]
    ) -> None:
        self._services, self._accounts = services, accounts
        self._declared = {
            slug: services.secrets.read(endpoint.secret_env, "the endpoint's secret")
            for slug, endpoint in declared.items()
            if endpoint.secret_env
        }
        self._under_way = 0
        self._slots = weakref.WeakValueDictionary[tuple[str, str], trio.Semaphore]()

    def now(self) -> float:
        return self._services.world.now()

    def door(self, slug: str) -> Door:
        """An endpoint of that slug, or else the own webhook of an account of that name."""
        endpoint, dialect_of = self._services.store.read(endpoints.get, slug), self._dialect
        if endpoint and endpoint.enabled:
            account = self._account(endpoint.alias)
            return Door(account, dialect_of(endpoint.provider), self._hook(endpoint), endpoint)
        if endpoint is None and (hook := self._own_hook(slug)):
            account = self._account(slug)
            return Door(account, dialect_of(account.platform), hook)
        is_starting = endpoint is None and self._accounts.get(slug) is None
        if is_starting and self._services.store.read(setups.load, slug):
            raise _unavailable(f"The account {slug!r} is not running.")
        raise TrilogueError(Code.ENDPOINT_NOT_FOUND, "There is no such endpoint.")

    async def native_door(self, alias: str, push: Push) -> Door:
        """For `POST /inbound`. An alias with no account gets one that only receives."""
        dialect, store = self._accounts.transports.dialect("native"), self._services.store
        address = functools.partial(self._accounts.transports.address, "native")
        if not dialect.read(push, Receiver(identity=Identity(""), address=address)):
            raise Malformed("missing_text")
        if self._accounts.get(alias) is None and store.read(setups.load, alias) is None:
            wanted = EndpointSettings(provider="native", alias=alias)
            await store.write(endpoint_edits.ensure_account, wanted)
            self._accounts.start(alias)
        return Door(self._account(alias), dialect, None)

    async def receive(self, door: Door, push: Push, mode: Mode | None) -> Challenge | Routed:
        """Raises `BadSignature`, `Malformed`, or a `TrilogueError` that is worth a retry."""
        account, endpoint, services = door.account, door.endpoint, self._services
        if door.hook:
            door.dialect.verify(push, door.hook)
        if account.identity is None or not account.identity.proven:
            raise _unavailable(f"The account {account.name!r} has yet to prove its identity.")
        receiver = Receiver(
            identity=account.identity,
            source=endpoint.source if endpoint else None,
            address=functools.partial(self._accounts.transports.address, account.platform),
        )
        pages = door.dialect.read(push, receiver)
        if isinstance(pages, Challenge):
            return pages
        actor, count = self._accounts.get(account.name), sum(len(page.messages) for page in pages)
        if (actor and not await actor.seats.keep_pace(count)) or self._under_way >= MOST_AT_ONCE:
            raise TrilogueError(Code.TOO_MANY, "The runtime is behind. Try again shortly.")
        if endpoint and (endpoint.lastSeenTs or 0) < (push.now - 1) * 1000:
            services.store.post(endpoints.note_seen, endpoint.slug)
        mode, results = mode or (endpoint.mode if endpoint else USUAL_MODE), []
        self._under_way += 1
        try:
            for page in pages:
                if (name := self._addressee(door, push, page)) is None:
                    results.append(_OTHER_ACCOUNT)
                elif not page.is_empty:
                    results += await self._store(name, page, mode)
        finally:
            self._under_way -= 1
        return summary(results)

    async def _store(self, account: str, page: Page, mode: Mode) -> list[Routed]:
        key = account, page.messages[0].conversation if page.messages else ""
        slots = self._slots.setdefault(key, trio.Semaphore(_FROM_ONE_AT_ONCE))
        await take_slot(slots)
        try:
            return await store_page(self._services.store, account, page, None, mode)
        finally:
            slots.release()

    def _addressee(self, door: Door, push: Push, page: Page) -> str | None:
        """One webhook may serve several accounts. Each takes only what its own secret signs."""
        own, store = door.account, self._services.store
        if own.identity and (not own.identity.id or page.addressee in ("", own.identity.id)):
            return own.name
        for other in store.read(setups.accounts):
            is_peer = other.platform == own.platform
            if is_peer and other.identity and other.identity.id == page.addressee:
                if self._accounts.get(other.name) is None:
                    raise _unavailable(f"The account {other.name!r} is not running.")
                hooks = map(self._hook, store.read(endpoints.listed, other.name))
                for hook in filter(None, (self._own_hook(other.name), *hooks)):
                    with contextlib.suppress(BadSignature):
                        door.dialect.verify(push, hook)
                        return other.name
        return None

    def _account(self, name: str) -> AccountRecord:
        actor = self._accounts.get(name)
        return (actor.setup if actor else self._services.store.read(setups.get, name)).account

    def _dialect(self, platform: str) -> Dialect:
        try:
            return self._accounts.transports.dialect(platform)
        except TrilogueError as error:
            raise _unavailable(error.message) from None

    def _own_hook(self, account: str) -> Hook | None:
        return traits_of(self._accounts.connection(account)).hook

    def _hook(self, endpoint: EndpointRecord) -> Hook | None:
        if not endpoint.has_secret:
            return None
        secret = self._declared.get(endpoint.slug)
        if secret is None and (filed := self._services.credentials.get(secret_key(endpoint.slug))):
            secret = self._services.secrets.adopt(filed["secret"])
        if secret is None:
            raise _unavailable("The endpoint's secret is missing. Create the endpoint again.")
        own = self._own_hook(endpoint.alias)
        return Hook(secret, own.verify_token if own else None)


def _unavailable(problem: str) -> TrilogueError:
    return TrilogueError(Code.ACCOUNT_UNAVAILABLE, problem)
