"""Linking a contact to a session: by request, or because a transmission has been sent."""

import attrs

from trilogue.domain.contacts import Binding, Contact
from trilogue.domain.outbox import Reply
from trilogue.domain.sends import Refused
from trilogue.domain.views import Deleted

from .. import bindings, setups, transmissions
from ..transaction import Tx


def bind(
    tx: Tx, contact: Contact, session: str, by_operator: bool, expires_in: float | None = None
) -> Binding:
    platform = setups.require(tx, contact.alias).account.platform
    expires_at = None if expires_in is None else tx.now + expires_in
    binding = bindings.save(tx, contact, session, platform, by_operator, expires_at)
    setups.review_contacts(tx, contact.alias)
    return binding


def unbind(tx: Tx, contact: Contact) -> Deleted:
    setups.review_contacts(tx, contact.alias)
    existed = bindings.delete(tx, contact)
    transmissions.disown(tx, contact)
    setups.review_contacts(tx, contact.alias)
    return Deleted(existed)


def note_part_sent(tx: Tx, reply: Reply) -> None:
    """It shares a write with the send's outcome, so no crash can leave one without the other."""
    if (sent := transmissions.get(tx, reply.id)) is None:
        return
    transmissions.add_part(tx, reply)
    if not (sent.session and reply.state == "sent"):
        return
    setups.review_contacts(tx, sent.contact.alias)
    old = bindings.get(tx, sent.contact)
    if old and old.sessionId == sent.session and old.by_operator and not sent.by_operator:
        return  # A session can neither shed nor prolong what the operator gave it.
    is_late = tx.now - reply.created_at > tx.limits.send_timeout * len(reply.parts)
    # One that was long in doubt does not undo a binding that has been made since.
    if not (old and is_late and old.createdTs > reply.created_at * 1000):
        bind(tx, sent.contact, sent.session, sent.by_operator, sent.expires_in)


def note_refusal(tx: Tx, reply: Reply, refusal: Refused) -> None:
    if refused := transmissions.get(tx, reply.id):
        refused = attrs.evolve(
            refused, blocked_reason=refusal.blocked_reason, suggestion=refusal.suggestion
        )
        transmissions.save(tx, reply, refused)
