"""Linking a contact to a session: by request, or because a transmission has been sent."""

import attrs

from trilogue.domain.contacts import Binding, Contact
from trilogue.domain.outbox import Reply
from trilogue.domain.scopes import Scope
from trilogue.domain.sends import Refused
from trilogue.domain.views import Deleted
from trilogue.storage import bindings, sessions, setups, transmissions
from trilogue.storage.transaction import Tx


def bind(
    tx: Tx,
    contact: Contact,
    session: str,
    by_operator: bool,
    expires_in: float | None = None,
    request_id: str | None = None,
) -> Binding:
    now = round(tx.now * 1000)
    binding = Binding(
        **attrs.asdict(contact),
        sessionId=session,
        provider=setups.require(tx, contact.alias).account.platform,
        by_operator=by_operator,
        createdTs=now,
        lastSeenTs=now,
        expiresTs=None if expires_in is None else now + round(expires_in * 1000),
        request_id=request_id,
    )
    setups.review_contacts(tx, contact.alias)  # One that has expired ends before it is replaced.
    bindings.save(tx, binding)
    setups.review_contacts(tx, contact.alias)
    return binding


def unbind(tx: Tx, contact: Contact) -> Deleted:
    setups.review_contacts(tx, contact.alias)
    existed = bindings.delete(tx, contact)
    transmissions.disown(tx, contact)
    setups.review_contacts(tx, contact.alias)
    return Deleted(existed)


def follow_move(tx: Tx, old: Scope, new: Scope) -> None:
    """Whoever is bound to a conversation's agent stays so. The caller saves `new`."""
    record = sessions.generation(tx, old.session) if old.session else None
    if record is None or not bindings.lead_to(tx, old.id):
        return
    session = new.session or tx.world.new_id("sess")
    if new.session is None:  # A binding must name a session, so this one opens ahead of its input.
        sessions.open_generation(tx, new, attrs.evolve(record, session=session, scope=new.id))
    bindings.repoint(tx, old.id, session)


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
        bind(tx, sent.contact, sent.session, sent.by_operator, sent.expires_in, reply.request_id)
        transmissions.save(tx, reply, attrs.evolve(sent, displaced=old))


def note_undelivered(tx: Tx, reply: Reply) -> None:
    """The platform took it and then failed, so the binding goes back to what it was."""
    failed = transmissions.get(tx, reply.id)
    standing = failed and bindings.get(tx, failed.contact)
    if not (failed and standing and standing.request_id == reply.request_id):
        return
    bindings.delete(tx, failed.contact)
    earlier = failed.displaced
    while earlier and (also_failed := transmissions.undelivered(tx, earlier.request_id)):
        earlier = also_failed.displaced
    if earlier:
        bindings.save(tx, earlier)
    setups.review_contacts(tx, failed.contact.alias)


def note_refusal(tx: Tx, reply: Reply, refusal: Refused) -> None:
    if refused := transmissions.get(tx, reply.id):
        refused = attrs.evolve(
            refused, blocked_reason=refusal.blocked_reason, suggestion=refusal.suggestion
        )
        transmissions.save(tx, reply, refused)
