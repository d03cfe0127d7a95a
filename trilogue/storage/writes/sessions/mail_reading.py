"""How a session comes to read its messages: in a turn, or through a wait, and once."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from trilogue.domain import envelopes
from trilogue.domain.entries import Attested, Entry, TurnEnd, UserMessage
from trilogue.domain.free_sessions import FreeSession, Urgency
from trilogue.domain.mail import Delivered, Filter, Mail, Via, reached_agent
from trilogue.domain.scopes import Scope
from trilogue.domain.turns import OpenTurn
from trilogue.storage import mail, prompts, scopes, sessions
from trilogue.storage.transaction import Tx, to_json

_MOST_AT_ONCE = 200


def stand_in(message: Mail) -> UserMessage:
    """A message's place in the queue of prompts. It gets its text when a turn takes it."""
    sender = Attested(
        relation=message.sender.relation,
        kind=message.kind,
        messageId=message.id,
        sessionId=message.sender.sessionId,
        label=message.sender.label,
    )
    return UserMessage("", "session", sender=sender)


def open_envelope(tx: Tx, message_id: str, urgency: Urgency, turn: OpenTurn, budget: int) -> str:
    """The text of a queued message, which is entering the log in this write."""
    message = mail.get(tx, message_id)
    assert message is not None
    via: Via = "turn" if urgency == "next-turn" else urgency
    mail.save(tx, replace(message, delivered=Delivered(via, tx.now, turn.start)), "read")
    return envelopes.envelope(message, budget)


def preface(tx: Tx, session: str, is_message: bool, opens_turn: bool) -> str:
    """What the runtime says ahead of an input: the one-time note, and the news of the inbox."""
    parts = []
    if opens_turn and (news := mail.in_state(tx, session, "fyi", envelopes.MOST_PREVIEWS)):
        mail.move_all(tx, session, "fyi", "kept")
        parts.append(envelopes.digest(news, mail.count(tx, session, "kept")))
    if (parts or is_message) and mail.brief(tx, session):
        parts.insert(0, envelopes.NOTE)
    return "".join(f"{part}\n\n" for part in parts)


def hand_over(tx: Tx, session: FreeSession, wanted: Filter, ack: bool, room: int) -> list[Mail]:
    """Give a wait the messages that fit in `room` bytes, or one, in place of their turns."""
    found = mail.unread(tx, session.id, wanted, _MOST_AT_ONCE)
    if not found:
        return []
    scope = scopes.get(tx, session.scope)
    turn = next((turn.start for turn in sessions.open_turns(tx, scope.id)), None)
    delivered, handed = Delivered("wait", tx.now, turn), list[Mail]()
    for stored in found:
        message = replace(stored, delivered=delivered, ackedAt=tx.now if ack else None)
        room -= len(to_json(message).encode())
        if handed and room < 0:
            break
        if prompt := mail.prompt_of(tx, message.id):
            prompts.withdraw(tx, scope, prompt)
        mail.save(tx, message, _arrived(message) if turn is None else "handed")
        handed.append(message)
    scopes.save(tx, scope)
    return handed


def settle(tx: Tx, scope_id: int, turn: Sequence[Entry], end: TurnEnd | None) -> None:
    """A turn is over, or has crashed. Take back what it was handed and did not get."""
    session, lost = str(scopes.get(tx, scope_id).session), []
    for message in mail.in_state(tx, session, "handed"):
        if reached_agent(message.id, turn, end):
            mail.save(tx, message, _arrived(message))
        else:
            lost.append(message)
    if lost:
        take_back(tx, scope_id, lost)


def take_back(tx: Tx, scope_id: int, messages: Sequence[Mail]) -> None:
    """Undo a hand-over."""
    for message in messages:
        if mail.prompt_of(tx, message.id) is None:  # Or its turn's end has taken it back already.
            unsent = replace(message, delivered=None, ackedAt=None)
            mail.save(tx, unsent, "fyi" if message.urgency == "fyi" else "parked")
    scope = scopes.get(tx, scope_id)
    if not scope.paused:
        requeue(tx, scope)
        scopes.save(tx, scope)


def requeue(tx: Tx, scope: Scope) -> None:
    """Queue a turn for each message that has lost its own."""
    for message in mail.in_state(tx, str(scope.session), "parked"):
        mail.save(tx, message, "queued", prompts.queue(tx, scope, stand_in(message), "next-turn"))


def acknowledge(tx: Tx, session: FreeSession, ids: Sequence[str] | Literal["all"]) -> list[str]:
    scope, acked = scopes.get(tx, session.scope), mail.acknowledge(tx, session.id, ids)
    for _, prompt in acked:
        if prompt:
            prompts.withdraw(tx, scope, prompt)
    scopes.save(tx, scope)
    return [message_id for message_id, _ in acked]


def _arrived(message: Mail) -> mail.State:
    return "kept" if message.ackedAt is None else "read"
