"""What was seen from outside the runtime, and the checks that can be made as it happens.

Every text is a unique word that names its chat, such as "ann#12". One that is sent in two parts
reads "ann#12.0 ann#12.1".
"""

import math
import re
from collections import Counter, defaultdict

import attrs
import trio

_PART = re.compile(r"[a-z]+#[\d.]+")
WORD = re.compile(r"[a-z]+#\d+")
NOTHING_LOST = "1, nothing acknowledged is lost"
NOTHING_TWICE = "2, nothing is sent twice"
SILENCE = "3, pause means silence"
AN_ANSWER = "4, an answer or a reason"
ISOLATION = "5, no conversation hurts another"


@attrs.define
class Text:
    """Its times are ticks."""

    chat: str
    author: str
    """One of "counterpart", "operator", "prompter", "agent" and "transmitter"."""
    word: str
    parts: list[str]
    written: float
    acknowledged: float = math.inf
    wants_answer: bool = False
    answers: frozenset[str] = frozenset()
    """The words that its author had read."""
    occasion: object = None
    """The same for all that a model wrote for one step, however often it was asked."""
    needs_approval: bool = False

    def __str__(self):
        return " ".join(self.parts)

    @property
    def is_acknowledged(self):
        return self.acknowledged < math.inf


class Witness:
    def __init__(self, fate):
        self._fate = fate
        self.texts = {}
        self.arrived = {}
        """The platform's id for each part that reached a chat."""
        self.read = set()
        """Words that a model has been shown."""
        self.left = set()
        """Words that someone chose not to answer."""
        self.silences = defaultdict(dict)
        """By chat and then by cause: until when, on the clock, no automated send may start."""
        self.hand_overs = Counter()
        self.vouched = set()
        """Parts that an operator said had arrived. With no id, an echo stays a second row."""
        self._void = {}
        self._occasions = {}

    def write(self, chat, author, *, parts=1, **fields):
        tick = self._fate.tick()
        word = f"{chat}#{tick}"
        pieces = [word] if parts == 1 else [f"{word}.{number}" for number in range(parts)]
        self.texts[word] = Text(chat, author, word, pieces, **{"written": tick} | fields)
        return self.texts[word]

    def text_of(self, part):
        return self.texts[WORD.match(part)[0]]

    def of(self, chat, *authors):
        return [
            each for each in self.texts.values() if each.chat == chat and each.author in authors
        ]

    def has_arrived(self, text):
        return all(part in self.arrived for part in text.parts)

    def is_settled(self, text):
        """Whether a reply to it has arrived whole, or someone chose to give none."""
        return text.word in self.left or any(
            text.word in reply.answers and self.has_arrived(reply) for reply in self.texts.values()
        )

    def acknowledge(self, text):
        text.acknowledged = min(text.acknowledged, self._fate.tick())

    def void(self, chat, cause, before, *authors):
        """What these authors wrote before that tick may never start on its way."""
        for author in authors:
            self._void[chat, author, cause] = max(before, self._void.get((chat, author, cause), 0))

    def leave(self, chat, *authors):
        self.left.update(text.word for text in self.of(chat, *authors))

    def see_prepared(self, part):
        """A transmission counts as written once it is stored, which it must be by now."""
        text = self.text_of(part)
        text.written = min(text.written, self._fate.tick())

    def see_first_byte(self, chat, part):
        require, text = self._fate.require, self.text_of(part)
        require(text.chat == chat, ISOLATION, f"{part} was sent to {chat}")
        if text.author == "operator":
            return
        for cause, until in self.silences[chat].items():
            require(trio.current_time() >= until, SILENCE, f"{part} left during {cause}")
        for cause in ("a pause", "a rebind"):
            is_fresh = text.written > self._void.get((chat, text.author, cause), 0)
            require(is_fresh, SILENCE, f"{part} was written before {cause}, and left after it")
        require(not text.needs_approval, SILENCE, f"{part} left without approval")

    def see_arrival(self, part, message_id):
        require, text = self._fate.require, self.text_of(part)
        require(part not in self.arrived, NOTHING_TWICE, f"{part} arrived again")
        earlier = text.parts[: text.parts.index(part)]
        require(all(map(self.arrived.get, earlier)), NOTHING_TWICE, f"{part} came out of order")
        self.arrived[part] = message_id
        if text.occasion:
            first = self._occasions.setdefault(text.occasion, text.word)
            require(first == text.word, NOTHING_TWICE, f"{first} and {part} are one step's reply")

    def see_model_input(self, chat, inputs, everything):
        """Returns the words among the inputs."""
        require, words = self._fate.require, frozenset(WORD.findall(inputs))
        for word in WORD.findall(everything):
            require(self.texts[word].chat == chat, ISOLATION, f"{chat}'s agent read {word}")
        for part, times in Counter(_PART.findall(inputs)).items():
            is_once = times <= 1 + self.hand_overs[chat] + (part in self.vouched)
            require(is_once, NOTHING_TWICE, f"the agent was given {part} {times} times")
        self.read.update(words)
        return words
