"""Storing a message or a question to a contact."""

from trilogue.domain.asks import MOST_OPEN, Ask, Asked
from trilogue.domain.contacts import Transmission
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import Author
from trilogue.domain.outbox import Draft
from trilogue.storage import asks, contacts, messages, scopes, setups, transmissions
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
    reply = sending.register_transmission(tx, scope, draft)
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


def cancel_ask(tx: Tx, ask: Ask) -> Ask:
    asks.close(tx, ask.id)
    scopes.wake_waiters(tx, asks.scope_of(tx, ask.id))
    setups.review_contacts(tx, ask.alias)
    return asks.require(tx, ask.id, None, tx.now)
