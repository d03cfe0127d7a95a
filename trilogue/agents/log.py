"""A session's log in memory: what the model sees of it, and where the open turn stands."""

import re
from collections.abc import Callable, Iterable, Sequence

from trilogue.domain.entries import (
    AssistantMessage,
    Entry,
    ModelMessage,
    Summary,
    ToolResult,
    TurnEnd,
    UserMessage,
)
from trilogue.domain.messages import Message
from trilogue.domain.token_estimates import tokens
from trilogue.domain.turns import Progress

_FRAMING = 4  # Tokens that a chat template spends on each message.
_PLACEHOLDER = re.compile(r"\[(?:image|file)")  # Without one, an input's rows need not be read.


class SessionLog:
    """New entries ride along with the session's next write.

    That is how a tool call and its intent, or a result and the turn's end, share a transaction.
    """

    __slots__ = (
        "_remembers",
        "context",
        "files",
        "next_position",
        "observer",
        "progress",
        "room",
        "size",
        "turn",
        "unsaved",
        "unshown",
    )

    def __init__(self, stored: Iterable[tuple[int, Entry]], remembers: bool) -> None:
        self.context: dict[int, ModelMessage] = {}
        """By position, in the order in which the model reads them."""
        self.size = 0
        """Of the context, in estimated tokens."""
        self.room: int | None = None
        """A size to stay under, learnt from a model that refused a larger one."""
        self.files: dict[int, Sequence[Message] | None] = {}
        """Inputs in the context that tell of a file, with those messages once they are read."""
        self.unshown: tuple[tuple[int, int], ...] = ()
        """Messages whose file could not be fetched, or that the model refused."""
        self.turn: list[Entry] = []
        self.progress = Progress()
        self.unsaved: list[tuple[int, Entry]] = []
        self.next_position = 0
        self.observer: Callable[[Entry], None] | None = None
        """Is told of each new entry at the moment that it is made."""
        self._remembers = remembers
        for position, entry in stored:
            self.note(position, entry)

    @property
    def turn_start(self) -> int:
        return self.next_position - len(self.turn)

    def add(self, entry: Entry) -> None:
        self.unsaved.append((self.next_position, entry))
        self.note(self.next_position, entry)

    def note(self, position: int, entry: Entry) -> None:
        """Take in an entry that is already stored."""
        self.next_position = position + 1
        if self.observer:
            self.observer(entry)
        if isinstance(entry, TurnEnd):
            self.turn, self.progress = [], Progress()
            return
        self.turn.append(entry)
        self.progress.note(position, entry)
        if not self._remembers:
            return
        if isinstance(entry, Summary):
            kept = {at: self.context[at] for at in entry.kept if at in self.context}
            self.context = {position: UserMessage(entry.text, "runtime"), **kept}
            self.size = sum(map(size_of, self.context.values()))
            self.files = {at: messages for at, messages in self.files.items() if at in kept}
        else:
            self.context[position] = entry
            self.size += size_of(entry)
            if isinstance(entry, UserMessage) and _PLACEHOLDER.search(entry.text):
                self.files[position] = None

    def close_calls(self, explanation: str) -> None:
        """Give a result to each call that was cut off. A model refuses a log without them."""
        for call in self.progress.open_calls:
            self.add(ToolResult(call.id, explanation, failed=True))


def size_of(message: ModelMessage) -> int:
    size = _FRAMING + tokens(message.text)
    if isinstance(message, AssistantMessage):
        for call in message.calls:
            size += 2 * _FRAMING + tokens(call.arguments)
    return size


INTERRUPTED = "This call was cut off before its result was recorded. It may have taken effect."
