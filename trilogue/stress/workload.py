"""What is said in every benchmark, and the model that answers it."""

from typing import Protocol

MESSAGE_LENGTH = 100
INSTRUCTIONS = "You answer for a small shop."


class WrongResult(Exception):
    """A contender answered or stored something other than it should have."""


def message(conversation: str, number: int) -> str:
    """No two messages are equal, so a reply that is stale, doubled or misrouted is noticed."""
    return f"Message {number} of {conversation} ".ljust(MESSAGE_LENGTH, "x")


def answer(text: str) -> str:
    return f"Re: {text}"


def transcript(conversation: str, messages: int) -> list[str]:
    """Every text of a finished conversation, in order."""
    asked = (message(conversation, number) for number in range(messages))
    return [text for question in asked for text in (question, answer(question))]


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise WrongResult(f"{what} is {found!r:.300}, and should be {expected!r:.300}")


class Event(Protocol):
    def set(self) -> None: ...

    async def wait(self) -> object: ...


class Model:
    """The model behind every contender. It answers at once, unless a `gate` holds it."""

    def __init__(self) -> None:
        self.gate: Event | None = None
        self.held = 0

    async def answer(self, text: str) -> str:
        if self.gate is not None:
            self.held += 1
            await self.gate.wait()
        return answer(text)
