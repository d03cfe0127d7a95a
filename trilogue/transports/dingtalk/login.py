"""A device login: `dws` prints an address and a code, and ends once a person has used them."""

import re
from collections.abc import Callable

import trio

from trilogue.domain.discovery import LoginPrompt
from trilogue.transports.http import is_within
from trilogue.transports.protocol import TransportError

from .dws import Dws

_HOSTS = ("dingtalk.com", "dingtalk.io")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_URL = re.compile(r"https://[!-~]{1,2000}")
_CODE = re.compile(r"(?:(?i:authorization code)|授权码)[:\uff1a] *([A-Z0-9-]{4,20})(?!\S)")


async def log_in(dws: Dws, show: Callable[[LoginPrompt], None]) -> None:
    async with (
        dws.open("auth login", "--device", "--no-browser", "--format=json") as child,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(child.stdout.discard)
        await child.stdin.aclose()  # There is nobody to answer a question.
        url = code = None
        async for lines in child.stderr:
            for line in lines:
                text = _COLOUR.sub("", line.decode(errors="replace"))
                if found := _CODE.search(text):
                    code = found[1]
                # Later addresses lead to help pages, unless they have the code filled in.
                if (address := _address(text)) and (url is None or (code and code in address)):
                    url = address
            if url:
                show(LoginPrompt(url=url, code=code))
        status = await child.wait()
        nursery.cancel_scope.cancel()
    if status != 0:
        raise TransportError(
            f"dws auth login ended with status {status}. The code may have expired or been "
            "declined, or the organisation's admin may not allow CLI access"
        )


def _address(line: str) -> str | None:
    found = _URL.search(line)
    return found[0] if found and is_within(found[0], _HOSTS) else None
