"""Which waiting messages make up a batch, and the one user message that the model gets for it."""

from collections.abc import Iterable, Sequence

from .entries import Trigger
from .labels import RUNTIME, render
from .messages import Kind, Message, Sender
from .token_estimates import clip, tokens

CONTEXT_ROWS = 50
_URGENT = frozenset({"mention", "operator"})

EARLIER = f"{RUNTIME}Earlier in this conversation, for context only:"
HANDLED = f"{RUNTIME}You were not answering for a while. A person handled these messages:"
NEW = f"{RUNTIME}You are answering again from here. New messages:"


def choose(
    waiting: Sequence[Message], triggers: Sequence[Trigger], budget: int
) -> tuple[int, list[str]]:
    """How many of the oldest messages to pass over, and the rendered ones that follow them.

    Only chatter ahead of a mention is ever passed over. What does not fit waits for the next batch.
    """
    start = 0
    if _URGENT.issuperset(triggers):
        urgent = (i for i, m in enumerate(waiting) if m.mentioned or m.sender.is_operator)
        anchor = next(urgent, 0)
        start = anchor + 1 - len(_fit(reversed(waiting[: anchor + 1]), budget))
    return start, _fit(waiting[start:], budget)


def compose(
    lines: Sequence[str], context: Sequence[tuple[str, Sequence[Message]]], budget: int
) -> str:
    """The batch's text, after each heading of `context` with the latest of its messages."""
    parts = []
    for heading, messages in context:
        if messages:
            parts += [heading, *reversed(_fit(reversed(messages), budget // 4))]
    return "\n".join([*parts, NEW, *lines] if context else lines)


def owed_to(batch: Sequence[Message], kind: Kind) -> bool:
    for message in reversed(batch):
        if message.sender.is_operator:
            return False
        if kind == "direct" or message.mentioned:
            return True
    return False


def speakers(batch: Sequence[Message]) -> tuple[Sender, ...]:
    """The counterparts that the batch speaks for: those who mention us, or else all of them."""
    external = [message for message in batch if message.sender.kind == "external"]
    mentioning = [message for message in external if message.mentioned]
    return tuple({message.sender.id: message.sender for message in mentioning or external}.values())


def _fit(messages: Iterable[Message], budget: int) -> list[str]:
    """Render messages while they fit. The first always does, clipped if need be."""
    lines: list[str] = []
    room = budget
    for message in messages:
        line = clip(render(message), budget)
        room -= tokens(line)
        if room < 0 and lines:
            break
        lines.append(line)
    return lines
