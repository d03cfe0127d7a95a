"""What the API needs of a runtime."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Protocol

from trilogue.domain.access import Caller
from trilogue.domain.events import Frame, SubscriberDropped, Subscription

if TYPE_CHECKING:
    from trilogue.actors.inbound.pushes import Pushes
    from trilogue.actors.runtime import Statistics
    from trilogue.actors.sessions.gateway import Gateway


class Frames(Protocol):
    def __aiter__(self) -> AsyncIterator[Frame]: ...

    async def take(self) -> Frame: ...

    async def dropped(self) -> SubscriberDropped: ...


class Served(Protocol):
    @property
    def pushes(self) -> "Pushes": ...

    @property
    def gateway(self) -> "Gateway": ...

    async def call(self, name: str, arguments: Mapping[str, Any], *, caller: Caller) -> Any: ...

    def authenticate(self, token: str) -> Caller | None: ...

    def subscribe(
        self, subscription: Subscription, *, caller: Caller
    ) -> AbstractAsyncContextManager[Frames]: ...

    async def problems(self) -> list[str]: ...

    def statistics(self) -> "Statistics": ...
