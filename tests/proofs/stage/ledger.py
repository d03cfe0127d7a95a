"""What the outside world did and saw. Times are `time.monotonic`."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

import attrs

QUESTION = re.compile(r"question (\d+)\.")
PART = re.compile(r"reply (\d+) part (\d+)\.")
_FILLER = " word" * 600  # Two paragraphs of this do not fit in one message.


class Chat(NamedTuple):
    account: str
    conversation: str


@attrs.define
class Question:
    number: int
    chat: Chat
    asked_at: float
    acknowledged: bool = False
    answered_at: float | None = None

    @property
    def text(self):
        return f"question {self.number}."


@attrs.define
class Reply:
    """What the model, or the operator, wrote. Each is unique, even for the same questions."""

    number: int
    written_at: float
    questions: tuple[int, ...] = ()
    parts: int = 1
    manual_in: Chat | None = None
    arrivals: list[tuple[int, Chat, float]] = attrs.field(factory=list)
    """Each part that reached a platform, with where and when."""

    @property
    def text(self):
        filler = _FILLER if self.parts > 1 else ""
        return "\n\n".join(f"reply {self.number} part {n}.{filler}" for n in range(self.parts))

    @property
    def arrived(self):
        return len({part for part, _, _ in self.arrivals}) == self.parts


@attrs.define
class Pause:
    returned_at: float
    in_flight: list[str]
    resumed_at: float = math.inf


@attrs.define
class Ledger:
    questions: list[Question] = attrs.field(factory=list)
    replies: list[Reply] = attrs.field(factory=list)
    pauses: dict[Chat, list[Pause]] = attrs.field(factory=lambda: defaultdict(list))
