"""What the runtime asks of a platform. A transport translates; it never stores or retries."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, Protocol

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.errors import Code, TrilogueError, first_cause
from trilogue.domain.messages import Page
from trilogue.domain.secrets import Secrets
from trilogue.domain.sends import Outcome, Outgoing

Authorize = Callable[[], Awaitable[None]]

_LONGEST_DELAY = 3600.0


class TransportError(Exception):
    """A passing fault: the runtime shows the message and tries again with backoff.

    The message is the transport's own wording, never the platform's, which may hold secrets.
    Of any other exception only the type is shown.
    """

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = min(max(retry_after or 0, 0), _LONGEST_DELAY) or None


class Unauthorized(TransportError):
    """The platform rejects the credentials. This is not retried.

    New credentials are `required`. If it is not known that they would help, the check has `failed`.
    """

    def __init__(self, message: str, state: Literal["required", "failed"] = "required") -> None:
        super().__init__(message)
        self.state = state


class Denied(TransportError):
    """The credentials are good, but the platform refuses this call, and would do so again."""


class TooLarge(TransportError):
    """An answer or a file is over its limit."""


def describe_fault(error: BaseException, secrets: Secrets) -> str:
    """What may be shown of an exception that came out of a transport."""
    error = first_cause(error)
    if isinstance(error, TransportError):
        return secrets.redact(str(error))
    return f"The transport failed ({type(error).__name__})"


class Inbox(Protocol):
    """Where a listener puts what it hears."""

    def cursor(self, stream: str = "") -> str | None:
        """The cursor of the last page stored, also across restarts."""

    def holds(self, conversation: str, thread: str, message_id: str) -> bool:
        """Whether a message is stored, for a listener whose history shows edited texts."""

    async def store(self, page: Page) -> None:
        """Return once the page is on disk. Acknowledge it to the platform only after that.

        Call this after every successful poll, even an empty one: it is how the listener counts
        as running, and how its health is known.
        """


class Connection(Protocol):
    """One account's link to its platform. `capabilities` has what it may offer besides."""

    async def identify(self) -> Identity:
        """Ask the platform whose credentials these are. Called before `listen` and `send`."""

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        """Feed the inbox until cancelled. Raise on any fault, a silent connection included."""

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        """Cut a reply into parts that the platform will accept, once `send` has rendered each."""

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        """Make one attempt.

        Prepare everything, and await `authorize` with the connection in hand, just before the
        first byte leaves. Until it returns, a pause cancels the call and an exception counts as
        "not sent". After it, an exception counts as "unknown".
        """

    async def aclose(self) -> None: ...


class Transport(Protocol):
    """One platform. Register it in code, or under the `trilogue.transports` entry point."""

    @property
    def platform(self) -> str: ...

    @property
    def options(self) -> type[Any]:
        """The attrs class of an account's options.

        A field `x` of type `Secret` is read from the environment variable that the account's
        `x_env` option names. One of type `Secret | None` may be left out.
        """

    def connect(self, options: Any) -> Connection:
        """Make a connection, without I/O."""


def parts_of(connection: Connection, text: str, markdown: bool) -> tuple[str, ...]:
    """Only a blank text has none. A reply without parts could neither leave nor fail."""
    if not text or text.isspace():
        return ()
    if parts := tuple(connection.split(text, markdown)):
        return parts
    raise TrilogueError(Code.INVALID, "The text shows as nothing on this platform.")
