"""The notifier: follows the change feed, and tells each `notify` target what needs a person."""

import contextlib
import math
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

import attrs
import structlog
import trio

from trilogue.domain import events
from trilogue.domain.access import NOTIFIER, Caller
from trilogue.domain.accounts import ListenerStatus
from trilogue.domain.errors import blaming, misconfigured, suggest
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.notices import Bookmark, Digest, Notice
from trilogue.domain.outbox import Draft
from trilogue.domain.scopes import ScopeName
from trilogue.domain.secrets import Secret, Secrets
from trilogue.domain.settings import Notify
from trilogue.storage import notices, setups
from trilogue.storage.transaction import to_json
from trilogue.storage.writes import sending
from trilogue.supervision import Backoff, RestartPolicy, open_supervisor
from trilogue.transports import Connection, TransportError
from trilogue.transports.http import HttpClient, http_url

from ..context import Services

_log = structlog.get_logger("trilogue")

_QUIET = 60.0  # After a notice, news gathers for this long.
_IDLE = 600.0
_ACCOUNT_RETRY = 1.0
_WEBHOOK_RETRY = Backoff(1, 300)
_RESUBSCRIBE = RestartPolicy(budget=None, backoff=Backoff(0.1, 30))


class Subscribe(Protocol):
    def __call__(
        self, subscription: events.Subscription, /, *, caller: Caller
    ) -> AbstractAsyncContextManager[AsyncIterator[events.Frame]]: ...


def check_notify(targets: Sequence[Notify], accounts: Collection[str], secrets: Secrets) -> None:
    """Raise `TrilogueError` for the first target that could never be reached."""
    for number, target in enumerate(targets, 1):
        with blaming(f"notify {number}"):
            if target in targets[: number - 1]:
                raise misconfigured("An earlier target is the same.")
            if target.webhook_env and not (target.account or target.conversation):
                _webhook_url(secrets, target.webhook_env)
            elif target.webhook_env or not (target.account and target.conversation):
                raise misconfigured("Give either 'account' and 'conversation', or 'webhook_env'.")
            elif target.account not in accounts:
                hint = suggest(target.account, accounts)
                raise misconfigured(f"There is no account {target.account!r}. {hint}")


@attrs.frozen
class Notifier:
    services: Services
    targets: Sequence[Notify]
    console_url: str | None
    subscribe: Subscribe
    get_connection: Callable[[str], Connection | None]

    async def run(self) -> None:
        """Give each target an actor and a place in the feed, so that none holds up another."""
        async with open_supervisor("notifier") as supervisor:
            for number, target in enumerate(self.targets, 1):
                supervisor.start(f"target {number}", _Teller(self, target).run, _RESUBSCRIBE)
                of_sessions = _Teller(self, target, SESSIONS)  # The whole feed leaves them out.
                supervisor.start(f"target {number}, sessions", of_sessions.run, _RESUBSCRIBE)
            await trio.sleep_forever()


class _Teller:
    """Keeps one target informed. Each run starts from the target's stored bookmark."""

    def __init__(self, notifier: Notifier, target: Notify, account: str | None = None) -> None:
        self._notifier, self._target, self._account = notifier, target, account
        self._store, self._world = notifier.services.store, notifier.services.world
        self._key = to_json(target.webhook_env or _chat(target)) + (account or "")
        self._quiet_until = -math.inf
        self._position: int | None = None

    async def run(self) -> None:
        notifier, told = self._notifier, self._store.read(notices.bookmark, self._key)
        chats = {_chat(target) for target in notifier.targets if not target.webhook_env}
        digest, self._position = Digest(told, chats, notifier.console_url), told.position
        wanted = events.Subscription(
            account=self._account, types=("customer", "listener", "account"), after=told.position
        )
        with contextlib.suppress(events.SubscriberDropped):
            async with notifier.subscribe(wanted, caller=Caller(NOTIFIER)) as frames:
                while True:
                    await self._step(digest, frames)

    async def _step(self, digest: Digest, frames: AsyncIterator[events.Frame]) -> None:
        if digest.told.unsent:
            await self._post(digest.told.unsent)
            await self._save(digest, attrs.evolve(digest.told, unsent=None))
            self._keep_quiet(_QUIET)
        wait = max(digest.due_at() - self._world.now(), self._quiet_until - trio.current_time(), 0)
        head = self._notifier.services.feed.position
        with trio.move_on_after(min(wait, _IDLE)) as waiting:
            frame = await anext(frames)
        if not waiting.cancelled_caught:
            await self._note(digest, frame)
        elif wait < _IDLE:
            await self._tell(digest)
        elif head != digest.told.position:
            # Nothing up to `head` was for us, so a restart need not read through it.
            self._position = head
            await self._save(digest, attrs.evolve(digest.told, position=head))

    async def _note(self, digest: Digest, frame: events.Frame) -> None:
        match frame:
            case events.Snapshot():
                self._position = frame.position
                digest.note_accounts(frame.accounts, self._world.now())
                if self._account is None:  # This counts sessions too.
                    digest.standing = await self._store.scan(notices.count_flagged)
                if not digest.standing:
                    await self._save(digest, attrs.evolve(digest.told, position=frame.position))
            case events.Resumed():
                digest.note_accounts(frame.accounts, self._world.now())
            case events.CustomerEvent():
                self._position = frame.position
                digest.note_customer(frame)
            case events.ListenerEvent():
                digest.note_listener(frame.account, frame.listener, frame.at)
            case events.AccountEvent(record=None):
                digest.note_listener(frame.account, ListenerStatus("stopped"), frame.at)

    async def _tell(self, digest: Digest) -> None:
        text, down = digest.compose(self._world.now())
        if not text:
            return
        notice, mark = Notice(self._world.new_id("notice"), text), Bookmark(self._position, down)
        if self._target.webhook_env:
            await self._save(digest, attrs.evolve(mark, unsent=notice))
        elif await self._queue(notice, mark):
            digest.mark_told(mark)
            self._keep_quiet(_QUIET)
        else:
            self._keep_quiet(_ACCOUNT_RETRY)

    async def _queue(self, notice: Notice, mark: Bookmark) -> bool:
        chat = _chat(self._target)
        connection = self._notifier.get_connection(chat[0])
        if connection is None or not self._store.read(setups.can_send, chat[0]):
            return False
        draft = Draft(notice.id, NOTIFIER, notice.text, tuple(connection.split(notice.text, False)))
        return await self._store.write(sending.register_notice, chat, draft, self._key, mark)

    async def _post(self, notice: Notice) -> None:
        """Try until the webhook accepts the notice."""
        variable, failures = str(self._target.webhook_env), 0
        url = _webhook_url(self._notifier.services.secrets, variable)
        while True:
            try:
                return await _post_once(url, notice)
            except TransportError as error:
                failures += 1
                _log.warning("notice not delivered", webhook_env=variable, reason=str(error))
                delay = _WEBHOOK_RETRY.delay(failures, self._world.chance)
                await trio.sleep(max(delay, min(error.retry_after or 0, _WEBHOOK_RETRY.cap)))

    async def _save(self, digest: Digest, mark: Bookmark) -> None:
        await self._store.write(notices.save, self._key, mark)
        digest.mark_told(mark)

    def _keep_quiet(self, seconds: float) -> None:
        self._quiet_until = trio.current_time() + seconds


async def _post_once(url: Secret, notice: Notice) -> None:
    async with contextlib.aclosing(HttpClient()) as http:
        response = await http.request("POST", url.reveal(), json=attrs.asdict(notice))
    if not 200 <= response.status < 300:
        raise TransportError(f"HTTP {response.status}", retry_after=response.retry_after)


def _chat(target: Notify) -> ScopeName:
    return str(target.account), str(target.conversation), ""


def _webhook_url(secrets: Secrets, variable: str) -> Secret:
    url = secrets.read(variable, "a webhook's URL")
    try:
        http_url(url.reveal().partition("?")[0])
    except ValueError:
        raise misconfigured(f"{variable} should hold an http(s) URL with no password.") from None
    return url
