"""What each operation does. A handler has the name of its operation, and its module a subject."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from trilogue.domain.operations import OPERATIONS

from .call import Call, Parts

Handler = Callable[[Call, Any], Awaitable[Any]]


def handlers_in(package: str, path: Iterable[str]) -> dict[str, Handler]:
    return {
        name: handler
        for module in pkgutil.iter_modules(path)
        for name, handler in vars(importlib.import_module(f"{package}.{module.name}")).items()
        if name in OPERATIONS
    }


HANDLERS = handlers_in(__name__, __path__)

__all__ = ["HANDLERS", "Call", "Handler", "Parts", "handlers_in"]
