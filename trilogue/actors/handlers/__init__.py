"""What each operation does. A handler has the name of its operation, and its module a subject."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from typing import Any

from trilogue.domain.operations import OPERATIONS

from .call import Call, Parts

Handler = Callable[[Call, Any], Awaitable[Any]]

HANDLERS: dict[str, Handler] = {
    name: handler
    for module in pkgutil.iter_modules(__path__)
    for name, handler in vars(importlib.import_module(f"{__name__}.{module.name}")).items()
    if name in OPERATIONS
}

__all__ = ["HANDLERS", "Call", "Parts"]
