"""Watchers: they poll an imported server, and start a session for what a contact has written."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal

import attrs

from .endpoints import Mode
from .errors import Code, TrilogueError, suggest
from .messages import Message
from .spawning import Spawn

MOST_BUSY = 8
"""Of one watcher's sessions. One contact has at most one."""
MOST_PER_HOUR = 200
MOST_PER_CONTACT_HOUR = 20
MOST_EVENTS, MOST_CHARACTERS = 100, 64_000
"""In one prompt. The rest wait for the next session."""

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PLACEHOLDERS = ("source", "contact_ref", "messages_json", "count")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


@attrs.frozen(kw_only=True)
class WatcherRecord:
    id: str
    alias: str
    source: str
    adapter: str
    label: str
    template: str
    interval_ms: int
    prefix: str
    """What the ids of its conversations have ahead of the contact."""
    mode: Mode
    allow_from: tuple[str, ...] | None
    spawn: Spawn
    running: bool = True
    spawned: int = 0
    fired_at: float | None = None

    @property
    def stream(self) -> str:
        """The cursor's name within the account, which outlasts the watcher."""
        return f"poll:{self.source}"

    def allows(self, contact: str) -> bool:
        return self.allow_from is None or not {"*", contact}.isdisjoint(self.allow_from)


@attrs.frozen(kw_only=True)
class Watcher:
    watcherId: str
    alias: str
    source: str
    adapter: str
    label: str
    mode: Mode
    pollIntervalMs: int
    status: Literal["running", "stopped"]
    cursor: float
    """The latest timestamp stored, in the server's own unit."""
    lastPollAt: float | None
    """In Unix seconds, as is `lastFireAt`."""
    lastFireAt: float | None
    spawned: int
    waiting: int
    """Messages that are stored, and have no session yet."""
    error: str | None
    """Why it is not making progress."""


@attrs.frozen
class WatcherStopped:
    watcherId: str
    ok: bool = True
    status: Literal["stopped"] = "stopped"


def check_template(template: str) -> None:
    for name in _PLACEHOLDER.findall(template):
        if name not in _PLACEHOLDERS:
            problem = f"There is no placeholder {name[:100]!r}. {suggest(name, _PLACEHOLDERS)}"
            raise TrilogueError(Code.INVALID, problem)


def prompt_of(template: str, source: str, contact: str, events: Sequence[str]) -> str:
    """Filled in one pass, so that no value is read as a placeholder. `events` are `inert_json`."""
    values = {
        "source": source,
        "contact_ref": inert_json(contact)[1:-1],
        "messages_json": f"[{', '.join(events)}]",
        "count": str(len(events)),
    }
    return _PLACEHOLDER.sub(lambda found: values[found[1]], template)


def event_of(message: Message, contact: str) -> str:
    """Stands in for the polled event of a message that is handed over later."""
    text = message.text[:MOST_CHARACTERS]
    return inert_json({"timestamp": message.occurred_at, "contact_ref": contact, "text": text})


def inert_json(value: Any) -> str:
    """JSON on one line, in whose strings nothing can open a label or a tag."""
    text = json.dumps(value, ensure_ascii=False)
    return _JSON_STRING.sub(lambda string: "".join(map(_inert, string[0])), text)


def _inert(character: str) -> str:
    opens = character in "<\uff1c\ufe64" or unicodedata.category(character) == "Ps"
    if character.isprintable() and (character == "(" or not opens):
        return character
    return json.dumps(character)[1:-1] if ord(character) > 0xFFFF else f"\\u{ord(character):04x}"
