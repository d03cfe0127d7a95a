"""The config file's tables. The runtime checks the rest: account options, routes, references."""

import difflib
import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import attrs

from trilogue.agents.acp.harness import Harness
from trilogue.agents.preset import Preset, PresetOptions
from trilogue.agents.tools.http import HttpTool
from trilogue.api.origins import origins
from trilogue.domain.accounts import Account
from trilogue.domain.endpoints import Endpoint
from trilogue.domain.errors import misconfigured, suggest
from trilogue.domain.imports import McpServer
from trilogue.domain.routes import Route
from trilogue.domain.settings import Limits, Notify, Workspace
from trilogue.domain.shapes import build
from trilogue.domain.spawning import SessionSettings
from trilogue.domain.tracing import Tracing, TracingOptions
from trilogue.transports.http import http_url

from .agent_import import import_agent
from .config_file import (
    SECRET_KEY,
    Table,
    blame,
    optional_path,
    top_level,
    without_secrets,
)

T = TypeVar("T")

DEFAULT_LISTEN: Any = "127.0.0.1:8470"  # Converted like a value from the file.

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", re.ASCII)


def _address(value: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(value.strip())
    if not match or int(match[2]) > 65535:
        raise ValueError("Expected a host and a port, such as '127.0.0.1:8470'")
    return match[1].strip("[]"), int(match[2])


def _optional_address(value: str | None) -> tuple[str, int] | None:
    return None if value is None else _address(value)


def _console_url(value: str | None) -> str | None:
    if value is None:
        return None
    _origin_of(url := http_url(value))
    return url


def _origin_of(url: str) -> tuple[str, ...]:
    return origins(["://".join(urlsplit(url)[:2])])


@attrs.frozen(kw_only=True)
class Server:
    listen: tuple[str, int] = attrs.field(default=DEFAULT_LISTEN, converter=_address)
    allowed_origins: tuple[str, ...] = attrs.field(default=(), converter=origins)
    console_url: str | None = attrs.field(default=None, converter=_console_url)
    public_listen: tuple[str, int] | None = attrs.field(default=None, converter=_optional_address)
    """A second port, which serves `/inbound/<slug>` and nothing else."""
    public_url: str | None = attrs.field(default=None, converter=_console_url)
    """Where platforms reach that."""

    @property
    def origins(self) -> tuple[str, ...]:
        """Every origin but the daemon's own whose pages may call it."""
        return self.allowed_origins + (_origin_of(self.console_url) if self.console_url else ())


@attrs.frozen(kw_only=True)
class Config:
    path: Path
    data_dir: Path
    default_preset: str | None
    server: Server
    limits: Limits
    sessions: SessionSettings
    tracing: Tracing
    workspaces: dict[str, Workspace]
    harnesses: dict[str, Harness]
    presets: dict[str, Preset]
    accounts: dict[str, Account]
    endpoints: dict[str, Endpoint]
    mcp_servers: dict[str, McpServer]
    routes: list[Route]
    notify: list[Notify]

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords of `open_runtime` that a daemon and a rehearsal share."""
        shared = attrs.asdict(self, recurse=False)
        for name in ("path", "data_dir", "server", "tracing", "notify"):
            del shared[name]
        return shared | {"declared_in": str(self.path)}


@attrs.frozen(kw_only=True)
class _WorkspaceTable:
    folder: Path | None = attrs.field(default=None, converter=optional_path)


@attrs.frozen(kw_only=True)
class _PresetTable(PresetOptions):
    model: str | None = None
    agent: str | None = None
    tools: list[str] = attrs.field(factory=list)


@attrs.frozen(kw_only=True)
class _AccountTable:
    platform: str
    observe: bool = False
    owners: list[str | int] = attrs.field(factory=list)


def load(path: Path) -> Config:
    """Raises `IM_CONFIG_INVALID` with a message that names the file and the table."""
    top = top_level(path)

    def table(title: str, data: Table, make: Callable[[Table], T]) -> T:
        with blame(f"{path}, {title}"):
            return make(without_secrets(_without_strays(data)))

    def named(section: str, make: Callable[[str, Table], T]) -> dict[str, T]:
        tables = table(f"[{section}]", getattr(top, section), _only_tables)
        return {
            name: table(f"[{section}.{_spelled(name)}]", data, functools.partial(make, name))
            for name, data in tables.items()
        }

    def listed(section: str, record: type[T]) -> list[T]:
        tables = getattr(top, section)
        if not (isinstance(tables, list) and all(isinstance(data, dict) for data in tables)):
            advice = f"Write each entry under a [[{section}]] of its own, with double brackets."
            raise misconfigured(f"{path}: {advice}")
        return [
            table(f"[[{section}]] number {number}", data, lambda data: build(record, data))
            for number, data in enumerate(tables, 1)
        ]

    tools = named("tools", _tool)
    return Config(
        path=path,
        data_dir=top.data_dir_beside(path),
        default_preset=top.default_preset,
        server=table("[server]", top.server, lambda data: build(Server, data)),
        limits=table("[limits]", top.limits, lambda data: build(Limits, data)),
        sessions=table("[sessions]", top.sessions, lambda data: _sessions(data, path.absolute())),
        tracing=table("[tracing]", top.tracing, _tracing),
        workspaces=named("workspaces", lambda _, data: _workspace(data, path.absolute())),
        harnesses=named("harnesses", lambda _, data: _harness(data, path.absolute())),
        presets=named("presets", lambda _, data: _preset(data, tools, path.absolute())),
        accounts=named("accounts", lambda _, data: _account(data)),
        endpoints=named("endpoints", lambda _, data: build(Endpoint, data)),
        mcp_servers=named("mcp_servers", lambda _, data: _mcp_server(data, path.absolute())),
        routes=listed("routes", Route),
        notify=listed("notify", Notify),
    )


def _without_strays(data: Table) -> Table:
    """A line added at the end of the file lands in the last table."""
    for key in ("data_dir", "default_preset"):
        if isinstance(data.get(key), str):
            raise misconfigured(f"Move {key!r} to the top of the file, above the first [table].")
    return data


def _only_tables(data: Table) -> Table:
    for key, value in data.items():
        if not isinstance(value, dict):
            raise misconfigured(f"Put {key[:100]!r} in a table with a name, as in [accounts.shop].")
    return data


def _workspace(data: Table, config: Path) -> Workspace:
    if (given := build(_WorkspaceTable, data).folder) is None:
        return Workspace()
    folder = Path(os.path.realpath(config.parent / given))
    if config.resolve().is_relative_to(folder):
        raise misconfigured(
            "The folder contains this file, which agents may not read. Use a subfolder."
        )
    return Workspace(folder)


def _tool(name: str, data: Table) -> HttpTool:
    tool = build(HttpTool, {"name": name, **data})
    for header, value in tool.headers.items():
        if SECRET_KEY.fullmatch(header) and "{" not in value:
            raise misconfigured(
                f"The header {header[:100]!r} holds a secret. Write {{secret}} in its place, and "
                "name an environment variable in 'secret_env'."
            )
    return tool


def _harness(data: Table, config: Path) -> Harness:
    harness = build(Harness, data)
    for name in filter(SECRET_KEY.fullmatch, harness.env):
        raise misconfigured(
            f"The variable {name[:100]!r} holds a secret. Name it in 'secrets_env'."
        )
    command, sandbox = _located(harness.command, config), _located(harness.sandbox, config)
    return attrs.evolve(harness, command=command, sandbox=sandbox)


def _sessions(data: Table, config: Path) -> SessionSettings:
    settings = build(SessionSettings, data)
    return attrs.evolve(settings, browser_command=_located(settings.browser_command, config))


def _located(command: Sequence[str], config: Path) -> tuple[str, ...]:
    """It runs in another folder, and paths in this file are relative to the file."""
    programs = [str(config.parent / each) if "/" in each else each for each in command[:1]]
    return (*programs, *command[1:])


def _preset(data: Table, tools: dict[str, HttpTool], config: Path) -> Preset:
    options = attrs.asdict(build(_PresetTable, data), recurse=False)
    if options["agent"] is not None:
        options["agent"] = import_agent(options["agent"], config.parent)
    elif not (options["model"] or options["harness"]):
        raise misconfigured(
            "The key 'model' is missing. A preset needs that, a 'harness' or an 'agent'."
        )
    if cwd := optional_path(options["cwd"]):
        options["cwd"] = str(config.parent / cwd)
    names = options.pop("tools")
    for name in names:
        if name not in tools:
            raise misconfigured(f"There is no [tools.{_spelled(name)}]. {suggest(name, tools)}")
    return Preset(**options, tools=[tools[name] for name in names])


def _tracing(data: Table) -> Tracing:
    return Tracing(**attrs.asdict(build(TracingOptions, data)))


def _mcp_server(data: Table, config: Path) -> McpServer:
    server = build(McpServer, data)
    for key in filter(SECRET_KEY.fullmatch, server.env | server.headers):
        raise misconfigured(
            f"{key!r} holds a secret. Name an environment variable in 'secrets_env'."
        )
    if server.url:
        return server
    return attrs.evolve(server, cwd=str(config.parent / os.path.expanduser(server.cwd or ".")))


def _account(data: Table) -> Account:
    # Every other key is the platform's own, so a mistyped "platform" has to be picked out here.
    ours = ["observe", "owners", *difflib.get_close_matches("platform", data, n=1)]
    common = build(_AccountTable, {key: data[key] for key in data if key in ours})
    options = {key: data[key] for key in data if key not in ours}
    return Account(common.platform, observe=common.observe, owners=common.owners, **options)


def _spelled(name: str) -> str:
    return name if re.fullmatch(r"[\w-]{1,100}", name) else repr(name[:100])
