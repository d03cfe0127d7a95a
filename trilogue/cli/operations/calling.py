"""What an operation's command does: call, gather the pages, show the answer."""

from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError

from ..remote import pages
from ..terminal import print_json, progress, say
from .ways import WAYS, Json, Ways

_LONGEST_WAIT = 45  # Seconds. The client gives up on a call after a minute.


async def call(client: Client, name: str, arguments: Json, every_page: bool, as_json: bool) -> int:
    """Returns the exit status."""
    ways = WAYS.get(name, Ways())
    if ways.complete:
        arguments = await ways.complete(client, arguments)
    with progress(name.replace("_", " ")) as report:
        if every_page:
            items: list[Any] = []
            async with aclosing(pages(client, name, arguments)) as found:
                async for page in found:
                    items = page + items if ways.newest_last else items + page
                    report(f"{len(items):,} so far")
            answer: Any = {"items": items, "next": None}
        elif ways.is_over:
            answer = await _wait(client, name, arguments, ways.is_over)
        else:
            answer = await client.call_json(name, arguments)
    if as_json:
        print_json(answer)
    elif answer.get("ok") is False:  # How a session's message is refused.
        raise TrilogueError(Code.INVALID, f"{answer['message']} ({answer['error']})")
    else:
        ways.show(answer)
        if answer.get("secret"):
            say("Copy the secret now. It is never shown again.", stderr=True)
    return int(not ways.succeeded(answer))


async def _wait(client: Client, name: str, arguments: Json, is_over: Callable[[Json], bool]) -> Any:
    left = arguments.get("timeout", 0)
    while left > _LONGEST_WAIT:
        answer = await client.call_json(name, arguments | {"timeout": _LONGEST_WAIT})
        if is_over(answer):
            return answer
        left -= _LONGEST_WAIT
    return await client.call_json(name, arguments | ({"timeout": left} if left else {}))
