"""Operations on the customer list."""

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import conversations as requests
from trilogue.domain.requests.common import InScope
from trilogue.domain.scopes import Scope
from trilogue.domain.views import Customer, Done, Listing
from trilogue.storage import customers, scopes, setups

from .call import Call
from .paging import bad_cursor, position

_REBUILD_CHUNK = 100


async def customer_list(call: Call, request: requests.CustomerList) -> Listing[Customer]:
    store, account = call.services.store, request.account or call.caller.account
    if account:
        store.read(setups.check_known, account)
    arguments = (
        *(call.caller.name, account, request.search, request.needs_you),
        *(_recency(request.cursor), request.limit),
    )
    if request.search or request.needs_you:
        return await store.scan(customers.page, *arguments)
    return store.read(customers.page, *arguments)


async def customer_get(call: Call, request: requests.CustomerGet) -> Customer:
    return call.services.store.read(customers.get, call.caller.name, _scope(call, request).id)


async def customer_read(call: Call, request: requests.CustomerRead) -> Customer:
    store, reader, scope_id = call.services.store, call.caller.name, _scope(call, request).id
    await store.write(
        lambda tx: customers.mark_read(tx, scopes.get(tx, scope_id), reader, request.seq)
    )
    return store.read(customers.get, reader, scope_id)


async def customer_rebuild(call: Call, request: requests.CustomerRebuild) -> Done:
    store = call.services.store
    store.read(setups.check_known, request.account)
    after: tuple[str, str] | None = ("", "")
    while after:
        after = await store.write(customers.rebuild, request.account, after, _REBUILD_CHUNK)
    return Done()


def _scope(call: Call, request: InScope) -> Scope:
    if scope := call.find(request):
        return scope
    problem = f"The account has no conversation {request.conversation!r}."
    raise TrilogueError(Code.CONVERSATION_NOT_FOUND, problem)


def _recency(cursor: str | None) -> tuple[float, int]:
    if cursor is None:
        return customers.NEWEST
    time, _, scope_id = cursor.partition(":")
    try:
        return float(time), position(scope_id)
    except ValueError:
        raise bad_cursor() from None
