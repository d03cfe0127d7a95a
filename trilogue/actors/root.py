"""The root of the supervision tree, and the order in which its actors start and stop."""

import contextlib
import functools
from collections.abc import AsyncIterator
from typing import NoReturn

import structlog
import trio

from trilogue.domain.endpoints import secret_key
from trilogue.domain.errors import (
    Code,
    RuntimeFailed,
    StoreUnavailable,
    TrilogueError,
    blaming,
    first_cause,
)
from trilogue.domain.secrets import Secrets
from trilogue.storage import setups, workspaces
from trilogue.storage.writes.setup import endpoint_edits, route_edits
from trilogue.supervision import (
    Crash,
    Escalated,
    RestartPolicy,
    Supervisor,
    open_plain_nursery,
    open_supervisor,
)
from trilogue.transports import TransportError

from .accounts import KEEP_TRYING
from .context import Services
from .events.notifier import Notifier
from .expiries import Expiries
from .extension import Extension
from .handlers import Parts
from .setup.checking import Declaration

_log = structlog.get_logger("trilogue")
_FLUSH_WAIT = 1.0
_LOCK_WAIT = 30


@contextlib.asynccontextmanager
async def open_root(secrets: Secrets) -> AsyncIterator[Supervisor]:
    """A failure that reaches the root leaves the block as `RuntimeFailed`."""
    on_crash = functools.partial(_log_crash, secrets)
    try:
        async with open_supervisor("runtime", on_crash=on_crash) as supervisor:
            yield supervisor
    except Escalated as escalation:
        cause = secrets.describe(escalation.__cause__ or escalation)["error"]
        problem = f"Trilogue stopped, as {escalation.path} failed: {cause}"
        raise RuntimeFailed(problem) from escalation


async def start(
    parts: Parts,
    declared: Declaration,
    extension: Extension,
    notifier: Notifier,
    expiries: Expiries,
    offline: bool,
) -> None:
    """They stop in the reverse order, so each comes after those that it needs."""
    supervisor, services = parts.supervisor, parts.services
    supervisor.start("store", services.store.run, RestartPolicy(budget=0))
    async with open_plain_nursery() as nursery:
        nursery.start_soon(_limit_lockout, parts)
        await _apply(declared, services)
        nursery.cancel_scope.cancel()
    supervisor.start("onboarding", parts.onboarding.run)
    supervisor.start("logins", parts.logins.run)
    if services.tracer:
        supervisor.start("tracing", services.tracer.run, KEEP_TRYING)
    if notifier.targets:
        supervisor.start("notifier", notifier.run, KEEP_TRYING)
    services.servers.start(supervisor)
    supervisor.start("simulations", extension.run, KEEP_TRYING)
    supervisor.start("accounts", parts.accounts.run, KEEP_TRYING)
    if not offline:
        parts.watchers.start(supervisor)
        supervisor.start("expiries", expiries.run, KEEP_TRYING)


async def drain(parts: Parts) -> None:
    """Stop what makes new work, let running turns and sends finish, and store how they ended."""
    store = parts.services.store
    with trio.CancelScope(shield=True), contextlib.suppress(StoreUnavailable):
        await parts.watchers.stop()
        await parts.supervisor.stop("notifier")
        if not store.closed:
            with trio.move_on_after(parts.services.limits.drain_timeout):
                await parts.accounts.drain()
        await parts.supervisor.stop("accounts")
        with trio.move_on_after(_FLUSH_WAIT):
            await store.flush()


async def _limit_lockout(parts: Parts) -> NoReturn:
    """Writes wait for an outside lock for as long as it takes, but a start must not."""
    store, seconds = parts.services.store, 0
    while seconds < _LOCK_WAIT:
        await trio.sleep(1)
        seconds = seconds + 1 if store.fault else 0
        if seconds == 1:
            _log.warning("waiting for the store", reason=store.fault, seconds=_LOCK_WAIT)
    problem = f"Cannot use the database in {parts.data_dir}: {store.fault}. Close that program."
    raise TrilogueError(Code.DATA_DIR_UNUSABLE, problem)


async def _apply(declared: Declaration, services: Services) -> None:
    """Make the store and the credentials file agree with the settings."""
    store = services.store
    folders = {name: str(w.folder) if w.folder else None for name, w in declared.workspaces.items()}
    await store.write(workspaces.declare, folders)
    await store.write(route_edits.declare, declared.accounts, declared.routes)
    with blaming(declared.source):
        await store.write(endpoint_edits.declare, declared.endpoints)
    deleted = (each.name for each in store.read(setups.accounts, True))
    services.credentials.drop([*declared.accounts, *deleted, *map(secret_key, declared.endpoints)])


def _log_crash(secrets: Secrets, crash: Crash) -> None:
    error = first_cause(crash.error)
    if isinstance(error, StoreUnavailable):
        if crash.path == "runtime/accounts":  # Every actor that was writing says the same.
            _log.error("restarting from the store", reason=error.message)
    elif not isinstance(error, TransportError):  # Those show as the listener's state.
        fields = secrets.describe(error)
        _log.error("actor crashed", actor=crash.path, decision=crash.decision, **fields)
