"""Generations, their sessions' logs, and open turns."""

from collections.abc import Sequence

import attrs
import msgspec

from trilogue.domain.entries import (
    AssistantMessage,
    Entry,
    Relay,
    Summary,
    ToolResult,
    TurnEnd,
    Usage,
    UserMessage,
)
from trilogue.domain.scopes import GenerationRecord, Scope
from trilogue.domain.turns import OpenTurn, Progress, flag_for
from trilogue.domain.views import LogEntry

from . import scopes
from .transaction import Reader, Tx, to_json

Entries = Sequence[tuple[int, Entry]]

_KINDS: dict[type[Entry], str] = {
    UserMessage: "user",
    AssistantMessage: "assistant",
    ToolResult: "tool",
    Summary: "summary",
    TurnEnd: "end",
}
_DECODERS = {kind: msgspec.json.Decoder(record).decode for record, kind in _KINDS.items()}
_GENERATION = "SELECT session, scope, key, route, workspace, preset, controller FROM generations"


def open_generation(tx: Tx, scope: Scope, record: GenerationRecord) -> None:
    sql = "INSERT INTO generations VALUES (?, ?, ?, ?, ?, ?, ?, 0)"
    tx.run(sql, *attrs.astuple(record, recurse=False))
    scope.session, scope.generation = record.session, record.key


def generation(db: Reader, session: str) -> GenerationRecord | None:
    row = db.row(f"{_GENERATION} WHERE session = ?", session)
    return GenerationRecord(*row) if row else None


def generations(db: Reader, scope_id: int) -> list[GenerationRecord]:
    rows = db.rows(f"{_GENERATION} WHERE scope = ? ORDER BY rowid", scope_id)
    return [GenerationRecord(*row) for row in rows]


def append(tx: Tx, scope_id: int, session: str, entries: Entries) -> None:
    if not entries:
        return
    tx.events.append(("log", scope_id, session, (entries[0][0], entries[-1][0])))
    for position, entry in entries:
        sql = "INSERT INTO entries VALUES (?, ?, ?, ?, ?)"
        tx.run(sql, session, position, _KINDS[type(entry)], tx.now, to_json(entry))
        if isinstance(entry, Summary):
            sql = "UPDATE generations SET context_from = ? WHERE session = ?"
            tx.run(sql, min(entry.kept, default=position), session)


def load(db: Reader, session: str, with_context: bool, turn: OpenTurn | None) -> Entries:
    """The open turn's entries, after the earlier ones that a model needs or else the last one."""
    sql = "SELECT max(position) FROM entries WHERE session = ?"
    if with_context:
        sql = "SELECT context_from FROM generations WHERE session = ?"
    start = db.value(sql, session) or 0
    rows = db.rows(
        """SELECT position, kind, entry FROM entries WHERE session = ? AND position >= ?
           ORDER BY position""",
        session,
        min(start, turn.start) if turn else start,
    )
    return [(position, _DECODERS[kind](entry)) for position, kind, entry in rows]


def progress(db: Reader, turn: OpenTurn) -> Progress:
    """Where an open turn stands, as far as it is stored."""
    standing = Progress()
    for position, entry in load(db, turn.session, False, turn):
        if not isinstance(entry, TurnEnd):
            standing.note(position, entry)
    return standing


def relay_of(db: Reader, turn: OpenTurn) -> Relay | None:
    """The contact's message that opened a turn, if one did."""
    sql = "SELECT entry ->> 'relay' FROM entries WHERE session = ? AND position = ?"
    relay = db.value(sql, turn.session, turn.start)
    return msgspec.json.decode(relay, type=Relay) if relay else None


def latest(db: Reader, session: str, before: int, limit: int) -> list[LogEntry]:
    sql = """SELECT position, kind, at, entry FROM entries WHERE session = ? AND position < ?
             ORDER BY position DESC LIMIT ?"""
    rows = reversed(db.rows(sql, session, before, limit))
    return [LogEntry(n, kind, at, msgspec.json.decode(entry)) for n, kind, at, entry in rows]


def written(db: Reader, session: str, start: int, limit: int) -> tuple[list[str], int]:
    """The agent's last texts from a position on, and the position that follows the log."""
    sql = """SELECT entry ->> 'text' FROM entries WHERE session = ? AND position >= ?
             AND kind = 'assistant' AND entry ->> 'text' != '' ORDER BY position DESC LIMIT ?"""
    texts = [text for (text,) in reversed(db.rows(sql, session, start, limit))]
    return texts, length(db, session)


def page(
    db: Reader, session: str, start: int, size: int
) -> tuple[list[tuple[float, Entry]], int | None]:
    """About `size` bytes of timed entries from a position on, and where the next page starts.

    A page never parts a tool's result from its call.
    """
    sql = """SELECT position, kind, at, entry FROM entries WHERE session = ? AND position >= ?
             ORDER BY position LIMIT 50"""
    found: list[tuple[float, Entry]] = []
    while rows := db.rows(sql, session, start):
        for position, kind, at, entry in rows:
            if size <= 0 and kind != "tool":
                return found, position
            found.append((at, _DECODERS[kind](entry)))
            start, size = position + 1, size - len(entry)
    return found, None


def totals(db: Reader, session: str) -> tuple[float | None, int, int, Usage]:
    """When a log began, its messages and tool calls, and the tokens of its finished turns."""
    sql = """SELECT min(at), total(kind IN ('user', 'assistant', 'tool')),
                 total(iif(kind = 'assistant', json_array_length(entry, '$.calls'), 0)),
                 total(iif(kind = 'end', entry ->> '$.usage.input_tokens', 0)),
                 total(iif(kind = 'end', entry ->> '$.usage.output_tokens', 0)),
                 total(iif(kind = 'end', entry ->> '$.usage.cached_tokens', 0))
             FROM entries WHERE session = ?"""
    [(first_at, messages, calls, *tokens)] = db.rows(sql, session)
    return first_at, int(messages), int(calls), Usage(*map(int, tokens))


def length(db: Reader, session: str) -> int:
    return db.value("SELECT max(position) + 1 FROM entries WHERE session = ?", session) or 0


def save_turn(tx: Tx, scope_id: int, turn: OpenTurn) -> None:
    sql = "INSERT OR REPLACE INTO open_turns VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, scope_id, turn.session, turn.start, turn.epoch, turn.heard)


def end_turn(
    tx: Tx, account: str, record: GenerationRecord, entries: Entries, end: TurnEnd
) -> None:
    """Store a turn's last entries, of which `end` is one."""
    append(tx, record.scope, record.session, entries)
    tx.counts[account, f"turns:{end.result}"] += 1
    if usage := end.usage:
        tx.counts[account, "tokens:input"] += usage.input_tokens
        tx.counts[account, "tokens:output"] += usage.output_tokens
        tx.counts[account, "tokens:cached"] += usage.cached_tokens
    tx.run("DELETE FROM open_turns WHERE scope = ? AND session = ?", record.scope, record.session)
    if flag := flag_for(end):
        detail = end.detail or "The agent neither answered nor chose silence."
        scopes.raise_flag(tx, scopes.get(tx, record.scope), flag, detail)


def open_turns(db: Reader, scope_id: int) -> list[OpenTurn]:
    sql = "SELECT session, start, epoch, heard FROM open_turns WHERE scope = ?"
    return [OpenTurn(*row) for row in db.rows(sql, scope_id)]


def scopes_in_mid_turn(db: Reader, account: str) -> list[int]:
    sql = f"SELECT DISTINCT scope FROM {scopes.joined('open_turns', account)} WHERE account = ?"
    return [scope_id for (scope_id,) in db.rows(sql, account)]
