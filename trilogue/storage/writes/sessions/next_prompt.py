"""Taking the next queued prompt or message into a session's log."""

from trilogue.domain.entries import TurnEnd, UserMessage
from trilogue.domain.envelopes import unwrapped
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.scopes import Scope
from trilogue.domain.token_estimates import clip
from trilogue.domain.turns import OpenTurn
from trilogue.storage import mail, prompts, sessions
from trilogue.storage.transaction import Tx

from ..turn_ends import report_failure
from . import mail_reading
from .prompting import flag_relayed


def take(tx: Tx, scope: Scope, turn: OpenTurn, mid_turn: bool, budget: int) -> UserMessage | None:
    """The next prompt or message as the agent will read it, within `budget` tokens."""
    is_free = scope.account == SESSIONS
    if is_free and scope.epoch != turn.epoch:
        return None  # The turn is being cancelled, and would never act on it.
    if (taken := prompts.take(tx, scope, mid_turn)) is None:
        return None
    entry, urgency = taken
    if message_id := entry.message_id:
        entry.text = mail_reading.open_envelope(tx, message_id, urgency, turn, budget)
    else:
        entry.text = clip(unwrapped(entry), budget)
    if is_free:
        mail_reading.requeue(tx, scope)
        preface = mail_reading.preface(tx, turn.session, message_id is not None, not mid_turn)
        entry.text, entry.preface = preface + entry.text, len(preface)
    return entry


def fail_next(tx: Tx, scope: Scope, detail: str) -> UserMessage | None:
    """No agent can take the next prompt. A free session keeps it for when there is one."""
    if (taken := prompts.take(tx, scope, False)) is None:
        return None
    entry, _ = taken
    flag_relayed(tx, [entry], f"Its session cannot run. {detail}")
    if scope.account == SESSIONS and scope.session:
        report_failure(tx, scope.session, detail)
    if entry.message_id and (message := mail.get(tx, entry.message_id)):
        mail.save(tx, message, "parked")
    elif scope.account == SESSIONS and scope.session:
        at = sessions.length(tx, scope.session)
        entry.text, entry.id = unwrapped(entry), f"{scope.session}-{at}"
        entries: sessions.Entries = [(at, entry), (at + 1, TurnEnd("failed", detail))]
        sessions.append(tx, scope.id, scope.session, entries)
    return entry
