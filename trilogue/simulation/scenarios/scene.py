"""What happened in a rehearsal, or in one step of it."""

from collections.abc import Mapping, Sequence
from typing import Literal

import attrs

from trilogue.domain import labels
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Flag
from trilogue.domain.views import LogEntry

Role = Literal["customer", "agent", "operator", "tool", "note"]

_BAD_ENDS = {
    "failed": "The agent failed.",
    "unanswered": "The agent owed a reply, and neither gave one nor chose silence.",
    "undelivered": "The agent's reply was not delivered.",
}
_BAD_FLAGS = (
    Flag.POLICY_REFUSED,
    Flag.SEND_FAILED,
    Flag.TURN_CAP,
    Flag.QUARANTINED,
    Flag.AGENT_FAILED,
)
_LONGEST_TOOL_TEXT = 2000


@attrs.frozen
class Line:
    role: Role
    text: str
    name: str = ""
    """A customer's, or a tool's."""

    @property
    def speaker(self) -> str:
        return f"{self.role} {self.name}".rstrip()


@attrs.frozen(kw_only=True)
class Scene:
    lines: tuple[Line, ...] = ()
    tried: tuple[str, ...] = ()
    """The tools that the agent called, in order."""
    called: tuple[str, ...] = ()
    """Those of them that did not fail."""
    handed_off: bool = False
    turns: int = 0
    """Without one that the end of the rehearsal cut off."""
    problems: tuple[str, ...] = ()
    """What went wrong, whatever was expected."""

    @property
    def replies(self) -> list[str]:
        return [line.text for line in self.lines if line.role == "agent"]

    def __add__(self, later: "Scene") -> "Scene":
        return Scene(
            lines=self.lines + later.lines,
            tried=self.tried + later.tried,
            called=self.called + later.called,
            handed_off=self.handed_off or later.handed_off,
            turns=self.turns + later.turns,
            problems=self.problems + later.problems,
        )


def note(text: str) -> Scene:
    return Scene(lines=(Line("note", text),))


def scene_of(
    messages: Sequence[Message], log: Sequence[LogEntry], flags: Mapping[str, str]
) -> Scene:
    """Tool calls are placed after the message that prompted them: clocks could tie."""
    placed = [(each.seq, _line(each)) for each in messages if each.stage != "imported"]
    calls: dict[str, dict[str, str]] = {}
    tried, called, problems, after = [], [], [], 0
    for logged in log:
        entry = logged.entry
        if batch := entry.get("batch"):
            after = max(batch["rows"], default=after)
        for call in entry.get("calls", ()):
            calls[call["id"]] = call
            tried.append(call["name"])
        if logged.kind == "tool" and (call := calls.get(entry["call_id"])):
            if not entry.get("failed"):
                called.append(call["name"])
            if entry.get("failed") or call["name"] != "im_send_message":
                texts = (text[:_LONGEST_TOOL_TEXT] for text in (call["arguments"], entry["text"]))
                placed.append((after, Line("tool", "\n\u2192 ".join(texts), call["name"])))
        if logged.kind == "end" and entry["result"] in _BAD_ENDS:
            problems.append(f"{_BAD_ENDS[entry['result']]} {entry.get('detail', '')}".rstrip())
    flagged = [f"It was flagged {flag}: {flags[flag]}" for flag in _BAD_FLAGS if flag in flags]
    return Scene(
        lines=tuple(line for _, line in sorted(placed, key=lambda pair: pair[0])),
        tried=tuple(tried),
        called=tuple(called),
        handed_off=any(logged.entry.get("result") == "handed-off" for logged in log),
        turns=sum(each.kind == "end" and each.entry["result"] != "interrupted" for each in log),
        problems=tuple(problems or flagged),
    )


def role_of(message: Message) -> Role:
    if message.sender.is_operator:
        return "operator"
    return "agent" if message.sender.kind == "ai" else "customer"


def _line(message: Message) -> Line:
    role = role_of(message)
    return Line(
        role, labels.content(message).strip(), message.sender.name if role == "customer" else ""
    )
