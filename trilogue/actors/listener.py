"""The listener actor: proves an account's identity, and stores what its platform delivers."""

import functools
from collections.abc import Awaitable, Callable
from typing import NoReturn

import attrs
import structlog
import trio

from trilogue.domain.accounts import Authorization, Identity, ListenerStatus, Plan
from trilogue.domain.errors import StoreUnavailable, first_cause
from trilogue.domain.messages import Page
from trilogue.domain.senders import page_order
from trilogue.storage import setups
from trilogue.storage.writes import enrolling, inbox
from trilogue.supervision import Backoff, Restart, RestartPolicy
from trilogue.transports.protocol import Connection, TransportError, Unauthorized, describe_fault

from .context import Services

_log = structlog.get_logger("trilogue")

RECONNECT = RestartPolicy(Restart.TRANSIENT, budget=None, window=15, backoff=Backoff(0.25, 30))

_CHUNK = 200  # Messages in one write, so that a huge page does not hold up the event loop.
_IDENTIFY_TIMEOUT = 30.0


async def identify(connection: Connection) -> Identity:
    with trio.move_on_after(_IDENTIFY_TIMEOUT):
        return await connection.identify()
    raise TransportError("The platform did not answer in time")


class Listener:
    """Each run is supervised under `RECONNECT`: it raises to be retried, and returns to stop."""

    def __init__(
        self, services: Services, account: str, connection: Connection, heard_back: trio.Event
    ) -> None:
        self.status = ListenerStatus("starting")
        self._heard_back = heard_back
        """Set once the first contact has worked or failed, or if there is to be none."""
        self._services, self._account, self._connection = services, account, connection
        self._cursors: dict[str, str | None] = {}

    async def verify(self) -> None:
        await self._guard(self._identify)

    async def refresh(self) -> None:
        """Verify again, with no retry, and with no effect on a listener that is running."""
        try:
            await self._identify()
        except Unauthorized as error:
            await self._reject(describe_fault(error, self._services.secrets))
        except StoreUnavailable:
            raise
        except Exception as error:
            raise TransportError(describe_fault(error, self._services.secrets)) from None

    async def listen(self, plan: Plan) -> None:
        self._cursors.clear()
        await self._guard(functools.partial(self._listen, plan))

    def show(self, status: ListenerStatus) -> None:
        before, self.status = (
            self.status,
            attrs.evolve(status, last_poll_at=self.status.last_poll_at),
        )
        if status.state != "starting":
            self._heard_back.set()
        if (before.state, before.reason) != (status.state, status.reason):
            log = _log.warning if status.state in ("reconnecting", "failed") else _log.info
            cause = {"reason": status.reason} if status.reason else {}
            log(f"listener {status.state}", account=self._account, **cause)
            self._services.feed.publish_listener(self._account, self.status)

    def cursor(self, stream: str = "") -> str | None:
        if stream not in self._cursors:
            self._cursors[stream] = self._services.store.read(setups.cursor, self._account, stream)
        return self._cursors[stream]

    async def store(self, page: Page) -> None:
        observed, store = self.cursor(page.stream), self._services.store
        if page.messages or page.alerts or page.cursor not in (None, observed):
            messages = sorted(page.messages, key=page_order)
            *chunks, last = [
                messages[at : at + _CHUNK] for at in range(0, len(messages) or 1, _CHUNK)
            ]
            for chunk in chunks:
                await store.write(
                    inbox.store_page, self._account, Page(chunk, None, page.stream), observed
                )
            final = Page(last, page.cursor, page.stream, page.alerts)
            await store.write(inbox.store_page, self._account, final, observed)
            self._cursors[page.stream] = observed if page.cursor is None else page.cursor
        else:
            await trio.lowlevel.checkpoint()
        if self.status.state != "running":
            self.show(ListenerStatus("running"))
        self.status = ListenerStatus("running", None, self._services.world.now())

    async def _identify(self) -> None:
        identity = await identify(self._connection)
        await self._services.store.write(enrolling.record_check, self._account, identity)

    async def _reject(self, cause: str) -> None:
        verdict = Authorization("required", cause)
        await self._services.store.write(enrolling.record_check, self._account, verdict)

    async def _listen(self, plan: Plan) -> NoReturn:
        await self._connection.listen(plan, self)
        raise TransportError("The connection ended")

    async def _guard(self, contact: Callable[[], Awaitable[None]]) -> None:
        """Turn a transport's exception into a status, and into one that is safe to log."""
        try:
            return await contact()
        except Exception as raised:
            error = first_cause(raised)
        await (
            trio.lowlevel.checkpoint_if_cancelled()
        )  # A stopped listener's last words are ignored.
        if isinstance(error, StoreUnavailable):
            raise error
        cause = describe_fault(error, self._services.secrets)
        if isinstance(error, Unauthorized):
            return await self._reject(cause)
        self.show(ListenerStatus("reconnecting", cause))
        if not isinstance(error, TransportError):
            stack = self._services.secrets.describe(error)["stack"]
            _log.error("transport failed", account=self._account, error=cause, stack=stack)
        elif error.retry_after:
            await trio.sleep(error.retry_after)
        raise TransportError(cause)
