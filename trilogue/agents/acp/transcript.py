"""Turns a harness's stream of updates into log entries."""

from collections import deque
from collections.abc import Callable, Iterable

import msgspec

from trilogue.domain.entries import AssistantMessage, Entry, ToolCall, ToolResult, Usage
from trilogue.domain.token_estimates import clip

from .wire import Stopped, Update, text_of

_LONGEST_TEXT = 100_000  # Characters.
_LONGEST_OUTPUT = 8000  # Tokens.
_MOST_KEPT = 10_000


class Transcript:
    def __init__(self, redact: Callable[[str], str], is_lent: Callable[[Update], bool]) -> None:
        """Calls of lent tools are left out, since they are logged where they run."""
        self._redact, self._is_lent = redact, is_lent
        self._text = ""
        self._entries: deque[Entry] = deque(maxlen=_MOST_KEPT)
        self._calls: dict[str | None, Update] = {}
        self._logged: set[str | None] = set()

    @property
    def is_calling(self) -> bool:
        return bool(self._calls)

    def note(self, update: Update) -> None:
        if update.session_update == "agent_message_chunk":
            self._text += text_of(update.content)
            if len(self._text) > _LONGEST_TEXT:
                self.end_text()
        elif update.session_update == "tool_call" or update.tool_call_id in self._calls:
            self.end_text()
            self._note_call(self.complete(update))

    def complete(self, update: Update) -> Update:
        """A call as it is known so far, since an update names only what has changed."""
        known = self._calls.get(update.tool_call_id, update)
        changes = {k: v for k, v in msgspec.structs.asdict(update).items() if v is not None}
        return msgspec.structs.replace(known, **changes | {"title": known.title or update.title})

    def end_text(self, stopped: Stopped | None = None) -> None:
        text, self._text = self._text.strip("\n"), ""
        usage = _usage(stopped) if stopped else None
        if text.strip() or usage:
            self._entries.append(AssistantMessage(self._redact(text), usage=usage))

    def end(self) -> None:
        """No more is to come of the calls that are open."""
        for call in self._calls.values():
            self._log_call(call)
        self.end_text()
        self._calls.clear()
        self._logged.clear()

    def take(self) -> list[Entry]:
        """What is complete. Of a message still being written, that is its whole paragraphs."""
        whole, _, rest = self._text.rpartition("\n\n")
        if whole and whole.count("```") % 2 == 0:
            self._text = whole
            self.end_text()
            self._text = rest
        entries = list(self._entries)
        self._entries.clear()
        return entries

    def arguments(self, call: Update) -> str:
        given = msgspec.json.encode(call.raw_input or {}).decode()
        return clip(self._redact(given), _LONGEST_OUTPUT)

    def _note_call(self, call: Update) -> None:
        key = call.tool_call_id
        self._calls[key] = call
        is_over = call.status in ("completed", "failed")
        # A call is often announced before its arguments are written.
        is_announcement = call.session_update == "tool_call" and call.status in (None, "pending")
        if is_over or (call.raw_input and not is_announcement):
            self._log_call(call)
        if is_over and key in self._logged:
            output = clip(self._redact(_output(call)), _LONGEST_OUTPUT)
            self._entries.append(ToolResult(_id_of(call), output, call.status == "failed"))
        if is_over or len(self._calls) > _MOST_KEPT:
            del self._calls[key]
            self._logged.discard(key)

    def _log_call(self, call: Update) -> None:
        if call.tool_call_id not in self._logged and not self._is_lent(call):
            self._logged.add(call.tool_call_id)
            name = self._redact(call.title or call.kind or "tool")[:200]
            made = ToolCall(_id_of(call), name, self.arguments(call))
            self._entries.append(AssistantMessage(calls=(made,)))


def _id_of(call: Update) -> str:
    return (call.tool_call_id or "")[:200]


def _output(call: Update) -> str:
    if text := text_of(call.content):
        return text
    raw = call.raw_output or ""
    return raw if isinstance(raw, str) else msgspec.json.encode(raw).decode()


def _usage(stopped: Stopped) -> Usage | None:
    if (used := stopped.usage) is None:
        return None
    cached = used.cached_read_tokens or 0
    read = used.input_tokens + cached + (used.cached_write_tokens or 0)
    counts = read, used.output_tokens, cached
    return Usage(*counts) if all(0 <= count < 2**40 for count in counts) else None


def calls_in(entries: Iterable[Entry]) -> list[tuple[ToolCall, ToolResult | None]]:
    """Each call with its result. A harness's calls overlap, so these are paired by id."""
    calls: list[tuple[ToolCall, ToolResult | None]] = []
    latest: dict[str, int] = {}
    for entry in entries:
        if isinstance(entry, AssistantMessage):
            for call in entry.calls:
                latest[call.id] = len(calls)
                calls.append((call, None))
        elif isinstance(entry, ToolResult) and (index := latest.get(entry.call_id)) is not None:
            calls[index] = calls[index][0], entry
    return calls
