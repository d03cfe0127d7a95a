"""Taking a stored message to the session or the ask that has a claim on it."""

from collections.abc import Sequence

import attrs

from trilogue.domain import labels, relays
from trilogue.domain.access import NOTIFIER
from trilogue.domain.accounts import Setup
from trilogue.domain.asks import Ask, which
from trilogue.domain.endpoints import USUAL_MODE, Routed
from trilogue.domain.entries import Relay, UserMessage
from trilogue.domain.messages import Chat, Message
from trilogue.domain.outbox import Draft
from trilogue.domain.scopes import Flag, Scope
from trilogue.domain.watchers import event_of
from trilogue.storage import (
    asks,
    bindings,
    chat_ids,
    free_sessions,
    messages,
    parked,
    prompts,
    scopes,
    setups,
    watchers,
)
from trilogue.storage.transaction import Tx

from .. import backlog, sending
from ..sessions import prompting
from . import claims
from .recalling import TARGET_PAUSED, set_aside, why_no_agent

MOST_QUEUED = 20
"""Of one chat's messages, for one session. The rest wait where they are stored."""
_MOST_HELD = 10
_HELD_FOR = 600.0
_UNASSIGNED = "Its sender has not said which question a message answers."

PAUSED = Routed("skipped", reason="paused")
_ANSWER = Routed("routed", reason="answer")
_NO_AGENT = Routed("skipped", reason="no_agent")


def relay(tx: Tx, scope: Scope, setup: Setup, message: Message, claim: claims.Claim) -> Routed:
    """The caller saves the scope."""
    if is_blocked(tx, scope, setup):
        set_aside(tx, scope, [message], "A message came during the pause.")
        return PAUSED
    if isinstance(claim, claims.Ambiguous):
        return _ask_which(tx, scope, message, claim.asks)
    if isinstance(claim, claims.Choice):
        for held in claim.held:
            parked.remove(tx, scope.id, held.seq)
            if claim.ask is None:
                pass_on(tx, scope, setup, held, claims.binding_on)
        is_flagged_for_it = scopes.flags(tx, scope.id).get(Flag.WAITING) == _UNASSIGNED
        if is_flagged_for_it and not parked.for_operator(tx, scope.id):
            scopes.clear_flags(tx, scope, [Flag.WAITING])
        return _answer(tx, scope, claim.ask, claim.held) if claim.ask else _ANSWER
    if isinstance(claim, claims.Answer):
        result = _answer(tx, scope, claim.ask, [message])
    else:
        result = _deliver(tx, scope, setup, message, claim)
    flag_unassigned(tx, scope, message)
    return result


def flag_unassigned(tx: Tx, scope: Scope, later: Message) -> None:
    """Its sender has moved on without saying which question their held messages answer."""
    held = claims.held_of(tx, scope, later)
    set_aside(tx, scope, held, _UNASSIGNED)


def expire(tx: Tx, account: str) -> None:
    for scope_id in parked.take_overdue(tx, account):
        if Flag.WAITING not in scopes.flags(tx, scope_id):
            scopes.raise_flag(tx, scopes.get(tx, scope_id), Flag.WAITING, _UNASSIGNED)
    if setups.current(tx, account):
        setups.review_contacts(tx, account)


def is_blocked(tx: Tx, scope: Scope, setup: Setup) -> bool:
    is_paused = scope.paused and not scope.pause_is_over(tx.now)
    return bool(is_paused or setup.account.paused or chat_ids.held_as(tx, setup, scope, tx.holds))


def tell(tx: Tx, scope: Scope, text: str) -> None:
    """Say something in the runtime's own name. It must fit one message on any platform."""
    draft = Draft(tx.world.new_id("tell"), NOTIFIER, text, (text,))
    sending.register_transmission(tx, scope, draft)


def refill(tx: Tx, scope_id: int, target: int) -> None:
    """A session has taken one of a chat's messages, so queue the next that had no room."""
    if parked.next_in_line(tx, scope_id, target):
        scope = scopes.get(tx, scope_id)
        setup = setups.current(tx, scope.account)
        if setup and not is_blocked(tx, scope, setup):
            _top_up(tx, scope_id, target)
        else:
            set_aside(tx, scope, parked.listed(tx, scope_id, "flood"), "It was paused in a flood.")


def pass_on(
    tx: Tx, scope: Scope, setup: Setup, message: Message, find_claim: claims.Finder
) -> bool:
    """Send a stored message where it would go if it came now. Tells whether anything covers it."""
    watcher, contact = watchers.polling(tx, scope) or (None, "")
    if claim := find_claim(tx, scope, setup, message, watcher.mode if watcher else USUAL_MODE):
        relay(tx, scope, setup, message, claim)
    elif watcher and watcher.mode != "route":
        messages.restage(tx, scope.id, message.seq, "kept")
        watchers.queue(tx, watcher, scope, message.seq, contact, event_of(message, contact))
    elif (route := setup.route_for(scope.kind, scope.conversation)) is None:
        return False
    elif route.allows(message.sender.id):
        backlog.requeue(tx, scope, route, message)
    return True


def _answer(tx: Tx, scope: Scope, ask: Ask, parts: Sequence[Message]) -> Routed:
    asks.close(tx, ask.id, "\n".join(map(labels.content, parts)), parts[0].sender.id)
    if (asker := free_sessions.get(tx, ask.asker)) and asker.ended_at is not None:
        scopes.raise_flag(tx, scope, Flag.WAITING, "It answers a session that was killed.")
    for message in parts:
        messages.restage(tx, scope.id, message.seq, "submitted")
    if (asked_in := asks.scope_of(tx, ask.id)) != scope.id:
        scopes.wake_waiters(tx, asked_in)
    setups.review_contacts(tx, scope.account)
    return _ANSWER


def _ask_which(tx: Tx, scope: Scope, message: Message, waiting: Sequence[Ask]) -> Routed:
    if len(claims.held_of(tx, scope, message)) < _MOST_HELD:
        parked.add(tx, scope.id, message.seq, "which", tx.now + _HELD_FOR)
        setups.review_contacts(tx, scope.account)
        tell(tx, scope, which(waiting))
    else:
        set_aside(tx, scope, [message], _UNASSIGNED)
    return Routed("routed", reason="asked_which")


def _deliver(tx: Tx, scope: Scope, setup: Setup, message: Message, bound: claims.Bound) -> Routed:
    session: str | None = bound.session
    target = scopes.get(tx, bound.target)
    if free := free_sessions.get(tx, bound.session):
        prompting.revive(tx, free)
    elif why := why_no_agent(target, setups.current(tx, target.account)):
        set_aside(tx, scope, [message], why)
        return _NO_AGENT
    elif is_blocked(tx, target, setups.require(tx, target.account)):
        set_aside(tx, scope, [message], TARGET_PAUSED)
        return PAUSED
    else:  # A generation that is yet to start has no id.
        session = target.session if target.generation == claims.current_key(tx, target) else None
    own = bound.binding.sessionId
    bindings.note_seen(tx, bound.binding, session if session and bound.session == own else own)

    shown = message if bound.shows_quote else attrs.evolve(message, quote=None)
    origin = Relay(scope.id, message.seq, scope.epoch)
    if free and bound.has_authority:
        free_sessions.forget_waking_turns(tx, free.id)  # As any person's prompt does.
        entry = UserMessage(relays.word_for_word(shown), "operator", relay=origin)
    else:
        chat = Chat(setup.account.platform, scope.account, scope.kind, scope.conversation)
        entry = UserMessage(relays.labelled(shown, chat, not free), "contact", relay=origin)
    parked.line_up(tx, scope.id, message.seq, bound.target, entry)
    _top_up(tx, scope.id, bound.target)
    if Flag.QUARANTINED in scopes.flags(tx, bound.target):
        scopes.raise_flag(tx, scope, Flag.WAITING, prompting.STRANDED)
    return Routed(bound.action, session)


def _top_up(tx: Tx, scope_id: int, target_id: int) -> None:
    for _ in range(MOST_QUEUED - parked.count_queued(tx, scope_id, target_id)):
        if (waiting := parked.next_in_line(tx, scope_id, target_id)) is None:
            return
        (seq, entry), target = waiting, scopes.get(tx, target_id)
        parked.remove(tx, scope_id, seq)
        messages.restage(tx, scope_id, seq, "submitted", target.session)
        if free := free_sessions.get(tx, target.session or ""):
            prompting.deliver(tx, free, entry, "next-turn")
        else:
            prompts.queue(tx, target, entry, "next-turn")
            scopes.save(tx, target)
