"""Sending a session message. It is stored, and its turn queued, in one write."""

from collections.abc import Callable
from typing import Any

import attrs

from trilogue.domain.free_sessions import Author, FreeSession, Urgency
from trilogue.domain.mail import (
    MOST_FROM_ONE,
    MOST_UNDELIVERED,
    Delivered,
    Kind,
    Level,
    Mail,
    Refused,
    Sent,
    Via,
    lowered,
    origin,
)
from trilogue.domain.spawning import Spawn
from trilogue.storage import free_sessions, mail, scopes, sessions
from trilogue.storage.transaction import Tx

from . import mail_reading, prompting


@attrs.frozen(kw_only=True)
class Draft:
    to: str | None
    """A session's id, "parent", or `None` for the sender of `reply_to`."""
    text: str
    kind: Kind
    level: Level
    data: Any
    reply_to: str | None
    correlation: str | None


@attrs.frozen(kw_only=True)
class Post:
    """What sending needs to know of the world outside the store."""

    allow_siblings: bool
    can_steer: Callable[[Spawn], bool]
    wait_for: Callable[[Mail], int | None]
    """The key under which an `inbox_wait` stands by for a message, if one does."""


def send(tx: Tx, author: Author, draft: Draft, post: Post) -> Sent:
    sender = free_sessions.require(tx, author.session) if author.session else None
    if sender and sender.ended_at is not None:
        raise Refused("no_caller_identity", "This session has ended.")
    answered = _received(tx, sender, draft.reply_to) if draft.reply_to else None
    recipient = _recipient(tx, sender, draft.to, answered)
    message_id = mail.new_id(tx)
    message = Mail(
        id=message_id,
        ts=tx.now,
        to=recipient.id,
        sender=origin(sender, recipient, post.allow_siblings),
        kind=draft.kind,
        urgency=draft.level,
        text=draft.text,
        correlationId=draft.correlation or (answered.correlationId if answered else message_id),
        data=draft.data,
        replyTo=draft.reply_to,
    )
    _check_room(tx, recipient, author)
    if sender is None:
        free_sessions.forget_waking_turns(tx, recipient.id)
    wait = post.wait_for(message)
    level: Level
    via: Via | None
    if draft.level == "fyi":
        level, note, via = "fyi", None, "inbox"
        mail.insert(tx, message, "fyi", None)
        scopes.wake_waiters(tx, recipient.scope)  # For a wait that is between two writes.
    else:
        problem = prompting.stuck_child(tx, recipient, author) or prompting.count_waking(tx, author)
        if problem:
            raise Refused("not_delivered", f"{problem} An fyi message still goes.")
        level, note = lowered(draft.level, author.may_interrupt, post.can_steer(recipient.spawn))
        # Even an awaited message is queued, so that it gets a turn if the wait ends first.
        via = _queue(tx, recipient, message, level if wait is None else "next-turn")
    if wait is not None:
        tx.triggered.append(wait)  # That puts it ahead of the admission which this commit wakes.
        via = "wait"
    return Sent(
        ok=True,
        messageId=message.id,
        to=recipient.id,
        relation=message.sender.relation,
        delivered=Delivered(via, tx.now) if via else None,
        queued=via is None,
        urgencyApplied=level,
        note=note,
    )


def _queue(tx: Tx, recipient: FreeSession, message: Mail, urgency: Urgency) -> Via | None:
    """Returns its way in, or `None` if it must wait for other turns."""
    is_running = bool(sessions.open_turns(tx, recipient.scope))
    prompt, was_busy = prompting.deliver(tx, recipient, mail_reading.stand_in(message), urgency)
    mail.insert(tx, message, "queued", prompt)
    if is_running and urgency != "next-turn":
        return urgency
    return None if was_busy else "turn"


def _received(tx: Tx, sender: FreeSession | None, message_id: str) -> Mail:
    """A message that the sender may refer to: for a session, one that it sent or was sent."""
    message = mail.get(tx, message_id)
    if message is None or (sender and sender.id not in (message.to, message.sender.sessionId)):
        raise Refused("unknown_message", f"You have no message {message_id!r}.")
    return message


def _recipient(
    tx: Tx, sender: FreeSession | None, to: str | None, answered: Mail | None
) -> FreeSession:
    if to is None:
        assert sender
        assert answered
        if answered.to != sender.id:
            raise Refused("unknown_message", f"The message {answered.id} was not sent to you.")
        if (to := answered.sender.sessionId) is None:
            raise Refused("no_reply_route", "A person sent it. Answer in your own text.")
    elif to == "parent":
        if sender is None:
            raise Refused("no_caller_identity", "Only a session has a parent.")
        if (to := sender.parent) is None:
            raise Refused("no_parent", "No session started this one.")
    if recipient := free_sessions.get(tx, to):
        return recipient
    raise Refused("no_such_session", f"There is no free session {to!r}.")


def _check_room(tx: Tx, recipient: FreeSession, author: Author) -> None:
    if recipient.ended_at is not None:
        raise Refused("not_delivered", f"The session {recipient.id} was killed.")
    total, own = mail.backlog(tx, recipient.id, author.session)
    if own >= MOST_FROM_ONE or total >= MOST_UNDELIVERED:
        waiting = f"{own} of your messages" if own >= MOST_FROM_ONE else f"{total:,} messages"
        raise Refused("not_delivered", f"It has yet to read {waiting}. Try again later.")
