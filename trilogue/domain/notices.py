"""What an operator is told without watching the console, when it is news, and in what words."""

import heapq
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import quote

import attrs

from .accounts import ListenerStatus
from .events import CustomerEvent
from .free_sessions import SESSIONS
from .labels import plain
from .scopes import Flag, ScopeName
from .views import AccountStatus

LISTENER_GRACE = 60.0
"""A listener that is back within this time was never news."""

_NAMED = 5  # The conversations that one notice names. The rest are counted.
_SOMEONE_WAITS = frozenset({"handoff", "approval", "permission"})
_RAISED_BY_A_SEND = frozenset({Flag.SEND_FAILED, Flag.SEND_UNKNOWN, Flag.UNKNOWN_SENDER})
_MARKUP = str.maketrans(dict.fromkeys("@#/\\<>&|*_~`", " ") | {'"': "'"})
_NUMBER = re.compile(r"\W?\d+[.:]\d+\W*")
_JOINT = re.compile(r"[.:\u3002](?=[^.:\u3002])")


@attrs.frozen
class Notice:
    id: str
    text: str


@attrs.frozen
class Bookmark:
    """How much one target has been told."""

    position: int | None = None
    down: dict[str, str] = attrs.Factory(dict)
    """The state that it last heard of, for each listener whose recovery it has yet to hear of."""
    unsent: Notice | None = None
    """What its webhook has yet to accept."""


@attrs.frozen
class _Flagged:
    name: ScopeName
    title: str
    reasons: dict[str, str]


@attrs.define
class Digest:
    """What one target has not been told yet. Whatever mends in the meantime drops out of it."""

    told: Bookmark
    operator_chats: Collection[ScopeName]
    console_url: str | None
    standing: int = 0
    """Conversations that were flagged at some time for which there are no events."""
    _flagged: dict[ScopeName, _Flagged] = attrs.field(init=False, factory=dict)
    _listeners: dict[str, ListenerStatus] = attrs.field(init=False, factory=dict)
    _down_since: dict[str, float] = attrs.field(init=False, factory=dict)

    def note_customer(self, event: CustomerEvent) -> None:
        name, raised = (event.account, event.conversation, event.thread), event.raised
        if name in self.operator_chats and raised in _RAISED_BY_A_SEND:
            raised = None  # A notice that fails must not cause another.
        earlier = self._flagged.pop(name, None)
        untold = {raised, *(earlier.reasons if earlier else ())}
        if reasons := {flag: why for flag, why in event.customer.reasons.items() if flag in untold}:
            self._flagged[name] = _Flagged(name, event.customer.title, reasons)

    def note_listener(self, account: str, status: ListenerStatus, at: float) -> None:
        self._listeners[account] = status
        if status.state in ("running", "stopped"):
            self._down_since.pop(account, None)
        else:
            self._down_since.setdefault(account, at)

    def note_accounts(self, accounts: Sequence[AccountStatus], now: float) -> None:
        for account in accounts:
            self.note_listener(account.name, account.listener, now)

    def due_at(self) -> float:
        """When there is something to tell, if nothing else happens."""
        if self._flagged or self.standing:
            return -math.inf
        return min(map(self._news_at, self._listeners), default=math.inf)

    def compose(self, now: float) -> tuple[str, dict[str, str]]:
        """The text, and the listeners that its reader will then know to be down."""
        lines, down = [], dict(self.told.down)
        for account, status in self._listeners.items():
            if self._news_at(account) <= now:
                lines.append(_listener_line(account, status))
                down[account] = status.state
        if lines:
            lines += self._link("accounts")
        if self.standing:
            lines += [f"{_need_you(self.standing)}, from earlier.", *self._link("inbox")]
        lines += self._flag_lines()
        return "\n".join(lines), {name: s for name, s in down.items() if s != "running"}

    def mark_told(self, bookmark: Bookmark) -> None:
        self.told, self.standing = bookmark, 0
        self._flagged.clear()

    def _news_at(self, account: str) -> float:
        told = self.told.down.get(account)
        match self._listeners[account].state:
            case "running" if told:
                return -math.inf
            case "failed" if told != "failed":
                return -math.inf
            case "starting" | "reconnecting" if not told:
                return self._down_since[account] + LISTENER_GRACE
        return math.inf

    def _flag_lines(self) -> Iterator[str]:
        everyone = self._flagged.values()
        if len(everyone) > 1:
            counts = Counter(flag for each in everyone for flag in each.reasons).most_common()
            summary = ", ".join(f"{count:,} {plain(flag)}" for flag, count in counts)
            yield f"{_need_you(len(everyone))}: {summary}."
        for each in heapq.nsmallest(
            _NAMED, everyone, lambda f: _SOMEONE_WAITS.isdisjoint(f.reasons)
        ):
            account, conversation, thread = each.name
            why = "; ".join(f"{plain(flag)} {quoted(r, 160)}" for flag, r in each.reasons.items())
            if account == SESSIONS:
                yield f"The session {plain(conversation)} needs you: {why}"
                yield from self._link("sessions", conversation)
                continue
            yield f"{quoted(each.title, 60)} on {plain(account)} needs you: {why}"
            yield from self._link("inbox", account, conversation, *([thread] if thread else []))
        if len(everyone) > _NAMED:
            yield f"And {len(everyone) - _NAMED:,} more."
            yield from self._link("inbox")

    def _link(self, *parts: str) -> list[str]:
        path = "/".join(quote(part, safe="") for part in parts)
        return [f"{self.console_url.rstrip('/')}/#/{path}"] if self.console_url else []


def quoted(text: str, limit: int) -> str:
    """Someone else's words, such that no chat client finds a line, link or mention in them."""
    # Folding first turns look-alikes, such as a full-width dot, into what they look like.
    words = plain(unicodedata.normalize("NFKC", text[:limit]), limit).translate(_MARKUP).split()
    spaced = " ".join(w if _NUMBER.fullmatch(w) else _JOINT.sub(r"\g<0> ", w) for w in words)
    return f'"{spaced}{"…" if len(text) > limit else ""}"'


def _listener_line(account: str, status: ListenerStatus) -> str:
    subject = f"The listener of {plain(account)}"
    if status.state == "running":
        return f"{subject} is running again."
    trouble = "has failed" if status.state == "failed" else "is down, and keeps trying"
    return f"{subject} {trouble}" + (f": {quoted(status.reason, 160)}" if status.reason else ".")


def _need_you(count: int) -> str:
    return "1 conversation needs you" if count == 1 else f"{count:,} conversations need you"
