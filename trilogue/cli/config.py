"""Reads the config file. The runtime checks the rest: account options, routes, references."""

import contextlib
import difflib
import functools
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import attrs

from trilogue.agents.http_tool import HttpTool
from trilogue.agents.preset import Preset, PresetOptions
from trilogue.api.origins import origins
from trilogue.domain.accounts import Account
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.routes import Route
from trilogue.domain.settings import Limits, Notify, Workspace
from trilogue.domain.shapes import build
from trilogue.transports.http import http_url

T = TypeVar("T")
Table = dict[str, Any]

MAX_SIZE = 2**20
DEFAULT_LISTEN: Any = "127.0.0.1:8470"  # Converted like a value from the file.

_SECRET_KEY = re.compile(r"(?i)(.*[_-])?(token|secret|password|api[_-]?key|authorization)")
_ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", re.ASCII)


def _address(value: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(value.strip())
    if not match or int(match[2]) > 65535:
        raise ValueError("Expected a host and a port, such as '127.0.0.1:8470'")
    return match[1].strip("[]"), int(match[2])


def _path(value: str | None) -> Path | None:
    if value is None:
        return None
    if not value.strip() or not value.isprintable():
        raise ValueError("Expected a path with no control characters, and not an empty one")
    return Path(os.path.expanduser(value))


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
    workspaces: dict[str, Workspace]
    presets: dict[str, Preset]
    accounts: dict[str, Account]
    routes: list[Route]
    notify: list[Notify]


@attrs.frozen(kw_only=True)
class _TopLevel:
    data_dir: Path | None = attrs.field(default=None, converter=_path)
    default_preset: str | None = None
    server: Table = attrs.field(factory=dict)
    limits: Table = attrs.field(factory=dict)
    workspaces: Table = attrs.field(factory=dict)
    tools: Table = attrs.field(factory=dict)
    presets: Table = attrs.field(factory=dict)
    accounts: Table = attrs.field(factory=dict)
    routes: Any = attrs.field(factory=list)
    notify: Any = attrs.field(factory=list)


@attrs.frozen(kw_only=True)
class _WorkspaceTable:
    folder: Path | None = attrs.field(default=None, converter=_path)


@attrs.frozen(kw_only=True)
class _PresetTable(PresetOptions):
    model: str
    tools: list[str] = attrs.field(factory=list)


@attrs.frozen(kw_only=True)
class _AccountTable:
    platform: str
    observe: bool = False


def load(path: Path) -> Config:
    """Raises `IM_CONFIG_INVALID` with a message that names the file and the table."""
    top = _top_level(path)

    def table(title: str, data: Table, make: Callable[[Table], T]) -> T:
        with _blame(f"{path}, {title}"):
            return make(_without_secrets(data))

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
            raise _invalid(f"{path}: {advice}")
        return [
            table(f"[[{section}]] number {number}", data, lambda data: build(record, data))
            for number, data in enumerate(tables, 1)
        ]

    tools = named("tools", _tool)
    return Config(
        path=path,
        data_dir=_data_dir(path, top),
        default_preset=top.default_preset,
        server=table("[server]", top.server, lambda data: build(Server, data)),
        limits=table("[limits]", top.limits, lambda data: build(Limits, data)),
        workspaces=named("workspaces", lambda _, data: _workspace(data, path.absolute())),
        presets=named("presets", lambda _, data: _preset(data, tools)),
        accounts=named("accounts", lambda _, data: _account(data)),
        routes=listed("routes", Route),
        notify=listed("notify", Notify),
    )


def data_dir_of(path: Path) -> Path:
    """The file's data folder, even if the tables below have mistakes."""
    return _data_dir(path, _top_level(path))


def _data_dir(path: Path, top: _TopLevel) -> Path:
    return path.absolute().parent / (top.data_dir or "data")


def _top_level(path: Path) -> _TopLevel:
    with _blame(path):
        return build(_TopLevel, _without_secrets(_read(path)))


def _read(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SIZE + 1)
        if len(text) > MAX_SIZE:
            raise _invalid(f"The file is larger than {MAX_SIZE // 2**20} MiB.")
        return tomllib.loads(text)
    except FileNotFoundError:
        problem = "There is no such file. `trilogue init` writes one."
    except OSError as error:
        problem = f"The file cannot be read ({error.strerror})."
    except UnicodeDecodeError:
        problem = "The file is not UTF-8. Save it in that encoding."
    except ValueError as error:
        problem = f"Not valid TOML: {error}."
    except RecursionError:
        problem = "The file is nested too deeply."
    raise _invalid(problem)


def _only_tables(data: Table) -> Table:
    for key, value in data.items():
        if not isinstance(value, dict):
            raise _invalid(f"Put {key[:100]!r} in a table with a name, as in [accounts.shop].")
    return data


def _without_secrets(data: Table) -> Table:
    for key, value in data.items():
        if _SECRET_KEY.fullmatch(key) and not isinstance(value, dict):
            raise _invalid(
                f"The key {key[:100]!r} holds a secret. Put that in an environment variable, and "
                f"give the variable's name as {key[:100] + '_env'!r}."
            )
    return data


def _workspace(data: Table, config: Path) -> Workspace:
    if (given := build(_WorkspaceTable, data).folder) is None:
        return Workspace()
    folder = Path(os.path.realpath(config.parent / given))
    if config.resolve().is_relative_to(folder):
        raise _invalid("The folder contains this file, which agents may not read. Use a subfolder.")
    return Workspace(folder)


def _tool(name: str, data: Table) -> HttpTool:
    tool = build(HttpTool, {"name": name, **data})
    for header, value in tool.headers.items():
        if _SECRET_KEY.fullmatch(header) and "{" not in value:
            raise _invalid(
                f"The header {header[:100]!r} holds a secret. Write {{secret}} in its place, and "
                "name an environment variable in 'secret_env'."
            )
    return tool


def _preset(data: Table, tools: dict[str, HttpTool]) -> Preset:
    options = attrs.asdict(build(_PresetTable, data), recurse=False)
    names = options.pop("tools")
    for name in names:
        if name not in tools:
            raise _invalid(f"There is no [tools.{_spelled(name)}]. {suggest(name, tools)}")
    return Preset(**options, tools=[tools[name] for name in names])


def _account(data: Table) -> Account:
    # Every other key is the platform's own, so a mistyped "platform" has to be picked out here.
    ours = ["observe", *difflib.get_close_matches("platform", data, n=1)]
    common = build(_AccountTable, {key: data[key] for key in data if key in ours})
    options = {key: data[key] for key in data if key not in ours}
    return Account(common.platform, observe=common.observe, **options)


def _spelled(name: str) -> str:
    return name if re.fullmatch(r"[\w-]{1,100}", name) else repr(name[:100])


@contextlib.contextmanager
def _blame(place: object) -> Iterator[None]:
    try:
        yield
    except TrilogueError as error:
        raise _invalid(f"{place}: {error.message}") from None


def _invalid(message: str) -> TrilogueError:
    return TrilogueError(Code.CONFIG_INVALID, message)
