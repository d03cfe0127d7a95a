"""Keeps credentials out of logs, errors and everything else that is shown or stored."""

import bisect
import json
import secrets
import traceback
from collections.abc import Mapping
from urllib.parse import quote

from .errors import Code, TrilogueError, first_cause

_SHORTEST_REDACTED = 6  # A placeholder key such as "x" would otherwise mangle every message.


def new_token() -> str:
    """By its prefix it can be redacted even where only its hash is kept."""
    return f"trl_{secrets.token_urlsafe(32)}"


class Secret:
    """A credential that prints as a placeholder. Only `reveal` gives the value."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return "[secret]"


class Secrets:
    """Reads credentials from the environment, and remembers them in order to redact them."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._seen: list[str] = []

    def read(self, variable: str, purpose: str) -> Secret:
        """The variable's value. `purpose` completes "It should hold ..." in the error."""
        if not (variable.isascii() and variable.isidentifier() and len(variable) <= 64):
            # Not quoted back: the likely mistake is the secret itself, pasted in.
            problem = f"Give the name of an environment variable for {purpose}, not its value."
        elif not (value := self._environ.get(variable, "").strip()):
            name = variable if variable.isupper() else "named there"  # Some tokens look like names.
            problem = f"The environment variable {name} is not set. It should hold {purpose}."
        elif not (value.isascii() and value.isprintable()):
            problem = f"The environment variable {variable} has characters that no credential has."
        else:
            return self.adopt(value)
        raise TrilogueError(Code.CONFIG_INVALID, problem)

    def adopt(self, value: str) -> Secret:
        if len(value) >= _SHORTEST_REDACTED and value not in self._seen:
            # It may be quoted in JSON or in a URL. The longest go first, as one may hold another.
            for spelling in dict.fromkeys([value, json.dumps(value)[1:-1], quote(value, safe="")]):
                bisect.insort(self._seen, spelling, key=lambda each: -len(each))
        return Secret(value)

    def redact(self, text: str) -> str:
        for value in self._seen:
            text = text.replace(value, "[secret]")
        return text

    def describe(self, error: BaseException) -> dict[str, str]:
        """Log fields for an exception. Not `exc_info`: log renderers may print local variables."""
        error = first_cause(error)
        return {
            "error": self.redact(f"{type(error).__name__}: {error}")[:500],
            "stack": "".join(traceback.format_tb(error.__traceback__, limit=-8)),
        }
