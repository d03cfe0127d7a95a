"""What a transport can ask of an imported server, and the two ways in which a call fails."""

from collections.abc import Mapping
from typing import Any, Protocol

from trilogue.domain.imports import ToolReply
from trilogue.transports.protocol import Authorize, TransportError


class NotCalled(TransportError):
    """The tool provably did not run. If the cause is `lasting`, a retry would fare no better."""

    def __init__(
        self, message: str, *, lasting: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message, retry_after=retry_after)
        self.lasting = lasting


class Unanswered(TransportError):
    """The tool may have run."""


class ToolServer(Protocol):
    async def __call__(
        self, tool: str, arguments: Mapping[str, Any], *, authorize: Authorize | None = None
    ) -> ToolReply:
        """Call a tool once. `authorize` is awaited just before the call's first byte leaves."""
