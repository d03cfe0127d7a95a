"""For `account add`: logging in on the daemon's machine, and picking an identity that it has."""

import contextlib
import sys
from typing import Any

import trio

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError

from ..terminal import say

_POLL = 0.25


async def log_in(client: Client, platform: str, options: dict[str, Any]) -> None:
    """Wait until a person has logged in. Ctrl-C ends the login too."""
    login, shown = await client.login_start(platform=platform, options=options), None
    try:
        while login.state in ("starting", "waiting"):
            if login.prompt and login.prompt != shown:
                shown = login.prompt
                code = f" and enter {shown.code}" if shown.code else ""
                say(f"To log in, open {shown.url}{code}", stderr=True)
            await trio.sleep(_POLL)
            login = await client.login_status(login_id=login.login_id)
    except BaseException:
        with trio.move_on_after(5, shield=True), contextlib.suppress(TrilogueError):
            await client.login_cancel(login_id=login.login_id)
        raise
    if login.state != "succeeded":
        problem = f"The login did not succeed: {login.reason or 'it was cancelled'}."
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, problem)


async def pick(client: Client, platform: str, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with those that name a candidate. A script must name one itself."""
    candidates = (await client.account_candidates(platform=platform, options=options)).items
    if not candidates:
        raise TrilogueError(Code.INVALID, f"Nobody is logged in to {platform}. Add --login.")
    if not sys.stdin.isatty():
        flags = (" ".join(f"--option {k}={v}" for k, v in c.options.items()) for c in candidates)
        raise TrilogueError(Code.INVALID, f"Pick an identity: {', or '.join(flags)}.")
    numbered = {str(number): candidate for number, candidate in enumerate(candidates, 1)}
    for number, candidate in numbered.items():
        say(f"{number}  {candidate.name} ({candidate.id})", stderr=True)
    say("Which one? Give its number, or start again with --login for another.", stderr=True)
    if chosen := numbered.get(sys.stdin.readline().strip()):
        return options | chosen.options
    raise TrilogueError(Code.INVALID, "That is none of the numbers. Nothing was stored.")
