"""What an operation's command does: call, gather the pages, show the answer."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import attrs

from trilogue.api.client import Client
from trilogue.domain.operations import OPERATIONS

from . import accounts, tables
from .terminal import print_json, progress

# Their pages go back in time, while the items in each page go forward.
_NEWEST_LAST = ("history_list", "outbox_list", "session_log")
_SENDS = ("manual_send", "manual_retry")
_ON_ITS_WAY = ("sent", "pending", "dispatching")


async def call(
    client: Client, name: str, arguments: dict[str, Any], every_page: bool, as_json: bool
) -> int:
    """Returns the exit status."""
    if "secrets" in attrs.fields_dict(OPERATIONS[name].request):
        arguments = await accounts.with_credentials(client, arguments)
    with progress(name.replace("_", " ")) as report:
        if every_page:
            items: list[Any] = []
            async with aclosing(pages(client, name, arguments)) as found:
                async for page in found:
                    items = page + items if name in _NEWEST_LAST else items + page
                    report(f"{len(items):,} so far")
            answer: Any = {"items": items, "next": None}
        else:
            answer = await client.call_json(name, arguments)
    if as_json:
        print_json(answer)
    else:
        tables.show(name, answer)
    return int(name in _SENDS and answer["state"] not in _ON_ITS_WAY)


async def pages(
    client: Client, name: str, arguments: dict[str, Any]
) -> AsyncGenerator[list[Any], None]:
    while True:
        page = await client.call_json(name, arguments)
        yield page["items"]
        if page["next"] is None:
            return
        arguments = arguments | {"cursor": page["next"]}
