"""Storing a turn's end, and telling those whom it leaves without an answer."""

import contextlib
from collections.abc import Sequence

import msgspec

from trilogue.domain.access import is_internal
from trilogue.domain.entries import Entry, TurnEnd
from trilogue.domain.free_sessions import SESSIONS, FreeSession
from trilogue.domain.mail import Mail, Origin
from trilogue.domain.scopes import Flag, GenerationRecord

from .. import free_sessions, mail, prompts, scopes, sessions
from ..transaction import Tx
from .sessions import mail_reading, prompting


def end_turn(
    tx: Tx,
    account: str,
    record: GenerationRecord,
    unsaved: sessions.Entries,
    end: TurnEnd,
    entries: Sequence[Entry],
) -> None:
    """`entries` are all of the turn's own."""
    if end.result == "failed" and account == SESSIONS:
        report_failure(tx, record.session, end.detail)
    sessions.end_turn(tx, account, record, unsaved, end)
    # Nobody waits on a real conversation's turn, so the usual one leaves its scope alone.
    if end.result in ("failed", "paused") or is_internal(account):
        _follow_up(tx, record.scope, end, entries)


def _follow_up(tx: Tx, scope_id: int, end: TurnEnd, entries: Sequence[Entry]) -> None:
    scope = scopes.get(tx, scope_id)
    if end.result == "failed":
        prompting.flag_relayed(tx, entries, f"Its session failed. {end.detail}")
    elif end.result == "paused":
        prompting.flag_relayed(tx, entries, "Its session was paused before answering.")
    elif end.result == "interrupted" and scope.paused:
        prompting.flag_relayed(tx, entries, "Its session was killed before answering.")
    elif end.result == "answered":
        scopes.clear_flags(tx, scope, [Flag.AGENT_FAILED, Flag.QUARANTINED])
    scopes.wake_waiters(tx, scope_id)
    if scope.account == SESSIONS:
        mail_reading.settle(tx, scope_id, entries, end)


def report_failure(tx: Tx, session_id: str, detail: str) -> None:
    """Call it before the failure is flagged. Of a run of queued turns, only the first is told."""
    session = free_sessions.require(tx, session_id)
    if Flag.AGENT_FAILED not in scopes.flags(tx, session.scope):
        tell_parent(tx, session, f"Its turn failed. {detail}")


def quarantine(tx: Tx, scope_id: int, detail: str) -> None:
    """Flag a scope whose actor has been given up, and tell those who wait for its session."""
    scope = scopes.get(tx, scope_id)
    unreadable = contextlib.suppress(msgspec.DecodeError)  # These rows may be what it crashed on.
    if scope.account == SESSIONS and scope.session and free_sessions.is_working(tx, scope.session):
        with unreadable:
            tell_parent(tx, free_sessions.require(tx, scope.session), "It kept crashing.")
    scopes.raise_flag(tx, scope, Flag.QUARANTINED, detail)
    unanswered: list[Entry] = []
    with unreadable:
        unanswered += prompts.queued(tx, scope_id)
    with unreadable:
        for turn in sessions.open_turns(tx, scope_id):
            unanswered += (entry for _, entry in sessions.load(tx, turn.session, False, turn))
    prompting.flag_relayed(tx, unanswered, prompting.STRANDED)


def tell_parent(tx: Tx, child: FreeSession, news: str) -> None:
    """Say in the runtime's name that a child has stopped, since its parent may be waiting."""
    parent = free_sessions.require(tx, child.parent) if child.parent else None
    if parent and parent.ended_at is None:
        message_id = mail.new_id(tx)
        message = Mail(
            id=message_id,
            ts=tx.now,
            to=parent.id,
            sender=Origin("system", child.id, child.label or None),
            kind="notice",
            urgency="next-turn",
            text=f"Your child {child.id} has stopped. {news}".rstrip(),
            correlationId=message_id,
        )
        prompt_id, _ = prompting.deliver(tx, parent, mail_reading.stand_in(message), "next-turn")
        mail.insert(tx, message, "queued", prompt_id)
