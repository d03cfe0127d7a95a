"""The checks that `serve` makes at its start, with nothing started and nothing written."""

import contextlib
import os

import attrs

from trilogue.actors.events.notifier import check_notify
from trilogue.actors.imported.servers import Servers
from trilogue.actors.sessions.spawner import check_always_on
from trilogue.actors.setup import checking
from trilogue.actors.tracing import make_tracer
from trilogue.agents.roster import Roster
from trilogue.domain.errors import TrilogueError, blaming
from trilogue.domain.secrets import Secret, Secrets
from trilogue.domain.settings import World
from trilogue.domain.spawning import Spawn
from trilogue.storage import imports, setups
from trilogue.storage.credentials import Credentials
from trilogue.transports.registry import TransportRegistry

from ..apart import check_cwds
from ..config import Config
from .findings import Finding, Findings
from .stored import read_stored


class _Lenient(Secrets):
    """Notes each credential that cannot be read, and lets the other checks go on."""

    def __init__(self) -> None:
        super().__init__(os.environ)
        self.unread: dict[str, str] = {}

    def read(self, variable: str, purpose: str) -> Secret:
        try:
            return super().read(variable, purpose)
        except TrilogueError as error:
            self.unread[variable] = error.message
            # It is never used, but must pass the checks of its form.
            return Secret("https://unset.invalid" if purpose.endswith("URL") else "unset")


async def check_settings(config: Config, running: bool) -> Findings:
    """A running daemon has an environment of its own."""
    secrets = _Lenient()
    try:
        await _check(config, secrets)
    except TrilogueError as error:
        yield Finding("problem", "config", error.message)
    else:
        yield Finding("ok", "config", f"{config.path} is valid.")
    for message in secrets.unread.values():
        yield Finding("note" if running else "problem", "environment", message)


async def unread_secrets(config: Config) -> list[str]:
    """What is wrong with each environment variable, up to the file's first other mistake."""
    secrets = _Lenient()
    with contextlib.suppress(TrilogueError):
        await _check(config, secrets)
    return list(secrets.unread.values())


async def _check(config: Config, secrets: _Lenient) -> None:
    await _check_agents_and_routes(config, secrets)
    _check_servers(config, secrets)
    await _check_tracing(config, secrets)
    if config.notify:
        stored = read_stored(config.data_dir, setups.accounts)
        added = [account.name for account in stored if not account.declared]
        check_notify(config.notify, [*config.accounts, *added], secrets)


async def _check_agents_and_routes(config: Config, secrets: Secrets) -> None:
    world, source = World(), str(config.path)
    roster = Roster(config.presets, config.default_preset, secrets, world, config.harnesses)
    async with contextlib.aclosing(roster):
        declared = checking.Declaration(
            config.accounts, config.routes, config.endpoints, config.workspaces, source
        )
        registry = TransportRegistry(())
        await checking.checked(
            declared, roster, registry, secrets, config.limits, config.data_dir, world, False
        )
        with blaming("sessions.adapters"):
            for harness in config.sessions.adapters:
                roster.spawned(Spawn(harness=harness))
    with blaming("sessions"):
        check_always_on(config.sessions.deferred_tools)
    check_cwds(config)


def _check_servers(config: Config, secrets: Secrets) -> None:
    servers = Servers(config.mcp_servers, secrets, World())
    if grants := {name: each.imports for name, each in config.presets.items() if each.imports}:
        servers.restore(read_stored(config.data_dir, imports.aliases), Credentials(config.data_dir))
        servers.check_grants(grants)


async def _check_tracing(config: Config, secrets: _Lenient) -> None:
    tracing = config.tracing
    if variable := tracing.headers_env:
        secrets.read(variable, "the collector's headers")
        if variable in secrets.unread:
            tracing = attrs.evolve(tracing, headers_env=None)
    with blaming("tracing"):
        if tracer := make_tracer(tracing, secrets, World()):
            await tracer.aclose()
