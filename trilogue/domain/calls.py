"""What an operation is: a name, a request, a reply, and who may call it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Generic, ParamSpec, TypeVar, cast

from .access import ADMINS, Caller, CallerRole, Right
from .errors import Code, TrilogueError

P = ParamSpec("P")
R = TypeVar("R")

OPERATIONS: dict[str, "Operation[..., Any]"] = {}
"""Import it from `operations`, which has loaded every subject."""


class Calls(ABC):
    @abstractmethod
    async def call(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """Run an operation by name.

        Raises `TrilogueError`. The answer is a record that `msgspec` can encode as JSON.
        """


class Operation(Generic[P, R]):
    """On a `Calls` object, a method whose keyword arguments are its request's fields."""

    def __init__(
        self,
        request: Callable[P, object],
        reply: type[R],
        roles: frozenset[CallerRole] = ADMINS,
        *,
        sessions: Right | None = None,
    ) -> None:
        """A session may call it too, if it has the right named by `sessions`."""
        self.request = cast(type[Any], request)
        self.reply = reply
        self.roles = roles
        self.right = sessions
        self.__doc__ = request.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        OPERATIONS[name] = self

    def __get__(self, target: Calls, owner: type) -> Callable[P, Coroutine[Any, Any, R]]:
        async def method(**arguments: Any) -> Any:
            if "from_" in arguments:
                arguments["from"] = arguments.pop("from_")
            return await target.call(self.name, arguments)

        method.__name__, method.__doc__ = self.name, self.__doc__
        return cast("Callable[P, Coroutine[Any, Any, R]]", method)

    def admits(self, caller: Caller) -> bool:
        return caller.role in self.roles or self.right in caller.rights

    def check(self, caller: Caller) -> None:
        if not self.admits(caller):
            if caller.session:
                raise TrilogueError(Code.FORBIDDEN, f"This session may not call {self.name}.")
            if not self.roles:
                raise TrilogueError(Code.FORBIDDEN, f"{self.name} needs a session's own token.")
            caller.check_role(self.roles, self.name)
