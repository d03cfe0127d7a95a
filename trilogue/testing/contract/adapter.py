"""What the suite asks of a platform's fake."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from trilogue.domain.imports import McpServer
from trilogue.domain.messages import Kind
from trilogue.transports import Transport

from .network import Network

Feature = Literal[
    "repeats",  # A message can be delivered twice.
    "reordering",  # A message can arrive after a later one.
    "redelivery",  # What was not acknowledged comes again.
    "connections",  # The link to the platform can drop, or fall silent.
    "rate limits",
    "credentials",  # They can be revoked.
    "identity",  # The platform can be asked whether credentials hold, without a send.
]


class Adapter(abc.ABC):
    """Plays one counterpart in one conversation, and breaks the platform on demand.

    Each check makes a new one. Any method without a result may also be async.
    """

    transport: Transport
    secrets: Mapping[str, str] = {}
    """The account's secret options by name, such as "token". It is read after `start`."""
    server: McpServer | None = None
    """To import under the account's name. It is read after `start`."""
    environ: Mapping[str, str] = {}
    """The variables that `server` names."""
    kind: Kind = "direct"
    longest_text: int | None = 4096
    """No message with more characters than this gets through whole. The fake must enforce it."""
    hints_delay: bool = True
    """A rate limit says how long to wait."""
    rate_limit_is_proof: bool = True
    """A send that met a rate limit surely did not leave. Otherwise it is in doubt."""
    lag: float = 0.002
    """Real seconds that the fake gets before each jump of the clock. A child process needs more."""
    lacks: Mapping[Feature, str] = {}
    """What the platform cannot have, and why. The checks that need it are skipped."""

    network: Network
    """Set before `start`."""

    @abc.abstractmethod
    async def start(self, network: Network) -> Mapping[str, Any]:
        """Start the fake, and return the account's options other than its secrets."""

    @abc.abstractmethod
    def compose(self, text: str) -> Any:
        """A new message from the counterpart, with an id of its own, not yet delivered."""

    @abc.abstractmethod
    def deliver(self, message: Any) -> Any:
        """Put a composed message in the account's feed, even if it has been there before.

        The fake keeps it until it is acknowledged, and offers it again on a new connection.
        """

    @abc.abstractmethod
    def received(self) -> Sequence[str]:
        """Each text that the counterpart got, in order, as they would read it.

        So undo the platform's escapes, and replace whatever it would take for markup or a ping.
        """

    @abc.abstractmethod
    def refuse(self, explanation: str) -> Any:
        """Turn the next send away for good, with this as the platform's error text."""

    def limit_rate(self, seconds: int) -> Any:
        """Turn the next send away as too fast. If the platform can, ask for this delay."""
        raise NotImplementedError('Write `limit_rate`, or put "rate limits" in `lacks`')

    def revoke(self) -> Any:
        """Reject every credential from now on, including any token that the fake has issued."""
        raise NotImplementedError('Write `revoke`, or put "credentials" in `lacks`')

    def issued_secrets(self) -> Iterable[str]:
        """Access tokens, tickets and signed URLs that the fake has handed out."""
        return ()

    # For a transport that fetches or sends files.

    def compose_file(self, name: str, data: bytes) -> Any:
        """Like `compose`, for a document that the fake will serve."""
        raise NotImplementedError("The transport fetches files, so write `compose_file`")

    def received_files(self) -> Sequence[bytes]:
        """The content of each file that the counterpart got, in order."""
        raise NotImplementedError("The transport sends files, so write `received_files`")

    # These work as they are for a fake behind `network`. One without sockets overrides them.

    def drop(self) -> Any:
        """Break the connections that are open."""
        self.network.cut()

    def hang(self) -> Any:
        """Make the connections that are open fall silent for good. New ones work."""
        self.network.silence()

    def lose_answer(self, word: str) -> Any:
        """Let the next send with this word in it arrive, and lose the platform's answer."""
        self.network.lose_answer_to(word.encode())


class WebhookAdapter(Adapter):
    """For a platform that pushes to `/inbound/<account>`. `compose` returns the JSON payload."""

    signs_time: bool = False
    """The signature covers the time, so an old one must be refused."""

    @abc.abstractmethod
    def sign(self, body: bytes) -> Mapping[str, str]:
        """The headers that prove a push with this body to be the platform's."""

    async def deliver(self, message: Any) -> None:
        status = await self.network.push(message, self.sign)
        assert status == 200, f"The webhook answered {status}"
