"""Checks a host's arguments to `open_runtime` for what a config file's reader would have caught."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from trilogue.actors.holds import Holds
from trilogue.agents.acp.harness import Harness
from trilogue.agents.preset import Preset
from trilogue.domain.accounts import Account
from trilogue.domain.endpoints import Endpoint
from trilogue.domain.errors import blaming, misconfigured
from trilogue.domain.imports import McpServer
from trilogue.domain.routes import Route
from trilogue.domain.settings import Limits, Notify, Workspace
from trilogue.domain.shapes import build
from trilogue.domain.spawning import SessionSettings
from trilogue.domain.tracing import Tracing
from trilogue.transports.http import http_url

_BY_NAME = {
    "accounts": Account,
    "endpoints": Endpoint,
    "presets": Preset,
    "harnesses": Harness,
    "workspaces": Workspace,
    "mcp_servers": McpServer,
}
_LISTED = {"routes": Route, "notify": Notify}
_SINGLE = {"limits": Limits, "sessions": SessionSettings, "tracing": Tracing, "holds": Holds}
_URLS = ("console_url", "public_url")


def check_arguments(given: Mapping[str, Any]) -> None:
    for place, value, record in _records(given):
        _expect(isinstance(value, record), place, f"a trilogue.{record.__name__}", value)
        if isinstance(value, Preset):
            _check_preset(place, value)
        elif isinstance(value, Limits):
            with blaming(place):
                build(Limits, attrs.asdict(value))
    for key in _URLS:
        try:
            if (url := given.get(key)) is not None:
                http_url(url)
        except ValueError as error:
            raise misconfigured(f"{key}: {error}.") from None


def _records(given: Mapping[str, Any]) -> Iterator[tuple[str, Any, type]]:
    """Each value that should be a record: where it is, and which it should be."""
    for key, value in given.items():
        if key in _BY_NAME:
            _expect(isinstance(value, Mapping), key, "a dict by name", value)
            yield from ((f"{key}[{name!r}]", value[name], _BY_NAME[key]) for name in value)
        elif key in _LISTED:
            _expect(_is_list(value), key, "a list", value)
            yield from ((f"{key}[{at}]", each, _LISTED[key]) for at, each in enumerate(value))
        elif key in _SINGLE and value is not None:
            yield key, value, _SINGLE[key]


def _check_preset(place: str, preset: Preset) -> None:
    model, agent = preset.model, preset.agent
    is_model = isinstance(model, str | None) or hasattr(model, "complete")
    _expect(is_model, f"{place}.model", "a name, or an object with `complete`", model)
    _expect(agent is None or callable(agent), f"{place}.agent", "an async function", agent)
    _expect(_is_list(preset.tools), f"{place}.tools", "a list", preset.tools)


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _expect(holds: bool, place: str, wanted: str, value: object) -> None:
    if not holds:  # Only its type is named, since the value may hold a secret.
        raise misconfigured(f"{place}: Expected {wanted}, got {type(value).__name__}.")
