"""Storing a message or a question to a contact."""

from trilogue.domain.asks import MOST_OPEN, Ask, Asked
from trilogue.domain.contacts import Transmission
from trilogue.domain.entries import Relay
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import Author
from trilogue.domain.outbox import Draft
from trilogue.domain.scopes import Flag, Scope
from trilogue.storage import (
    asks,
    chat_ids,
    contacts,
    free_sessions,
    messages,
    scopes,
    sessions,
    setups,
    transmissions,
)
from trilogue.storage.transaction import Tx

from .. import pauses, sending


def transmit(tx: Tx, draft: Draft, transmission: Transmission, author: Author) -> Asked:
    """The result, which goes into the receipt, only says how to follow it."""
    contact = transmission.contact
    setups.require(tx, contact.alias)
    chat = contacts.chat_of(tx, contact.alias, contact.conversation)
    scope = scopes.ensure(tx, contact.alias, chat, "", "group" if contact.sender else "direct")
    if author.session and not scope.paused and messages.last_if_external(tx, scope.id):
        pauses.count_turn(tx, scope, author.turn_cap)
        scopes.save(tx, scope)
    overtaken = _overtaken(tx, scope, author.session) if author.session else None
    reply = sending.register_transmission(tx, scope, draft, overtaken is not None)
    if overtaken and (origin := scopes.get(tx, overtaken.scope)).operator_seq < overtaken.seq:
        scopes.raise_flag(tx, origin, Flag.WAITING, "A pause stopped its session's answer.")
    transmissions.save(tx, reply, transmission)
    if transmission.ask and transmission.expires_in:
        taken = asks.numbers_in_use(tx, contact.alias, contacts.names_of(tx, contact.alias, chat))
        if len(taken) >= MOST_OPEN:
            problem = f"{MOST_OPEN} questions are open there already. Wait for one, or cancel it."
            raise TrilogueError(Code.TOO_MANY, problem)
        number, until = max(taken, default=0) + 1, tx.now + transmission.expires_in
        asks.insert(tx, transmission.ask, reply.id, contact, number, until)
        setups.review_contacts(tx, contact.alias)
    return Asked(sent=False, request_id=draft.request_id, id=transmission.ask)


def _overtaken(tx: Tx, scope: Scope, session: str) -> Relay | None:
    """The message from this chat that a session is answering, if a pause has come since."""
    for turn in sessions.open_turns(tx, free_sessions.require(tx, session).scope):
        if (relay := sessions.relay_of(tx, turn)) and relay.epoch is not None:
            origin = scopes.get(tx, relay.scope)
            ids = chat_ids.of_scope(tx, setups.require(tx, scope.account), scope)
            is_same_chat = origin.account == scope.account and origin.conversation in ids
            if is_same_chat and origin.epoch != relay.epoch:
                return relay
    return None


def cancel_ask(tx: Tx, ask: Ask) -> Ask:
    asks.close(tx, ask.id)
    scopes.wake_waiters(tx, asks.scope_of(tx, ask.id))
    setups.review_contacts(tx, ask.alias)
    return asks.require(tx, ask.id, None, tx.now)
