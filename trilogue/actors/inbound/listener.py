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
from trilogue.storage import messages, scopes, setups
from trilogue.storage.writes.setup import account_edits
from trilogue.supervision import Backoff, Restart, RestartPolicy
from trilogue.transports.protocol import Connection, TransportError, Unauthorized, describe_fault

from ..context import Services
from ..seats import Seats
from .inflow import store_page

_log = structlog.get_logger("trilogue")

RECONNECT = RestartPolicy(Restart.TRANSIENT, budget=None, window=15, backoff=Backoff(0.25, 30))

_IDENTIFY_TIMEOUT = 30.0


async def identify(connection: Connection) -> Identity:
    with trio.move_on_after(_IDENTIFY_TIMEOUT):
        return await connection.identify()
    raise TransportError("The platform did not answer in time")


class Listener:
    """Each run is supervised under `RECONNECT`: it raises to be retried, and returns to stop."""

    _seats: Seats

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
            await self._reject(error)
        except StoreUnavailable:
            raise
        except Exception as error:
            raise TransportError(describe_fault(error, self._services.secrets)) from None

    async def listen(self, plan: Plan, seats: Seats) -> None:
        self._seats = seats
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

    def holds(self, conversation: str, thread: str, message_id: str) -> bool:
        read = self._services.store.read
        scope = read(scopes.find, self._account, conversation, thread)
        return bool(scope and read(messages.by_id, scope.id, message_id))

    async def store(self, page: Page) -> None:
        observed = self.cursor(page.stream)
        if not page.is_empty or page.cursor not in (None, observed):
            await store_page(self._services.store, self._account, page, observed)
            self._cursors[page.stream] = observed if page.cursor is None else page.cursor
            await self._seats.keep_pace(len(page.messages))
        else:
            await trio.lowlevel.checkpoint()
        if self.status.state != "running":
            self.show(ListenerStatus("running"))
        self.status = ListenerStatus("running", None, self._services.world.now())

    async def _identify(self) -> None:
        identity = await identify(self._connection)
        await self._services.store.write(account_edits.record_check, self._account, identity)

    async def _reject(self, error: Unauthorized) -> None:
        verdict = Authorization(error.state, describe_fault(error, self._services.secrets))
        await self._services.store.write(account_edits.record_check, self._account, verdict)

    async def _listen(self, plan: Plan) -> NoReturn:
        await self._connection.listen(plan, self)
        raise TransportError("The connection ended")

    async def _guard(self, contact: Callable[[], Awaitable[None]]) -> None:
        """Turn a transport's exception into a status, and into one that is safe to log."""
        try:
            return await contact()
        except Exception as raised:
            error = first_cause(raised)
        # A stopped listener's last words are ignored.
        await trio.lowlevel.checkpoint_if_cancelled()
        if isinstance(error, StoreUnavailable):
            raise error
        cause = describe_fault(error, self._services.secrets)
        if isinstance(error, Unauthorized):
            return await self._reject(error)
        self.show(ListenerStatus("reconnecting", cause))
        if not isinstance(error, TransportError):
            stack = self._services.secrets.describe(error)["stack"]
            _log.error("transport failed", account=self._account, error=cause, stack=stack)
        elif error.retry_after:
            await trio.sleep(error.retry_after)
        raise TransportError(cause)
