"""Reads what the server says, and words what it fails to say."""

from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from trilogue.domain.errors import Code, TrilogueError

from ..records import Failure

T = TypeVar("T")


def decode(data: bytes | str, expected: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=expected)
    except msgspec.DecodeError as error:
        problem = f"The server's answer is not one that this version can read ({error})."
        raise TrilogueError(Code.INTERNAL, problem) from None


def refusal(url: str, status: int, body: bytes) -> TrilogueError:
    try:
        error = msgspec.json.decode(body, type=Failure).error
    except msgspec.DecodeError:  # A proxy's own answer, most likely.
        code = {401: Code.UNAUTHORIZED, 403: Code.FORBIDDEN, 413: Code.TOO_LARGE}.get(status)
        return unreachable(url, f"something else answered HTTP {status}", code)
    return TrilogueError(error.code, error.message)


def unreachable(url: str, cause: str, code: Code | None = None) -> TrilogueError:
    address = urlsplit(url).netloc.rpartition("@")[2]
    return TrilogueError(code or Code.UNREACHABLE, f"Cannot reach Trilogue at {address}: {cause}.")
