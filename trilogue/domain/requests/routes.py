"""Requests about routes, and the workspaces and presets that they name."""

import attrs
from msgspec import UNSET, UnsetType

from ..access import INSPECTORS
from ..calls import Calls, Operation
from ..routes import Name, Route, RouteRecord
from ..spawn_choices import Folder
from ..views import Done, Listing, PresetSummary, WorkspaceRecord
from .common import Change


@attrs.frozen(kw_only=True)
class RouteList:
    """List the routes of one account, or of all."""

    account: Name | None = None


@attrs.frozen(kw_only=True)
class RouteCreate(Route, Change):
    """Add a route."""


@attrs.frozen(kw_only=True)
class RouteSave(Change):
    """Edit a route. What is left out stays as it is."""

    id: Name
    revision: int
    enabled: bool | UnsetType = UNSET
    preset: str | UnsetType | None = UNSET
    controller: str | UnsetType | None = UNSET
    mention: bool | UnsetType = UNSET
    every_n: int | UnsetType | None = UNSET
    interval: float | str | UnsetType | None = UNSET
    allow_from: list[str | int] | UnsetType | None = UNSET
    debounce: float | str | UnsetType | None = UNSET
    pause_on_human_reply: bool | float | str | UnsetType = UNSET
    approve: bool | UnsetType = UNSET
    peer_ids: list[str | int] | UnsetType | None = UNSET


@attrs.frozen(kw_only=True)
class RouteRebind(Change):
    """Move a route from its `workspace` to another. Its conversations start new sessions."""

    id: Name
    revision: int
    workspace: Name
    to: Name


@attrs.frozen(kw_only=True)
class RouteDelete(Change):
    """Delete a route. History stays."""

    id: Name
    revision: int
    workspace: Name


@attrs.frozen(kw_only=True)
class WorkspaceList:
    """List the workspaces."""


@attrs.frozen(kw_only=True)
class WorkspaceSave(Change):
    """Add a workspace or, with its `revision`, change its folder. Sessions carry on."""

    name: Name
    folder: Folder | None = None
    """An absolute path on the runtime's machine."""
    revision: int | None = None


@attrs.frozen(kw_only=True)
class WorkspaceDelete(Change):
    """Delete a workspace that no route names. Its folder is left alone."""

    name: Name
    revision: int


@attrs.frozen(kw_only=True)
class PresetList:
    """List the presets that a route can name."""


class RouteOperations(Calls):
    route_list = Operation(RouteList, Listing[RouteRecord], INSPECTORS)
    route_create = Operation(RouteCreate, RouteRecord)
    route_save = Operation(RouteSave, RouteRecord)
    route_rebind = Operation(RouteRebind, RouteRecord)
    route_delete = Operation(RouteDelete, Done)
    workspace_list = Operation(WorkspaceList, Listing[WorkspaceRecord], INSPECTORS)
    workspace_save = Operation(WorkspaceSave, WorkspaceRecord)
    workspace_delete = Operation(WorkspaceDelete, Done)
    preset_list = Operation(PresetList, Listing[PresetSummary], INSPECTORS)
