"""Where a turn stands. It is a function of the turn's entries, so a crash loses none of it."""

import msgspec

from .entries import (
    AssistantMessage,
    Entry,
    Result,
    ToolCall,
    ToolResult,
    TurnEnd,
    Usage,
    UserMessage,
)
from .messages import Sender
from .scopes import Flag


class OpenTurn(msgspec.Struct, gc=False):
    """A turn that has begun and not ended."""

    session: str
    start: int
    """The position of its first entry."""
    epoch: int
    heard: int


class Progress(msgspec.Struct, gc=False):
    steps: int = 0
    usage: Usage | None = None
    senders: tuple[Sender, ...] = ()
    private: bool = False
    """The operator has spoken privately in this turn, and is owed an answer in assistant text."""
    owes_reply: bool = False
    addressed: bool = False
    """A counterpart spoke last, and nothing has been done about it. A reply may not be owed."""
    reminded: bool = False
    result: Result | None = None
    finished: bool = False
    """A tool call of the latest step asked to end the turn."""
    answer: AssistantMessage | None = None
    """The model's latest message, unless input has come since."""
    answer_position: int = 0
    closed_calls: int = 0

    @property
    def open_calls(self) -> tuple[ToolCall, ...]:
        return self.answer.calls[self.closed_calls :] if self.answer else ()

    @property
    def sender(self) -> Sender | None:
        """The one counterpart being answered, if there is just one."""
        return self.senders[-1] if len({sender.id for sender in self.senders}) == 1 else None

    def note(self, position: int, entry: Entry) -> None:
        if isinstance(entry, UserMessage):
            self._note_input(entry)
        elif isinstance(entry, ToolResult):
            self.closed_calls += 1
            self.finished |= entry.ends_turn
            if entry.result:
                self.settle(entry.result)
        else:
            if entry.usage:
                self.usage = self.usage + entry.usage if self.usage else entry.usage
            if isinstance(entry, AssistantMessage):
                self.steps += 1
                self.answer, self.answer_position = entry, position
                self.closed_calls, self.finished = 0, False

    def settle(self, result: Result) -> None:
        self.result, self.owes_reply, self.addressed = result, False, False

    def _note_input(self, message: UserMessage) -> None:
        self.answer, self.finished = None, False
        self.private |= message.source in ("operator", "session")
        self.reminded |= message.source == "runtime"
        if batch := message.batch:
            self.senders += batch.senders
            self.addressed = not batch.ends_with_operator
            self.owes_reply = self.addressed and (self.owes_reply or batch.owes_reply)

    def end(self, result: Result | None = None, detail: str = "") -> TurnEnd:
        """The entry that ends the turn: with `result`, or else as it stands."""
        standing = "unanswered" if self.owes_reply else self.result or "silent"
        return TurnEnd(result or standing, detail, self.usage)


def flag_for(end: TurnEnd) -> Flag | None:
    if end.result == "unanswered":
        return Flag.UNANSWERED
    return Flag.AGENT_FAILED if end.result == "failed" else None
