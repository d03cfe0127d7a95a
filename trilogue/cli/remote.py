"""Finding a running daemon, and calling it."""

import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import trio

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError, first_cause, invalid
from trilogue.domain.secrets import Secrets
from trilogue.transports.http import http_url

from . import folder
from .config_file import top_level
from .flags import DEFAULT_CONFIG, Local, Target

T = TypeVar("T")


def data_dir(local: Local) -> Path:
    if local.config and local.data_dir:
        raise invalid("Give --config or --data-dir, not both.")
    if not (local.config or local.data_dir or DEFAULT_CONFIG.exists()):
        raise invalid(f"There is no {DEFAULT_CONFIG} here. Give --config FILE or --data-dir DIR.")
    config = local.config or DEFAULT_CONFIG
    return local.data_dir or top_level(config).data_dir_beside(config)


def address(target: Target) -> folder.Address:
    if target.url is None:
        if found := folder.announced(path := data_dir(target).absolute()):
            return found
        problem = f"No daemon is running on {path}. Start one with `trilogue serve`."
        raise TrilogueError(Code.UNREACHABLE, problem)
    if target.config or target.data_dir:
        raise invalid("Give --url by itself, without --config or --data-dir.")
    try:
        url = http_url(target.url)
    except ValueError as error:
        raise invalid(f"Bad value for --url. {error}.") from None
    token = Secrets(os.environ).read("TRILOGUE_TOKEN", "a token of that daemon")
    return folder.Address(url, token.reveal(), url)


def run(target: Target, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    """Run `work(client, *arguments)` against the daemon."""
    latest = address(target)

    def url() -> str:
        # A restarted daemon may have another port, and `tail` follows it there.
        nonlocal latest
        if target.url is None:
            latest = folder.announced(path) or latest
        return latest.url

    async def connected() -> T:
        async with Client(url, lambda: latest.token) as client:
            return await work(client, *arguments)

    path = Path() if target.url else data_dir(target)
    try:
        return trio.run(connected)
    except Exception as error:
        match first_cause(error):
            case TrilogueError(code=Code.UNAUTHORIZED) if target.url:
                problem = "That daemon refuses TRILOGUE_TOKEN: it is wrong, revoked or expired."
                raise TrilogueError(Code.UNAUTHORIZED, problem) from None
        raise


async def pages(
    client: Client, name: str, arguments: dict[str, Any]
) -> AsyncGenerator[list[Any], None]:
    while True:
        page = await client.call_json(name, arguments)
        yield page["items"]
        if page["next"] is None:
            return
        arguments = arguments | {"cursor": page["next"]}
