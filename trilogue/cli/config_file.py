"""The config file's top level. It loads little, as every command finds its daemon through it."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from trilogue.domain.errors import TrilogueError, misconfigured
from trilogue.domain.shapes import build
from trilogue.storage.text_files import read_toml

Table = dict[str, Any]

SECRET_KEY = re.compile(r"(?i)(.*[_-])?(token|secret|password|api[_-]?key|authorization)")


def optional_path(value: str | None) -> Path | None:
    if value is None:
        return None
    if not value.strip() or not value.isprintable():
        raise ValueError("Expected a path with no control characters, and not an empty one")
    return Path(os.path.expanduser(value))


@attrs.frozen(kw_only=True)
class TopLevel:
    data_dir: Path | None = attrs.field(default=None, converter=optional_path)
    default_preset: str | None = None
    server: Table = attrs.field(factory=dict)
    limits: Table = attrs.field(factory=dict)
    sessions: Table = attrs.field(factory=dict)
    tracing: Table = attrs.field(factory=dict)
    workspaces: Table = attrs.field(factory=dict)
    tools: Table = attrs.field(factory=dict)
    harnesses: Table = attrs.field(factory=dict)
    presets: Table = attrs.field(factory=dict)
    accounts: Table = attrs.field(factory=dict)
    endpoints: Table = attrs.field(factory=dict)
    mcp_servers: Table = attrs.field(factory=dict)
    routes: Any = attrs.field(factory=list)
    notify: Any = attrs.field(factory=list)

    def data_dir_beside(self, config: Path) -> Path:
        return config.absolute().parent / (self.data_dir or "data")


def top_level(path: Path) -> TopLevel:
    with blame(path):
        return build(TopLevel, without_secrets(read_toml(path, "`trilogue init` writes one.")))


def without_secrets(data: Table) -> Table:
    for key, value in data.items():
        if SECRET_KEY.fullmatch(key) and not isinstance(value, dict):
            raise misconfigured(
                f"The key {key[:100]!r} holds a secret. Put that in an environment variable, and "
                f"give the variable's name as {key[:100] + '_env'!r}."
            )
    return data


@contextlib.contextmanager
def blame(place: object) -> Iterator[None]:
    try:
        yield
    except TrilogueError as error:
        raise misconfigured(f"{place}: {error.message}") from None
