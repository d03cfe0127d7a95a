"""`trilogue capture`: a real conversation, from the daemon into a scenario file."""

import shlex
from pathlib import Path
from typing import Any

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Message
from trilogue.domain.routes import ALL
from trilogue.simulation.scenarios.capture import scenario_from

from .files import STANDARD_STREAM, writing
from .terminal import progress, say

_ENOUGH = 500


async def write_scenario(
    client: Client, path: Path, scope: dict[str, Any], until: int | None, exchanges: int
) -> None:
    customer = await client.customer_get(**scope)
    routes = (await client.route_list(account=scope["account"])).items
    targets = {route.target: route for route in routes if route.kind == customer.kind}
    if (route := targets.get(customer.conversation, targets.get(ALL))) is None:
        raise TrilogueError(Code.ROUTE_NOT_FOUND, "No route covers that conversation.")
    with progress("Reading the conversation"):
        messages = await _messages(client, scope, until)
    _write(path, scenario_from(messages, route, customer.conversation, exchanges))


async def _messages(client: Client, scope: dict[str, Any], until: int | None) -> list[Message]:
    found: list[Message] = []
    cursor = None
    while True:
        page = await client.history_list(**scope, cursor=cursor)
        found[:0] = [message for message in page.items if until is None or message.seq <= until]
        if (cursor := page.next) is None or len(found) >= _ENOUGH:
            break
    if until and not (found and found[-1].seq == until):
        raise TrilogueError(Code.INVALID, f"That conversation has no message {until}.")
    return found


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as file:
        file.write(text.encode())
    if path != STANDARD_STREAM:
        say(f"Wrote {path}. Say in it what a good answer is, then run:")
        say(f"  trilogue simulate {shlex.quote(str(path))}")
