"""Becoming an owner, by sending the account a code."""

import attrs

from trilogue.domain.contacts import PAIRED, Pairing
from trilogue.domain.endpoints import Routed
from trilogue.domain.errors import declared
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Scope
from trilogue.domain.views import Deleted
from trilogue.storage import asks, bindings, contacts, setups
from trilogue.storage.transaction import Tx

from . import binding, relaying, transmitting


def start(tx: Tx, account: str, code: str, lifetime: float) -> Pairing:
    setups.require(tx, account)
    pairing = Pairing(
        id=tx.world.new_id("pairing"), alias=account, status="pending", expires_at=tx.now + lifetime
    )
    contacts.add_pairing(tx, pairing, code)
    setups.review_contacts(tx, account)
    return pairing


def concealed(message: Message) -> Message:
    """A message with a code in it, as it is stored: no agent or reader ever sees the code."""
    return attrs.evolve(message, text="[pairing code]", stage="barred")


def redeem(tx: Tx, scope: Scope, message: Message, code: str) -> Routed:
    """A code that was shown to a group is spent, and makes no owner."""
    owner = message.sender if scope.kind == "direct" and message.sender.id else None
    if contacts.spend_code(tx, scope.account, code, owner):
        setups.refresh(tx, scope.account)
        if owner:
            relaying.tell(tx, scope, PAIRED)
    return Routed("ignored", reason="pairing_code")


def remove_owner(tx: Tx, account: str, person: str, declared_in: str) -> Deleted:
    """Their bindings and open asks end too, since through those they would keep their authority."""
    if person in setups.require(tx, account).account.owners:
        raise declared("owner", declared_in)
    existed = contacts.delete_owner(tx, account, person)
    if existed:
        names = [person, contacts.chat_of(tx, account, person)]
        for contact in bindings.contacts_of(tx, account, names, person):
            binding.unbind(tx, contact)
        for ask_id in asks.pending_for(tx, account, names, person):
            transmitting.cancel_ask(tx, asks.require(tx, ask_id, None, tx.now))
    setups.refresh(tx, account)
    return Deleted(existed)
