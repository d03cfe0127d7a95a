"""Operations on bindings, owners and pairing."""

import secrets
from typing import Any

import attrs
import trio

from trilogue.domain.contacts import CODE_PREFIX, Binding, NewPairing, Owner, Pairing
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import transmitter as requests
from trilogue.domain.views import Deleted, Listing
from trilogue.storage import bindings, contacts, setups
from trilogue.storage.transaction import Tx
from trilogue.storage.writes.transmitter import binding, pairing

from .call import Call
from .paging import numbered_page, position
from .recipients import check_bindable, contact_named, owners
from .telegram import start_link

_PAIRING_TIME = 600.0


async def binding_create(call: Call, request: requests.BindingCreate) -> Any:
    contact = contact_named(call, request.alias, request.source, request.contact_ref)
    check_bindable(call, request.sessionId)
    arguments = contact, request.sessionId, True, request.expires_in
    return await call.change(request.operation_id, binding.bind, *arguments)


async def binding_list(call: Call, request: requests.BindingList) -> Listing[Binding]:
    whose = request.alias or call.caller.account, call.caller.session or request.sessionId
    now, before = call.services.world.now(), position(request.cursor)
    found = await call.services.store.scan(bindings.latest, *whose, now, before, request.limit + 1)
    return numbered_page(found, request.limit)


async def binding_delete(call: Call, request: requests.BindingDelete) -> Any:
    contact = contact_named(call, request.alias, request.source, request.contact_ref)

    def delete(tx: Tx) -> Deleted:
        found, own = bindings.get(tx, contact), call.caller.session
        if own and not (found and found.sessionId == own):
            return Deleted(False)
        return binding.unbind(tx, contact)

    return await call.change(request.operation_id, delete, urgent=True)


async def owner_list(call: Call, request: requests.OwnerList) -> Listing[Owner]:
    return Listing(owners(call))


async def owner_delete(call: Call, request: requests.OwnerDelete) -> Any:
    arguments = request.alias, request.id, call.declared_in
    return await call.change(request.operation_id, pairing.remove_owner, *arguments, urgent=True)


async def pairing_start(call: Call, request: requests.PairingStart) -> NewPairing:
    # An owner may be the default recipient of every account's sessions.
    call.caller.check_account(None)
    store = call.services.store
    names = [request.alias] if request.alias else [a.name for a in store.read(setups.accounts)]
    if len(names) != 1:
        problem = (
            f"Name one of the accounts: {', '.join(names)}." if names else "Add an account first."
        )
        raise TrilogueError(Code.INVALID, problem)
    account = store.read(setups.get, names[0]).account
    if account.paused or not account.can_send:
        state = "paused" if account.paused else account.authorization.reason or "not connected"
        problem = f"The account {account.name!r} would not hear the code: {state}."
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, problem)
    code = CODE_PREFIX + secrets.token_hex(10)
    started = await store.write(pairing.start, account.name, code, _PAIRING_TIME)
    return NewPairing(**attrs.asdict(started), code=code, link=start_link(account, code))


async def pairing_wait(call: Call, request: requests.PairingWait) -> Pairing:
    call.caller.check_account(None)
    services = call.services

    def now_standing() -> Pairing:
        return services.store.read(contacts.pairing, request.id, services.world.now())

    with trio.move_on_after(request.timeoutMs / 1000):
        while (standing := now_standing()).status == "pending":
            with trio.move_on_after(max(standing.expires_at - services.world.now(), 0.001)):
                await call.running(standing.alias).setup_change()
    return now_standing()
