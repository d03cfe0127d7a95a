"""Questions to a person, and telling which of several a message answers."""

import re
from collections.abc import Sequence
from typing import Literal

import attrs

from .contacts import Transmitted
from .labels import plain

MOST_OPEN = 20
"""For one chat."""
CLOCK_SKEW = 60.0
"""A message dated more than this before a question is no answer to it."""
NONE_OF_THEM = 0

_NUMBER = re.compile(r"\s*#?([0-9]{1,6})[.)]?\s*")


@attrs.frozen(kw_only=True)
class Asked(Transmitted):
    id: str | None = None
    """Pass it to `ask_wait`."""


@attrs.frozen(kw_only=True)
class Ask:
    id: str
    status: Literal["pending", "answered", "expired", "cancelled", "failed"]
    """It has "failed" if the question is known not to have left."""
    answer: str | None
    answered_by: str | None
    """The sender's id on the platform."""
    alias: str
    conversation: str
    question: str
    number: int
    """What the person calls it, when several are open."""
    asker: str
    asked_at: float
    expires_at: float


def which(asks: Sequence[Ask]) -> str:
    lines = [f"{ask.number}. {plain(ask.question, 80)}" for ask in asks]
    heading = "Which question does that answer? Reply with its number."
    return "\n".join([heading, *lines, f"{NONE_OF_THEM}. None of them"])


def number_in(text: str) -> int | None:
    """The number that a message consists of."""
    found = _NUMBER.fullmatch(text)
    return int(found[1]) if found else None
