"""Sits between the runtime and the transport under test, to watch and to hold things up."""

import contextlib
import traceback
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import attrs
import trio

from trilogue.transports import (
    Authorize,
    Connection,
    Identity,
    Inbox,
    Outcome,
    Outgoing,
    Page,
    Plan,
    Transport,
)


@attrs.define
class Attempt:
    """One call of `send`."""

    message: Outgoing
    started_at: float
    outcome: Outcome | None = None
    ended: bool = False


class Tap:
    def __init__(self, transport: Transport) -> None:
        self.transport: Transport = _overlay(transport, connect=self._connect)
        self.connection: Connection
        """The latest that the runtime has made."""
        self.attempts: list[Attempt] = []
        self.pages: list[Page] = []
        """Those that have been stored."""
        self.said: list[str] = []
        """Each outcome and exception, before the runtime has had a chance to redact it."""
        self.identifying = 0
        self.before_store: Callable[[Page], Awaitable[None]] | None = None
        self.before_authorize: Callable[[], Awaitable[None]] | None = None
        self._transport = transport

    @property
    def is_busy(self) -> bool:
        """Whether a call is open that a jump of the clock would time out."""
        return bool(self.identifying) or not all(attempt.ended for attempt in self.attempts)

    def _connect(self, options: Any) -> Connection:
        connection = self.connection = self._transport.connect(options)
        self.said.append(repr(connection))

        async def identify() -> Identity:
            self.identifying += 1
            try:
                with self._noting_faults():
                    return await connection.identify()
            finally:
                self.identifying -= 1

        async def listen(plan: Plan, inbox: Inbox) -> None:
            async def store(page: Page) -> None:
                if self.before_store:
                    await self.before_store(page)
                await inbox.store(page)
                self.pages.append(page)

            with self._noting_faults():
                await connection.listen(plan, _overlay(inbox, store=store))

        async def send(message: Outgoing, authorize: Authorize) -> Outcome:
            async def tapped() -> None:
                if self.before_authorize:
                    await self.before_authorize()
                await authorize()

            self.attempts.append(attempt := Attempt(message, trio.current_time()))
            try:
                with self._noting_faults():
                    attempt.outcome = await connection.send(message, tapped)
            finally:
                attempt.ended = True
            self.said.append(repr(attempt.outcome))
            return attempt.outcome

        tapped: Connection = _overlay(connection, identify=identify, listen=listen, send=send)
        return tapped

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.said += traceback.format_exception(error)
            raise


def _overlay(target: object, **replaced: Callable[..., Any]) -> Any:
    """`target` with some methods replaced. Not by `__getattr__`, which protocols do not see."""

    def forward(name: str) -> property:
        return property(lambda _: replaced.get(name) or getattr(target, name))

    names = [name for name in dir(target) if not name.startswith("_")]
    return type(type(target).__name__, (), {name: forward(name) for name in names})()
