"""Whom a caller means, and whether it may write to them."""

from trilogue.domain.access import is_internal
from trilogue.domain.accounts import Setup
from trilogue.domain.contacts import Contact, Owner
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.simulations import is_simulated
from trilogue.storage import contacts, free_sessions, setups, simulations

from .call import Call


def owners(call: Call) -> list[Owner]:
    """The default recipient first: the last to pair, or else the first in the settings."""
    store = call.services.store
    found = {(each.alias, each.id): each for each in store.read(contacts.paired_owners, None)}
    for account in store.read(setups.accounts):
        for person in account.owners:
            found.setdefault((account.name, person), Owner(alias=account.name, id=person))
    return [owner for owner in found.values() if call.caller.sees(owner.alias)]


def contact_named(call: Call, alias: str | None, source: str, contact_ref: str) -> Contact:
    """With neither a source nor a contact, the default recipient."""
    source, contact_ref = source.strip(), contact_ref.strip()
    if not (source or contact_ref):
        for owner in owners(call):
            if alias in (None, owner.alias):
                return _whole(call, owner.alias, owner.id)
        problem = "No contact is named, and there is no owner yet. `trilogue pair` makes one."
        raise TrilogueError(Code.INVALID, problem)
    if alias is None:
        raise TrilogueError(Code.INVALID, "Give 'alias': the name of the account.")
    platform = _setup(call, alias).account.platform
    if not source and ":" in contact_ref:  # A whole id, as lists show it, such as "sms:42".
        return _whole(call, alias, contact_ref)
    address = call.accounts.transports.address(platform, source, contact_ref)
    if not address.conversation:
        raise TrilogueError(Code.INVALID, "Give 'contact_ref': the id of the chat.")
    return Contact(alias, source, contact_ref, address.conversation, address.sender or "")


def contact_written(call: Call, to: str | None) -> Contact:
    """From an owner's id, or "account:conversation"."""
    if to is None:
        return contact_named(call, None, "", "")
    if owner := next((each for each in owners(call) if each.id == to), None):
        return _whole(call, owner.alias, owner.id)
    alias, _, conversation = to.partition(":")
    if not conversation:
        problem = "Bad value for 'to': give an id from owner_list, or \"account:contact\"."
        raise TrilogueError(Code.INVALID, problem)
    return _whole(call, alias, conversation)


def check_reach(call: Call, contact: Contact) -> None:
    """Only an admin writes to anyone. A group that an owner is in is not that owner."""
    caller, store = call.caller, call.services.store
    if caller.role == "admin":
        return
    names = store.read(contacts.names_of, contact.alias, contact.conversation)
    if not _setup(call, contact.alias).owners.isdisjoint(names):
        return
    if caller.session and (session := store.read(free_sessions.get, caller.session)):
        granted = call.services.roster.options_of(session.spawn.preset).contacts
        if any(f"{contact.alias}:{name}" in granted for name in names):
            return
    others = ", and to the contacts that its preset lists" if caller.session else ""
    raise TrilogueError(Code.FORBIDDEN, f"This caller may write only to owners{others}.")


def check_bindable(call: Call, session: str) -> None:
    played = call.services.store.read(simulations.played_by, session)
    if is_simulated(call.scope_of(session).account) or (played and played.confines_user):
        raise TrilogueError(Code.INVALID, "A real contact cannot be bound to a simulated session.")


def _whole(call: Call, alias: str, conversation: str) -> Contact:
    _setup(call, alias)
    return Contact(alias, "", conversation, conversation)


def _setup(call: Call, alias: str) -> Setup:
    call.caller.check_account(alias)
    setup = None if is_internal(alias) else call.services.store.read(setups.load, alias)
    if setup is None:  # With no hint at the others, which this caller may have no right to list.
        raise TrilogueError(Code.ACCOUNT_NOT_FOUND, f"There is no account {alias!r}.")
    return setup
