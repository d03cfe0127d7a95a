"""Finds the mistakes in a runtime's settings before anything is stored or sent."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import attrs

from trilogue.agents.roster import Roster
from trilogue.agents.workspace import WorkspaceFolder
from trilogue.domain import routes as route_rules
from trilogue.domain.accounts import Account
from trilogue.domain.endpoints import Endpoint
from trilogue.domain.errors import Code, TrilogueError, blaming, suggest
from trilogue.domain.requests.endpoints import InboundEndpointCreate
from trilogue.domain.routes import Route
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import Limits, Workspace, World
from trilogue.domain.shapes import build
from trilogue.domain.views import WorkspaceRecord
from trilogue.storage.folder import private_paths
from trilogue.storage.writes.setup.account_edits import check_name
from trilogue.transports.registry import TransportRegistry, keyless_options, read_options


@attrs.frozen
class Declaration:
    """What a config file or a host's settings say the store should hold."""

    accounts: Mapping[str, Account]
    routes: Sequence[Route]
    endpoints: Mapping[str, Endpoint]
    workspaces: Mapping[str, Workspace]
    source: str
    """Names the file or the settings in errors."""


async def checked(
    declared: Declaration,
    roster: Roster,
    registry: TransportRegistry,
    secrets: Secrets,
    limits: Limits,
    data_dir: Path,
    world: World,
    offline: bool = False,
) -> Declaration:
    """The declaration with its values in their stored form, or a `TrilogueError`."""
    needed = None if offline else secrets
    _check_accounts(declared.accounts, registry, needed)
    folders = await _checked_workspaces(declared.workspaces, data_dir, declared.source, world)
    for name, folder in ({"default": None} | folders).items():
        roster.use_workspace(name, WorkspaceRecord(name=name, folder=folder))
    _check_endpoints(declared.endpoints, registry, needed)
    aliases = {endpoint.alias for endpoint in declared.endpoints.values()}
    routes = _checked_routes(declared.routes, {*declared.accounts, *aliases}, roster, limits)
    workspaces = {name: Workspace(folder) for name, folder in folders.items()}
    return attrs.evolve(declared, routes=routes, workspaces=workspaces)


def _check_accounts(
    accounts: Mapping[str, Account], registry: TransportRegistry, secrets: Secrets | None
) -> None:
    for name, account in accounts.items():
        with blaming(f"account {name!r}"):
            check_name(name)
            if transport := registry.get(account.platform):
                if secrets:
                    read_options(transport, account.options, secrets)
                else:
                    keyless_options(transport, account.options)


def _check_endpoints(
    endpoints: Mapping[str, Endpoint], registry: TransportRegistry, secrets: Secrets | None
) -> None:
    for slug, endpoint in endpoints.items():
        with blaming(f"endpoint {slug!r}"):
            settings = attrs.asdict(endpoint)
            variable = settings.pop("secret_env")
            registry.dialect(build(InboundEndpointCreate, {"slug": slug, **settings}).provider)
            if secrets and variable is not None:
                secrets.read(variable, "the endpoint's secret")


def _checked_routes(
    routes: Sequence[Route], accounts: Collection[str], roster: Roster, limits: Limits
) -> list[Route]:
    if roster.default_preset is not None:
        with blaming("default_preset"):
            roster.agent(None)
    seen: dict[tuple[str, str, str], Route] = {}
    for number, given in enumerate(routes, 1):
        with blaming(f"route {number}"):
            route = build(Route, route_rules.settings_of(given))
            route_rules.validate(route, limits.admission_batch_size)
            if route.account not in accounts:
                hint = suggest(route.account, accounts)
                raise TrilogueError(Code.INVALID, f"There is no account {route.account!r}. {hint}")
            if seen.setdefault((route.account, route.kind, route.target), route) is not route:
                raise TrilogueError(Code.INVALID, "An earlier route has the same kind and target.")
            roster.agent(route.preset)
            roster.check_exposure(route.preset, route.allow_from)
            roster.check_workspace(route.workspace)
    return list(seen.values())


async def _checked_workspaces(
    workspaces: Mapping[str, Workspace], data_dir: Path, declared_in: str, world: World
) -> dict[str, str | None]:
    """Each workspace's folder, as an absolute path."""
    folders = {n: str(Path.cwd() / w.folder) if w.folder else None for n, w in workspaces.items()}
    for name, folder in folders.items():
        if folder:
            with blaming(f"workspace {name!r}"):
                await check_folder(folder, data_dir, declared_in, world)
    return folders


async def check_folder(folder: str, data_dir: Path, declared_in: str, world: World) -> None:
    _check_holds_nothing_private(Path(folder), data_dir, declared_in)
    await WorkspaceFolder(Path(folder), threads=world.threads).lease()


def _check_holds_nothing_private(folder: Path, data_dir: Path, declared_in: str) -> None:
    for what, private in private_paths(data_dir, declared_in).items():
        if private.is_relative_to(folder.resolve()):
            problem = f"Its folder contains {what}, which its agents must not read."
            raise TrilogueError(Code.INVALID, problem)
