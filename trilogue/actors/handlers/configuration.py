"""Operations on accounts and routes."""

from typing import Any

import attrs
import msgspec

from trilogue.domain.accounts import AccountRecord
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.accounts import AccountList, AccountRefresh, AccountSet
from trilogue.domain.requests.routes import (
    RouteCreate,
    RouteDelete,
    RouteList,
    RouteRebind,
    RouteSave,
)
from trilogue.domain.routes import Route, RouteRecord
from trilogue.domain.shapes import build
from trilogue.domain.views import AccountStatus, Listing
from trilogue.storage import scopes, setups
from trilogue.storage.transaction import Tx
from trilogue.storage.writes import configuring
from trilogue.transports import TransportError

from ..account import AccountActor
from .call import Call


async def account_list(call: Call, request: AccountList) -> Listing[AccountStatus]:
    records = call.services.store.read(setups.accounts)
    return Listing([await status_of(call, record) for record in records])


async def account_set(call: Call, request: AccountSet) -> Any:
    return await call.change(request.operation_id, configuring.set_account, request, urgent=True)


async def account_refresh(call: Call, request: AccountRefresh) -> AccountStatus:
    store = call.services.store
    store.read(setups.get, request.account)
    try:
        await running(call, request.account).refresh()
    except TransportError as error:
        problem = f"The platform could not be asked: {error}."
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, problem) from None
    return await status_of(call, store.read(setups.get, request.account).account)


async def route_list(call: Call, request: RouteList) -> Listing[RouteRecord]:
    if request.account:
        call.services.store.read(setups.get, request.account)
    return Listing(call.services.store.read(setups.routes, request.account))


async def route_create(call: Call, request: RouteCreate) -> Any:
    def create(tx: Tx) -> RouteRecord:
        _check_names(call, request.workspace, request.preset)
        return configuring.create_route(tx, request)

    return await call.change(request.operation_id, create)


async def route_save(call: Call, request: RouteSave) -> Any:
    editable = attrs.fields_dict(Route)
    changes = {
        name: value
        for name, value in attrs.asdict(request).items()
        if name in editable and value is not msgspec.UNSET
    }
    build(Route, {"account": "any", "kind": "group", **changes})  # Names a value that is malformed.
    return await _edit(call, request, None, changes)


async def route_rebind(call: Call, request: RouteRebind) -> Any:
    return await _edit(call, request, request.workspace, {"workspace": request.to})


async def route_delete(call: Call, request: RouteDelete) -> Any:
    return await _edit(call, request, request.workspace, None)


async def status_of(call: Call, record: AccountRecord) -> AccountStatus:
    oldest = await call.services.store.scan(scopes.oldest_trigger, record.name)
    return AccountStatus(
        **attrs.asdict(record, recurse=False),
        listener=call.accounts.listener_status(record.name),
        oldest_waiting_age=None if oldest is None else call.services.world.now() - oldest,
    )


def running(call: Call, account: str) -> AccountActor:
    if actor := call.accounts.get(account):
        return actor
    reason = call.accounts.listener_status(account).reason
    raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, f"The account is not running ({reason}).")


async def _edit(
    call: Call,
    request: RouteSave | RouteRebind | RouteDelete,
    workspace: str | None,
    changes: dict[str, Any] | None,
) -> Any:
    def edit(tx: Tx) -> RouteRecord:
        if changes:
            _check_names(call, changes.get("workspace"), changes.get("preset"))
        return configuring.edit_route(
            tx, request.id, request.revision, workspace, changes, call.declared_in
        )

    return await call.change(request.operation_id, edit)


def _check_names(call: Call, workspace: str | None, preset: str | None) -> None:
    try:
        if workspace:
            call.services.roster.check_workspace(workspace)
        if preset:
            call.services.roster.agent(preset)
    except TrilogueError as error:
        raise TrilogueError(Code.ROUTE_INVALID, error.message) from None
