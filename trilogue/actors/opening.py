"""Checking a runtime's settings, and building its parts from them."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from pathlib import Path

import trio

from trilogue.agents.acp.harness import Harness
from trilogue.agents.preset import Preset
from trilogue.agents.roster import Roster
from trilogue.domain.accounts import Account
from trilogue.domain.endpoints import Endpoint
from trilogue.domain.errors import blaming
from trilogue.domain.imports import McpServer, server_of
from trilogue.domain.routes import Route
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import Limits, Notify, Workspace, World
from trilogue.domain.spawning import SessionSettings
from trilogue.domain.tracing import Tracing
from trilogue.storage import database, folder, imports, setups
from trilogue.storage.credentials import Credentials
from trilogue.storage.store import Store
from trilogue.transports import Transport
from trilogue.transports.registry import TransportRegistry

from . import root
from .accounts import Accounts
from .context import Services
from .events.feed import Feed
from .events.notifier import Notifier, check_notify
from .extension import Extension
from .files import Files
from .handlers import Parts
from .holds import Holds
from .imported.grants import GrantedTools
from .imported.servers import Servers
from .inbound.pushes import Pushes
from .inbound.watchers import Watchers
from .outcomes import Outcomes
from .policies import Policies, Policy
from .publisher import Publisher
from .runtime import Runtime
from .sessions.gateway import Gateway
from .sessions.spawner import Spawner
from .setup import checking
from .setup.keyring import Keyring
from .setup.logins import Logins
from .setup.onboarding import Onboarding
from .tracing import make_tracer

_CONTACT_WAIT = 3.0
_CLOSE_WAIT = 1.0


@contextlib.asynccontextmanager
async def open_extended(
    extend: Callable[[Parts], Extension],
    /,
    data_dir: str | os.PathLike[str],
    *,
    accounts: Mapping[str, Account] = {},
    routes: Sequence[Route] = (),
    endpoints: Mapping[str, Endpoint] = {},
    presets: Mapping[str, Preset] = {},
    default_preset: str | None = None,
    harnesses: Mapping[str, Harness] = {},
    workspaces: Mapping[str, Workspace] = {},
    sessions: SessionSettings | None = None,
    tracing: Tracing | None = None,
    mcp_servers: Mapping[str, McpServer] = {},
    gateway_url: str | None = None,
    transports: Iterable[Transport] = (),
    policies: Mapping[str, Policy] = {},
    holds: Holds | None = None,
    notify: Sequence[Notify] = (),
    console_url: str | None = None,
    public_url: str | None = None,
    offline: bool = False,
    limits: Limits | None = None,
    world: World | None = None,
    declared_in: str = "the program's settings",
) -> AsyncIterator[Runtime]:
    """Run Trilogue for the length of a block. It opens no port and touches no signal.

    Entering raises `TrilogueError` for bad settings or a data folder that is in use. Leaving lets
    running turns and sends finish, within `limits.drain_timeout`. If the runtime cannot go on, the
    block is cancelled and raises `RuntimeFailed`.

    If `offline`, it is for simulations: no real account starts, nobody is notified, and neither
    accounts nor endpoints need their secrets.
    """
    path, limits, world = Path.cwd() / data_dir, limits or Limits(), world or World()
    notify = () if offline else notify
    # Offline, any other server may be a platform's bridge, which must not run twice.
    granted = {server_of(grant) for preset in presets.values() for grant in preset.imports}
    mcp_servers = {k: v for k, v in mcp_servers.items() if k in granted or not offline}
    secrets, registry = Secrets(world.environ), TransportRegistry(transports)
    holds, sessions = holds or Holds(), sessions or SessionSettings()
    async with contextlib.AsyncExitStack() as stack:
        with blaming(declared_in):
            roster = Roster(presets, default_preset, secrets, world, harnesses)
            stack.push_async_callback(_close, roster)
            servers = Servers(mcp_servers, secrets, world)
            declared = checking.Declaration(accounts, routes, endpoints, workspaces, declared_in)
            declared = await checking.checked(
                declared, roster, registry, secrets, limits, path, world, offline
            )
        with blaming(f"{declared_in}: tracing"):
            if tracer := make_tracer(tracing, secrets, world):
                stack.push_async_callback(tracer.aclose)
        stack.enter_context(folder.claim(path))
        with folder.explained(path):
            digest_key = folder.lasting_secret(path / "receipts.key").encode()
            credentials = Credentials(path)
            store = Store(path / database.FILE_NAME, world, limits, holds)
        stack.callback(store.close)
        imported = [each for each in store.read(imports.aliases) if each in granted or not offline]
        servers.restore(imported, credentials)
        with blaming(declared_in):
            servers.check_grants({name: preset.imports for name, preset in presets.items()})
        tools = GrantedTools(store, servers, holds)
        services = Services(
            store=store,
            world=world,
            limits=limits,
            secrets=secrets,
            roster=roster,
            credentials=credentials,
            data_dir=path,
            policies=Policies(policies, secrets),
            holds=holds,
            outcomes=Outcomes(store, world),
            feed=Feed(store, world),
            gateway=Gateway(store, roster, tools, digest_key, gateway_url, sessions),
            servers=servers,
            session_settings=sessions,
            tracer=tracer,
            files=Files(store, limits, secrets),
        )
        running = Accounts(services, registry, credentials, offline)
        publisher = Publisher(services, running)
        store.on_commit, store.on_scope = publisher.on_commit, publisher.on_scope
        stack.callback(services.feed.drop_all, "The runtime has stopped.")
        stack.enter_context(services.holds.observed_by(running.on_hold))
        supervisor = await stack.enter_async_context(root.open_root(secrets))
        parts = Parts(
            services=services,
            accounts=running,
            onboarding=Onboarding(registry, world),
            keyring=Keyring(credentials, secrets, world),
            logins=Logins(world),
            pushes=Pushes(services, running, endpoints),
            spawner=Spawner(services, declared_in),
            watchers=Watchers(services, running),
            supervisor=supervisor,
            data_dir=path,
            declared_in=declared_in,
            notify=notify,
            public_url=public_url,
            started_at=world.now(),
            digest_key=digest_key,
        )
        extension = extend(parts)
        publisher.on_simulation = extension.notice
        runtime = Runtime(parts, publisher.totals, extension.handlers)
        added = [each.name for each in store.read(setups.accounts) if not each.declared]
        with blaming(declared_in):
            await parts.spawner.check()
            check_notify(notify, [*accounts, *added], secrets)

        notifier = Notifier(services, notify, console_url, runtime.subscribe, running.connection)
        await root.start(parts, declared, extension, notifier, publisher.expiries, offline)
        stack.push_async_callback(root.drain, parts)
        with trio.move_on_after(_CONTACT_WAIT):
            await running.wait_for_contact()
        yield runtime


async def _close(roster: Roster) -> None:
    with trio.move_on_after(_CLOSE_WAIT, shield=True):
        await roster.aclose()
