"""The connections of simulations' accounts. They reach a simulated user, and no platform."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NoReturn

import trio

from trilogue.domain.accounts import AccountRecord, Identity, Plan
from trilogue.domain.errors import TrilogueError
from trilogue.domain.sends import Outcome, Outgoing, Refused, Sent
from trilogue.domain.simulations import PREFIX
from trilogue.storage import simulations
from trilogue.storage.store import Store
from trilogue.storage.transaction import to_json
from trilogue.storage.writes import injecting
from trilogue.transports import Authorize, Connection, Inbox, Transport
from trilogue.transports.receive_only import ReceiveOnly
from trilogue.transports.registry import keyless_options

FindTransport = Callable[[AccountRecord], Transport | None]


class StandIns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cutters: dict[tuple[str, str], Connection] = {}

    def connect(self, record: AccountRecord, find: FindTransport) -> Connection:
        key = record.platform, to_json(record.options)
        if key not in self._cutters:
            self._cutters[key] = _cutter(record, None if record.receive_only else find(record))
        return _StandIn(self._store, record.name.removeprefix(PREFIX), self._cutters[key])


def _cutter(record: AccountRecord, transport: Transport | None) -> Connection:
    """A connection with no credentials, which is only ever asked how to cut a reply into parts."""
    if transport:
        with contextlib.suppress(TrilogueError):  # The transport has changed since it was set up.
            return transport.connect(keyless_options(transport, record.options["options"]))
    return ReceiveOnly()


class _StandIn:
    def __init__(self, store: Store, simulation_id: str, cutter: Connection) -> None:
        self._store, self._id, self._cutter = store, simulation_id, cutter
        self._has_user = store.read(simulations.require, simulation_id)[1].user is not None
        if hasattr(cutter, "group"):  # It takes files just where the platform does.
            self.group = cutter.group

    async def identify(self) -> Identity:
        return Identity("")

    async def listen(self, plan: Plan, inbox: Inbox) -> NoReturn:
        await trio.sleep_forever()

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return self._cutter.split(text, markdown)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        await authorize()
        if self._has_user:
            with trio.CancelScope(shield=True):  # So that no stop leaves it in doubt.
                if not await self._store.write(injecting.hand_to_user, self._id, message):
                    return Refused("The simulation has stopped")
        return Sent(message.key)

    async def aclose(self) -> None:
        pass
