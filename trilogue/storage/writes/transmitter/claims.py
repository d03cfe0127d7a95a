"""Who has a claim on a counterpart's message, ahead of its route. Nothing here writes."""

from collections.abc import Callable

import attrs

from trilogue.domain.accounts import Setup
from trilogue.domain.asks import CLOCK_SKEW, NONE_OF_THEM, Ask, number_in
from trilogue.domain.contacts import Binding, Transmission
from trilogue.domain.endpoints import Action, Mode, decide
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Scope
from trilogue.storage import (
    asks,
    bindings,
    free_sessions,
    parked,
    scopes,
    sessions,
    setups,
    transmissions,
)
from trilogue.storage.transaction import Tx


@attrs.frozen
class Answer:
    ask: Ask


@attrs.frozen
class Ambiguous:
    """It answers one of these."""

    asks: list[Ask]


@attrs.frozen
class Choice:
    """It is a number, which says where its sender's held messages belong."""

    held: list[Message]
    ask: Ask | None


@attrs.frozen
class Bound:
    binding: Binding
    session: str
    """The binding's, or the one whose message is quoted."""
    target: int
    """That session's scope."""
    action: Action
    has_authority: bool
    shows_quote: bool


Claim = Answer | Ambiguous | Choice | Bound
Finder = Callable[[Tx, Scope, Setup, Message, Mode], Claim | None]


def claim_on(tx: Tx, scope: Scope, setup: Setup, message: Message, mode: Mode) -> Claim | None:
    names = _names(scope, setup, message)
    waiting = [
        ask
        for ask in asks.open_to(tx, scope.account, names, message.sender.id)
        if ask.asked_at < message.occurred_at + CLOCK_SKEW
    ]
    quoted = _quoted(tx, scope, names, message)
    if quoted and (quoted[0].ask or quoted[0].session):
        # What was said to one question or session never answers another.
        waiting = [ask for ask in waiting if ask.id == quoted[0].ask]
    elif (number := number_in(message.text)) is not None and (held := held_of(tx, scope, message)):
        # The question of that number may have closed since, and a newer one taken its number.
        offered = {ask.number: ask for ask in waiting if ask.asked_at <= held[-1].received_at}
        if number == NONE_OF_THEM or asks.has_used(tx, scope.account, names, number):
            return Choice(held, offered.get(number))
    if waiting:
        return Answer(waiting[0]) if len(waiting) == 1 else Ambiguous(waiting)
    return binding_on(tx, scope, setup, message, mode)


def binding_on(tx: Tx, scope: Scope, setup: Setup, message: Message, mode: Mode) -> Bound | None:
    names, sender = _names(scope, setup, message), message.sender.id
    if (binding := bindings.match(tx, scope.account, names, sender)) is None:
        return None
    session, by_operator, one = binding.sessionId, binding.by_operator, binding.sender
    quoted, is_latest = _quoted(tx, scope, names, message) or (None, False)
    author = quoted.session if quoted and quoted.contact.sender in ("", sender) else None
    if quoted and author and author != session:
        session, by_operator, one = author, quoted.by_operator, quoted.contact.sender
    generation = sessions.generation(tx, session)
    if generation is None or _is_own_chat(scope, setup, scopes.get(tx, generation.scope)):
        return None
    action = decide(mode, "alive" if _is_alive(tx, session, generation.scope) else "dead", False)
    if action == "skipped":
        return None
    is_named = by_operator and (scope.kind == "direct" or one != "")
    has_authority = is_named or sender in setup.owners
    shows_quote = not (author and is_latest)  # A session knows what it has just said.
    return Bound(binding, session, generation.scope, action, has_authority, shows_quote)


def held_of(tx: Tx, scope: Scope, message: Message) -> list[Message]:
    """What its sender has yet to assign to a question."""
    held = parked.listed(tx, scope.id, "which")
    return [each for each in held if each.sender.id == message.sender.id and each.seq < message.seq]


def current_key(tx: Tx, scope: Scope) -> str | None:
    """The key of the generation that would answer in a scope now."""
    setup = setups.current(tx, scope.account)
    return setup.generation_for(scope.kind, scope.conversation) if setup else None


def _is_own_chat(scope: Scope, setup: Setup, target: Scope) -> bool:
    """A conversation reaches its own agent anyway, also after a move."""
    ids = scope.conversation, *setup.other_ids(scope.conversation)
    return target.name in [(scope.account, each, scope.thread) for each in ids]


def _is_alive(tx: Tx, session: str, scope_id: int) -> bool:
    if free := free_sessions.get(tx, session):
        return free.ended_at is None
    scope = scopes.get(tx, scope_id)
    return scope.session == session and scope.generation == current_key(tx, scope)


def _names(scope: Scope, setup: Setup, message: Message) -> list[str]:
    """The ids under which the message's chat may have been bound, or written to."""
    person = message.sender.id if scope.kind == "direct" else ""
    # An id that was left behind inherits nothing, since a phone number may pass to a stranger.
    former = setup.other_ids(scope.conversation) if scope.conversation in setup.former_ids else ()
    return list(filter(None, (scope.conversation, *former, person)))


def _quoted(
    tx: Tx, scope: Scope, names: list[str], message: Message
) -> tuple[Transmission, bool] | None:
    """A message in the thread under a transmission counts as quoting that."""
    for message_id in filter(None, (message.quote.id if message.quote else "", scope.thread)):
        if found := transmissions.quoted(tx, scope.account, names, message_id):
            return found
    return None
