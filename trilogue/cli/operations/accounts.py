"""Credentials on their way to the daemon, and `account add`. No secret is ever an argument."""

import getpass
import sys
from collections.abc import Sequence
from typing import Any

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError, invalid, suggest
from trilogue.domain.views import Platform

from ..terminal import print_json, progress, say
from . import identities
from .values import json_or_text, pairs, read_secret


async def add(
    client: Client, arguments: dict[str, Any], log_in: bool, confirmed: bool, as_json: bool
) -> int:
    if not (confirmed or sys.stdin.isatty()):
        raise invalid("There is no terminal to confirm on. Add --yes.")
    name, platform = arguments["name"], await _platform(client, arguments["platform"])
    options = _options(arguments["options"], platform)
    if log_in:
        await identities.log_in(client, platform.name, options)
    missing = [
        o.name for o in platform.options if o.required and not o.secret and o.name not in options
    ]
    if missing and "candidates" in platform.abilities:
        options = await identities.pick(client, platform.name, options)
    elif missing:
        raise invalid(f"It needs {' '.join(f'--option {key}=VALUE' for key in missing)}.")
    arguments = arguments | {
        "options": options,
        "secrets": _secrets(arguments["secrets"], platform),
    }
    with progress(f"Asking {platform.name} whose credentials these are"):
        setup = await client.account_preview(**arguments)
    if not (identity := setup.identity).proven:
        say(f"{setup.authorization.reason}.", stderr=True)
    elif identity.id:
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


async def with_settings(client: Client, arguments: dict[str, Any], secrets: bool) -> dict[str, Any]:
    """The arguments, with `options` and any `secrets` turned from flags into what the API takes."""
    name = arguments.get("platform") or await _platform_of(client, arguments["account"])
    platform = await _platform(client, name)
    if "options" in arguments:
        arguments = arguments | {"options": _options(arguments["options"], platform)}
    if secrets:
        arguments = arguments | {"secrets": _secrets(arguments.get("secrets", ()), platform)}
    return arguments


async def _platform(client: Client, name: str) -> Platform:
    platforms = {found.name: found for found in (await client.platform_list()).items}
    if name not in platforms:
        raise invalid(f"There is no platform {name!r}. {suggest(name, platforms)}")
    return platforms[name]


async def _platform_of(client: Client, account: str) -> str:
    platforms = {found.name: found.platform for found in (await client.account_list()).items}
    if account not in platforms:
        problem = f"There is no account {account!r}. {suggest(account, platforms)}"
        raise TrilogueError(Code.ACCOUNT_NOT_FOUND, problem)
    return platforms[account]


def _options(flags: Sequence[str], platform: Platform) -> dict[str, Any]:
    options, known = {}, {option.name: option for option in platform.options}
    for key, value in pairs("--option", flags).items():
        if (option := known.get(key)) and option.secret:
            raise invalid(f"The {key} is a secret. Use --secret-env, or leave it out to be asked.")
        # Digits are an id, such as a phone number's, unless the option's default is a number.
        is_text = value.isdigit() and not (option and isinstance(option.default, int | float))
        options[key] = value if is_text else json_or_text(value)
    return options


def _secrets(flags: Sequence[str], platform: Platform) -> dict[str, str]:
    """A required one that no flag names is asked for. With no flag, so are the optional ones."""
    wanted = [option.name for option in platform.options if option.secret]
    required = [option.name for option in platform.options if option.secret and option.required]
    obvious, secrets = required or wanted, {}
    for key, _, variable in (flag.rpartition("=") for flag in flags):
        if (key := key or (obvious[0] if len(obvious) == 1 else "")) not in wanted:
            keys = ", ".join(wanted) or "none"
            raise invalid(f"Write --secret-env as KEY=VARIABLE. Keys: {keys}.")
        secrets[key] = read_secret(variable, f"the {platform.name} {key}")
    can_ask = sys.stdin.isatty()
    for key in wanted if can_ask and not flags else required:
        if key in secrets:
            continue
        if not can_ask:
            raise invalid(f"Name the variable that holds the {key}: --secret-env {key}=VARIABLE.")
        note = "not shown" if key in required else "optional, not shown"
        if typed := getpass.getpass(f"The {platform.name} {key} ({note}): ").strip():
            secrets[key] = typed
    return secrets
