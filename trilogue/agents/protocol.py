"""The contract between an agent and the generation actor that runs it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import trio

from trilogue.domain.entries import TurnEnd, UserMessage
from trilogue.domain.files import Upload
from trilogue.domain.messages import Chat, Message
from trilogue.domain.outbox import Reply
from trilogue.domain.spawning import Spawn
from trilogue.domain.views import FileContent

from .log import SessionLog
from .tools import Tool
from .workspace import Content


class OutOfTime(Exception):
    """The turn's deadline has passed."""


class TurnPort(Protocol):
    """One turn's reach into the runtime. It is bound to its scope: nothing here takes an address.

    Its calls must not overlap. Each that writes also stores the log's unsaved entries.
    """

    @property
    def id(self) -> str: ...

    @property
    def session(self) -> str: ...

    @property
    def chat(self) -> Chat: ...

    @property
    def log(self) -> SessionLog: ...

    @property
    def workspace(self) -> Content: ...

    @property
    def spawn(self) -> Spawn | None:
        """Set for a free session, which has no chat to send to."""

    async def granted(self) -> tuple[Tool, ...]:
        """The tools that the runtime grants the session just now. It reuses an unchanged tuple."""

    async def call(self, operation: str, arguments: Mapping[str, Any]) -> Any:
        """Run an operation with the session's own rights."""

    @property
    def was_paused(self) -> bool:
        """Whether a pause has come since the turn began. If so it can send nothing more."""

    @property
    def account_is_paused(self) -> bool:
        """If so it starts no tool, but goes on to its reply, whose refusal raises a flag."""

    @property
    def time_left(self) -> float:
        """Seconds to the turn's deadline, which stands still under a hold."""

    def until_deadline(self) -> trio.CancelScope:
        """For work that has no shorter deadline of its own."""

    def standing_still(self) -> AbstractContextManager[None]:
        """Stops the deadline for time that is not the agent's. It may overlap any call."""

    def observe(self, callback: Callable[[], object]) -> None:
        """Have it called when input is due, or a pause has come."""

    def model_call(self, timeout: float) -> trio.CancelScope:
        """Also cancelled if a pause has made the call useless and new input is waiting for it."""

    async def proceed(self) -> bool:
        """Wait out any hold, and tell whether the turn may take another step."""

    async def steer(self, *, chat: bool, private: bool) -> UserMessage | None:
        """Splice into the log input of these kinds that came while the turn was running."""

    async def save(self) -> None: ...

    def has_reply(self, request_id: str) -> bool:
        """Whether it is stored already, as it may be after a crash."""

    async def send(
        self, request_id: str, text: str, reply_to: int | None, files: Sequence[Upload] = ()
    ) -> Reply:
        """Send once for each `request_id`, and wait until it is settled or has to queue."""

    async def hand_off(
        self, request_id: str, reason: str, notice: str | None
    ) -> tuple[bool, Reply | None]:
        """Whether the scope was handed off, which a pause forestalls, and how the notice fared."""

    async def history(
        self, limit: int, before: int | None, search: str | None
    ) -> list[Message]: ...

    async def fetch(self, message: Message) -> FileContent:
        """The message's image or file. Raises `TrilogueError`. It may overlap any call."""

    def missed(self, message: UserMessage) -> Sequence[Message]:
        """The stored rows that a piece of input gives as context."""

    def messages(self, message: UserMessage) -> Sequence[Message]:
        """The stored rows that a piece of input was made from."""


class Agent(Protocol):
    @property
    def remembers(self) -> bool:
        """Whether it reads earlier turns from the log."""

    async def run_turn(self, turn: TurnPort) -> TurnEnd:
        """Carry the turn on from wherever its log stands: its first input, or a crash.

        Raises `OutOfTime` once the turn has no time left.
        """
