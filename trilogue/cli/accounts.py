"""Credentials on their way to the daemon, and `account add`. No secret is ever an argument."""

import getpass
import os
import sys
from collections.abc import Sequence
from typing import Any

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.secrets import Secrets

from .operations import json_or_text
from .terminal import print_json, progress, say


async def add(client: Client, arguments: dict[str, Any], confirmed: bool, as_json: bool) -> int:
    if not (confirmed or sys.stdin.isatty()):
        raise _invalid("There is no terminal to confirm on. Add --yes.")
    name, arguments = arguments["name"], await with_credentials(client, arguments)
    with progress(f"Asking {arguments['platform']} whose credentials these are"):
        setup = await client.account_preview(**arguments)
    identity = setup.identity
    say(f"The credentials are those of {identity.name} ({identity.id}).", stderr=True)
    if not confirmed:
        say(f"Add it as {name}? [y/N]", stderr=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            await client.account_cancel(setup_id=setup.setup_id)
            say("Nothing was stored.", stderr=True)
            return 1
    record = await client.call_json("account_confirm", {"setup_id": setup.setup_id})
    if as_json:
        print_json(record)
    else:
        say(f"Added {name}. It answers once it has a route: see `trilogue route create --help`.")
    return 0


async def with_credentials(client: Client, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with `secrets` and `options` turned from flags into what the API takes."""
    platform = arguments.get("platform") or await _platform_of(client, arguments["account"])
    platforms = {found.name: found for found in (await client.platform_list()).items}
    if platform not in platforms:
        raise _invalid(f"There is no platform {platform!r}. {suggest(platform, platforms)}")
    wanted = [option.name for option in platforms[platform].options if option.secret]
    if "options" in arguments:
        arguments = arguments | {"options": _options(arguments["options"], wanted)}
    return arguments | {"secrets": _secrets(arguments.get("secrets", ()), wanted, platform)}


async def _platform_of(client: Client, account: str) -> str:
    platforms = {found.name: found.platform for found in (await client.account_list()).items}
    if account not in platforms:
        problem = f"There is no account {account!r}. {suggest(account, platforms)}"
        raise TrilogueError(Code.ACCOUNT_NOT_FOUND, problem)
    return platforms[account]


def _options(flags: Sequence[str], secret: list[str]) -> dict[str, Any]:
    options = {}
    for key, equals, value in (flag.partition("=") for flag in flags):
        if not equals:
            raise _invalid("Write each --option as KEY=VALUE.")
        if key in secret:
            raise _invalid(f"The {key} is a secret. Use --secret-env, or leave it out to be asked.")
        options[key] = json_or_text(value)
    return options


def _secrets(flags: Sequence[str], wanted: list[str], platform: str) -> dict[str, str]:
    variables = {}
    for key, _, variable in (flag.rpartition("=") for flag in flags):
        if (key := key or (wanted[0] if len(wanted) == 1 else "")) not in wanted:
            raise _invalid(f"Write --secret-env as KEY=VARIABLE. Keys: {', '.join(wanted)}.")
        variables[key] = variable
    secrets = {}
    for key in wanted:
        if key in variables:
            secret = Secrets(os.environ).read(variables[key], f"the {platform} {key}")
            secrets[key] = secret.reveal()
        elif sys.stdin.isatty():
            secrets[key] = getpass.getpass(f"The {platform} {key} (not shown): ").strip()
        else:
            raise _invalid(f"Name the variable that holds the {key}: --secret-env {key}=VARIABLE.")
    return secrets


def _invalid(message: str) -> TrilogueError:
    return TrilogueError(Code.INVALID, message)
