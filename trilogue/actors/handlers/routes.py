"""Operations on routes."""

from typing import Any

import attrs
import msgspec

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.routes import (
    RouteCreate,
    RouteDelete,
    RouteList,
    RouteRebind,
    RouteSave,
)
from trilogue.domain.routes import Route, RouteRecord
from trilogue.domain.shapes import build
from trilogue.domain.views import Listing
from trilogue.storage import setups, workspaces
from trilogue.storage.transaction import Tx
from trilogue.storage.writes.setup import route_edits

from .call import Call


async def route_list(call: Call, request: RouteList) -> Listing[RouteRecord]:
    if account := request.account or call.caller.account:
        call.services.store.read(setups.get, account)
    return Listing(call.services.store.read(setups.routes, account))


async def route_create(call: Call, request: RouteCreate) -> Any:
    def create(tx: Tx) -> RouteRecord:
        _check_names(tx, call, request.workspace, request.preset)
        return _guarded(call, route_edits.create_route(tx, request))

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


async def _edit(
    call: Call,
    request: RouteSave | RouteRebind | RouteDelete,
    workspace: str | None,
    changes: dict[str, Any] | None,
) -> Any:
    def edit(tx: Tx) -> RouteRecord:
        call.caller.check_account(setups.route(tx, request.id).account)
        if changes:
            _check_names(tx, call, changes.get("workspace"), changes.get("preset"))
        record = route_edits.edit_route(
            tx, request.id, request.revision, workspace, changes, call.declared_in
        )
        return record if changes in (None, {"enabled": False}) else _guarded(call, record)

    return await call.change(request.operation_id, edit)


def _guarded(call: Call, route: RouteRecord) -> RouteRecord:
    try:
        call.services.roster.check_exposure(route.preset, route.allow_from)
    except TrilogueError as error:
        raise TrilogueError(Code.ROUTE_INVALID, error.message) from None
    return route


def _check_names(tx: Tx, call: Call, workspace: str | None, preset: str | None) -> None:
    if (workspace and not call.may_name(tx, "workspace", workspace)) or (
        preset and not call.may_name(tx, "preset", preset)
    ):
        problem = "This caller can name only the workspaces and presets that its account has."
        raise TrilogueError(Code.FORBIDDEN, problem)
    try:
        if workspace:
            workspaces.get(tx, workspace)
        if preset:
            call.services.roster.agent(preset)
    except TrilogueError as error:
        raise TrilogueError(Code.ROUTE_INVALID, error.message) from None
