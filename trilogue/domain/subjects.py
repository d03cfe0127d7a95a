"""The operations, loaded a subject at a time.

Making the records of all of them would be a third of a command's time, and it needs few.
"""

import importlib
from typing import Any

from .calls import OPERATIONS, Calls, Operation
from .errors import Code, TrilogueError, suggest

NOUNS = {
    "accounts": ("account", "platform"),
    "discovery": ("account", "login", "conversation"),
    "endpoints": ("inbound",),
    "routes": ("route", "workspace", "preset"),
    "conversations": ("customer", "history", "media", "handling", "generation", "session"),
    "replies": ("outbox", "manual", "reply"),
    "administration": ("token", "caller", "runtime", "traffic", "receipt"),
    "sessions": ("agent", "session"),
    "spawning": ("agent", "preset"),
    "mail": ("message", "inbox"),
    "transmitter": ("transmit", "check", "ask", "binding", "owner", "pairing", "telegram"),
    "imports": ("mcp", "inbound"),
    "permissions": ("permissions",),
    "simulations": ("simulation", "im"),
    "judging": ("simulation",),
}
"""What the names of the operations start with, for each module of `requests`."""


def find_operation(name: str) -> Operation[..., Any] | None:
    if name not in OPERATIONS:
        for subject in _subjects_of(name.partition("_")[0]):
            _load(subject)
            if name in OPERATIONS:
                break
    return OPERATIONS.get(name)


def operation_named(name: str) -> Operation[..., Any]:
    if operation := find_operation(name):
        return operation
    problem = f"There is no operation {name[:100]!r}. {suggest(name, operation_names())}"
    raise TrilogueError(Code.OPERATION_NOT_FOUND, problem)


def operation_names(noun: str | None = None) -> list[str]:
    for subject in _subjects_of(noun):
        _load(subject)
    return [name for name in OPERATIONS if noun in (None, name.partition("_")[0])]


def _subjects_of(noun: str | None) -> list[str]:
    return [subject for subject, nouns in NOUNS.items() if noun in (None, *nouns)]


def _load(subject: str) -> None:
    importlib.import_module(f".requests.{subject}", __package__)


class OperationsOnDemand(Calls):
    """It has the methods of `Operations`, and loads each when it is first used."""

    def __getattr__(self, name: str) -> Any:
        if operation := find_operation(name):
            return operation.__get__(self, type(self))
        return super().__getattribute__(name)  # It raises the usual error.

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *operation_names()]
