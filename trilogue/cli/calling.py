"""What an operation's command does: call, gather the pages, show the answer."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

import attrs

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import OPERATIONS

from . import accounts, files, servers, tables
from .operations import json_or_text
from .terminal import print_json, progress, say

# Their pages go back in time, while the items in each page go forward.
_NEWEST_LAST = (
    "history_list",
    "outbox_list",
    "session_log",
    "session_list",
    "simulation_list",
    "binding_list",
    "ask_list",
)
_SENDS = ("manual_send", "manual_retry")
_ON_ITS_WAY = ("sent", "pending", "dispatching")
_IS_OVER: dict[str, Callable[[Any], bool]] = {
    "simulation_wait": lambda answer: answer["quiet"],
    "simulation_wait_stopped": lambda answer: answer["state"] in ("stopped", "failed"),
}
_LONGEST_WAIT = 45  # Seconds. The client gives up on a call after a minute.


async def call(
    client: Client, name: str, arguments: dict[str, Any], every_page: bool, as_json: bool
) -> int:
    """Returns the exit status."""
    arguments = await _from_flags(client, name, arguments)
    with progress(name.replace("_", " ")) as report:
        if every_page:
            items: list[Any] = []
            async with aclosing(pages(client, name, arguments)) as found:
                async for page in found:
                    items = page + items if name in _NEWEST_LAST else items + page
                    report(f"{len(items):,} so far")
            answer: Any = {"items": items, "next": None}
        elif name in _IS_OVER:
            answer = await _wait(client, name, arguments)
        else:
            answer = await client.call_json(name, arguments)
    if answer.get("ok") is False and not as_json:  # How a session's message is refused.
        raise TrilogueError(Code.INVALID, f"{answer['message']} ({answer['error']})")
    if as_json:
        print_json(answer)
    else:
        tables.show(name, answer)
        for problem in answer.get("problems", ()) if name == "preset_list_saved" else ():
            say(problem, stderr=True)
        if answer.get("secret"):
            say("Copy the secret now. It is never shown again.", stderr=True)
    if name in ("transmit_message", "ask_person"):
        return int(not answer["sent"])
    if answer.get("ok") is False:
        return 1
    return int(name in _SENDS and answer["state"] not in _ON_ITS_WAY)


async def _wait(client: Client, name: str, arguments: dict[str, Any]) -> Any:
    left = arguments.get("timeout", 0)
    while left > _LONGEST_WAIT:
        answer = await client.call_json(name, arguments | {"timeout": _LONGEST_WAIT})
        if _IS_OVER[name](answer):
            return answer
        left -= _LONGEST_WAIT
    return await client.call_json(name, arguments | ({"timeout": left} if left else {}))


async def _from_flags(client: Client, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if convert := servers.FROM_FLAGS.get(name):
        return convert(arguments)
    if name == "agent_start":
        return arguments | _for_harness(arguments.get("options", ()), arguments.get("auth", ()))
    if name == "agent_revive":
        return arguments | {"auth": _for_harness([], arguments.get("auth", ()))["auth"]}
    if name == "simulation_start":
        return _for_simulation(arguments)
    if "data" in arguments:
        return arguments | {"data": json_or_text(arguments["data"])}
    takes_secrets = "secrets" in attrs.fields_dict(OPERATIONS[name].request)
    if takes_secrets or "options" in arguments:
        arguments = await accounts.with_settings(client, arguments, takes_secrets)
    for key in ("secret", "secret_token", "token"):
        if (variable := arguments.get(key)) is not None:
            arguments = arguments | {key: accounts.read_secret(variable, f"the {key}")}
    if (paths := arguments.get("attachments")) and name == "transmit_message":
        arguments = arguments | {"attachments": [{"path": str(path.absolute())} for path in paths]}
    elif paths:
        arguments = arguments | {"attachments": files.uploads(paths)}
    return arguments


def _for_harness(options: list[str], variables: list[str]) -> dict[str, Any]:
    if not all("=" in flag for flag in options):
        raise TrilogueError(Code.INVALID, "Write each --option as KEY=VALUE.")
    pairs = (flag.split("=", 1) for flag in options)
    return {
        "options": {key: json_or_text(value) for key, value in pairs},
        "auth": {
            flag.partition("=")[0]: accounts.read_secret(flag.rpartition("=")[2], "a credential")
            for flag in variables
        },
    }


def _for_simulation(given: dict[str, Any]) -> dict[str, Any]:
    members = dict(flag.partition("=")[::2] for flag in given.get("members", ()))
    arguments = given | {"members": members or None}
    if path := given.get("history"):
        from .history import read_lines  # That module imports this one.

        arguments |= {"history": read_lines(path), "history_file": path.name}
    return arguments


async def pages(
    client: Client, name: str, arguments: dict[str, Any]
) -> AsyncGenerator[list[Any], None]:
    while True:
        page = await client.call_json(name, arguments)
        yield page["items"]
        if page["next"] is None:
            return
        arguments = arguments | {"cursor": page["next"]}
