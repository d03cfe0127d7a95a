"""How the simulation layer, which is built on this one, takes its place in a runtime."""

from collections.abc import Mapping
from typing import Protocol

from trilogue.domain.changes import SimulationChanged

from .handlers import Handler


class Extension(Protocol):
    @property
    def handlers(self) -> Mapping[str, Handler]:
        """Of the operations that this layer has none for."""

    def notice(self, change: SimulationChanged) -> None:
        """Hear of a commit. This runs in the writer: it must not wait."""

    async def run(self) -> None:
        """It is restarted after a failure, and stopped after the accounts."""
