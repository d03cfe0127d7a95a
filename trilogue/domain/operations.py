"""Every operation, defined once. The Python API and the HTTP API both derive from this table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Generic, ParamSpec, TypeVar, cast

from . import requests
from .accounts import AccountRecord
from .messages import Message
from .outbox import Delivery
from .routes import RouteRecord
from .views import (
    AccountStatus,
    Customer,
    Done,
    Handling,
    Listing,
    LogEntry,
    Receipt,
    SessionStatus,
)

P = ParamSpec("P")
R = TypeVar("R")

OPERATIONS: dict[str, "Operation[..., Any]"] = {}


class Operation(Generic[P, R]):
    """On an `Operations` object, a method whose keyword arguments are its request's fields."""

    def __init__(self, request: Callable[P, object], reply: type[R]) -> None:
        self.request = cast(type[Any], request)
        self.reply = reply
        self.__doc__ = request.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        OPERATIONS[name] = self

    def __get__(self, target: "Operations", owner: type) -> Callable[P, Coroutine[Any, Any, R]]:
        async def method(**arguments: Any) -> Any:
            return await target.call(self.name, arguments)

        method.__name__, method.__doc__ = self.name, self.__doc__
        return cast(Callable[P, Coroutine[Any, Any, R]], method)


class Operations(ABC):
    account_list = Operation(requests.AccountList, Listing[AccountStatus])
    account_set = Operation(requests.AccountSet, AccountRecord)
    account_refresh = Operation(requests.AccountRefresh, AccountStatus)
    route_list = Operation(requests.RouteList, Listing[RouteRecord])
    route_create = Operation(requests.RouteCreate, RouteRecord)
    route_save = Operation(requests.RouteSave, RouteRecord)
    route_rebind = Operation(requests.RouteRebind, RouteRecord)
    route_delete = Operation(requests.RouteDelete, Done)
    customer_list = Operation(requests.CustomerList, Listing[Customer])
    history_list = Operation(requests.HistoryList, Listing[Message])
    outbox_list = Operation(requests.OutboxList, Listing[Delivery])
    handling_set = Operation(requests.HandlingSet, Handling)
    handling_resolve = Operation(requests.HandlingResolve, Handling)
    manual_send = Operation(requests.ManualSend, Delivery)
    generation_list = Operation(requests.GenerationList, Listing[SessionStatus])
    session_prompt = Operation(requests.SessionPrompt, Done)
    session_log = Operation(requests.SessionLog, Listing[LogEntry])
    receipt_get = Operation(requests.ReceiptGet, Receipt)

    @abstractmethod
    async def call(self, name: str, arguments: Mapping[str, Any], *, actor: str = "host") -> Any:
        """Run an operation by name, and record `actor` as the one who acted.

        Raises `TrilogueError`. The answer is a record that `msgspec` can encode as JSON.
        """
