"""Turns the flags of the commands on imported servers into what their operations take."""

import shlex
from typing import Any

from trilogue.domain.errors import Code, TrilogueError

from .accounts import read_secret
from .operations import json_or_text


def for_import(given: dict[str, Any]) -> dict[str, Any]:
    arguments = given | {key: _pairs(key, given.get(key, ())) for key in ("env", "headers")}
    try:
        arguments["command"] = shlex.split(given.get("command", ""))
    except ValueError as error:
        raise TrilogueError(Code.INVALID, f"Bad value for --command: {error}.") from None
    if variable := given.get("token"):
        arguments["token"] = read_secret(variable, "the server's token")
    arguments["secrets"] = {
        flag.partition("=")[0]: read_secret(flag.rpartition("=")[2], "a secret of the server's")
        for flag in given.get("secrets", ())
    }
    return arguments


def for_call(given: dict[str, Any]) -> dict[str, Any]:
    pairs = _pairs("args", given.get("args", ()))
    return given | {"args": {key: json_or_text(value) for key, value in pairs.items()}}


def for_watcher(given: dict[str, Any]) -> dict[str, Any]:
    names = given.get("mcpServersForChild", ())
    return given | {"mcpServersForChild": [{"name": name} for name in names]}


def _pairs(name: str, flags: list[str]) -> dict[str, str]:
    if not all("=" in flag for flag in flags):
        raise TrilogueError(Code.INVALID, f"Write each --{name} as KEY=VALUE.")
    return dict(flag.split("=", 1) for flag in flags)


FROM_FLAGS = {
    "mcp_import": for_import,
    "mcp_imported_call": for_call,
    "inbound_watcher_start": for_watcher,
}
