"""What a transport or its connection may have besides. The runtime looks for each by name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import attrs

from trilogue.domain.discovery import Candidate, Conversation, LoginPrompt
from trilogue.domain.files import Album, Attachment
from trilogue.domain.messages import Media
from trilogue.domain.sends import Outgoing, Refused, Sent
from trilogue.domain.views import Listing

from .imported import ToolServer
from .webhook import Address, Dialect, Hook


@attrs.frozen(kw_only=True)
class Traits:
    """How a connection differs from the plainest one. Set it as the attribute `traits`."""

    send_slots: int | None = None
    """How many sends may be in preparation at once, where the platform cannot drop a repeat.

    A crash leaves those in doubt, and the rest intact.
    """
    recipient_error: str | None = None
    """Set where a direct reply goes to a person and not to the conversation's id.

    `Outgoing.recipient` then names them. While nobody has written, a send fails with this code,
    which ends in "_RECIPIENT_UNAVAILABLE".
    """
    reply_window: float | None = None
    """Seconds after a counterpart's message for which the platform takes a free-form reply."""
    early_handles: bool = False
    """Set where `send` knows what `look_up` will need before it ends, and calls `Outgoing.keep`."""
    typing_period: float = 4.0
    """Seconds after which `show_typing` is called again."""
    hook: Hook | None = None
    """Gives the account the webhook `/inbound/<account>`, in its transport's dialect."""


_PLAIN = Traits()


def traits_of(connection: object) -> Traits:
    return getattr(connection, "traits", _PLAIN)


# Of a connection.


@runtime_checkable
class LooksUp(Protocol):
    async def look_up(self, message: Outgoing) -> Sent | Refused | None:
        """Whether an earlier attempt arrived, or `None` if that cannot be told. Never send."""


@runtime_checkable
class FetchesFiles(Protocol):
    async def fetch(self, media: Media, limit: int) -> bytes:
        """Download from the platform's own hosts only. Past `limit` bytes, raise `TooLarge`."""


@runtime_checkable
class SendsFiles(Protocol):
    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        """Arrange files, in order, into those that can leave together.

        Raise `TransportError`, saying why, for a file or a caption that the platform never takes.
        """


@runtime_checkable
class ShowsTyping(Protocol):
    async def show_typing(self, conversation: str, thread: str, answering: str) -> None:
        """`answering` is the platform's id of the latest message. A failure is ignored."""


@runtime_checkable
class Discovers(Protocol):
    async def conversations(self, cursor: str | None) -> Listing[Conversation]:
        """One page of the account's conversations."""


@runtime_checkable
class Titles(Protocol):
    async def conversation(self, conversation: str) -> Conversation | None:
        """It is also asked once for each new conversation that arrives without a title."""


@runtime_checkable
class Diagnoses(Protocol):
    async def diagnose(self) -> list[str]:
        """What would keep messages from arriving. It must not disturb a running listener."""


@runtime_checkable
class UsesServer(Protocol):
    def use_server(self, server: ToolServer) -> None:
        """Given, before any other call, the imported MCP server that has the account's name.

        If that is all it needs, set `needs_credentials = False` on the transport. An account that
        was made for a webhook endpoint can then send too.
        """


# Of a transport.


@runtime_checkable
class TakesWebhooks(Protocol):
    @property
    def dialect(self) -> Dialect: ...


@runtime_checkable
class Addresses(Protocol):
    def address(self, source: str, contact: str) -> Address:
        """The conversation that a gateway's caller means, if `usual_address` would be wrong."""


@runtime_checkable
class HasCandidates(Protocol):
    async def candidates(self, options: Mapping[str, Any]) -> Sequence[Candidate]:
        """`options` are those of an account that are known so far, unchecked."""


@runtime_checkable
class LogsIn(Protocol):
    async def log_in(
        self, options: Mapping[str, Any], prompt: Callable[[LoginPrompt], None]
    ) -> None:
        """Return once a person has logged in. Cancelling must end whatever was started."""
