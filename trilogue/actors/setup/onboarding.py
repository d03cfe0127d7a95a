"""Previewed accounts: checked with their platform, and held in memory until confirmed."""

from collections.abc import Mapping
from typing import Any

import attrs
import trio

from trilogue.domain.accounts import Identity
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.accounts import AccountPreview
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.supervision import Timers
from trilogue.transports.protocol import Unauthorized, describe_fault
from trilogue.transports.registry import TransportRegistry, read_options

from ..inbound.listener import identify

_MOST_SETUPS = 100


@attrs.frozen
class Previewed:
    request: AccountPreview
    identity: Identity


class Onboarding:
    def __init__(self, transports: TransportRegistry, world: World) -> None:
        self._transports, self._world = transports, world
        self._setups: dict[str, Previewed] = {}
        self._expiry = Timers(self.release, world.now)

    async def run(self) -> None:
        try:
            await self._expiry.run()
        finally:
            self._setups.clear()

    async def prove(
        self, platform: str, options: Mapping[str, Any], given: Mapping[str, str]
    ) -> Identity:
        """Ask the platform whose credentials these are. Nothing keeps them afterwards."""
        transport, secrets = self._transports.require(platform), Secrets({})
        connection = transport.connect(read_options(transport, options, secrets, given))
        try:
            return await identify(connection)
        except Exception as error:
            code = Code.INVALID if isinstance(error, Unauthorized) else Code.ACCOUNT_UNAVAILABLE
            cause = describe_fault(error, secrets).rstrip(".")
            raise TrilogueError(code, f"The credentials were not verified: {cause}.") from None
        finally:
            with trio.move_on_after(1, shield=True):
                await connection.aclose()

    def hold(self, previewed: Previewed, until: float) -> str:
        if len(self._setups) >= _MOST_SETUPS:
            raise TrilogueError(Code.CONFLICT, f"{_MOST_SETUPS} setups await confirmation already.")
        setup_id = self._world.new_id("setup")
        self._setups[setup_id] = previewed
        self._expiry.set(setup_id, until)
        return setup_id

    def get(self, setup_id: str) -> Previewed | None:
        return self._setups.get(setup_id)

    def release(self, setup_id: str) -> None:
        self._setups.pop(setup_id, None)
        self._expiry.cancel(setup_id)
