"""What each operation does. A handler has the name of its operation."""

from collections.abc import Awaitable, Callable
from typing import Any

from trilogue.domain.operations import OPERATIONS

from . import configuration, conversations, records
from .call import Call

Handler = Callable[[Call, Any], Awaitable[Any]]

_defined = vars(configuration) | vars(conversations) | vars(records)
HANDLERS: dict[str, Handler] = {name: _defined[name] for name in OPERATIONS}

__all__ = ["HANDLERS", "Call"]
