"""Operations on workspaces and presets."""

from pathlib import Path
from typing import Any

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import routes as requests
from trilogue.domain.views import Listing, PresetSummary, WorkspaceRecord
from trilogue.storage import workspaces

from ..setup.checking import check_folder
from .call import Call


async def workspace_list(call: Call, request: requests.WorkspaceList) -> Listing[WorkspaceRecord]:
    store = call.services.store
    records = store.read(workspaces.listed)
    return Listing([each for each in records if store.read(call.may_name, "workspace", each.name)])


async def workspace_save(call: Call, request: requests.WorkspaceSave) -> Any:
    call.caller.check_account(None)
    if request.folder is not None and not call.is_repeat(request.operation_id):
        if "\0" in request.folder or not Path(request.folder).is_absolute():
            raise TrilogueError(Code.INVALID, "The folder must be an absolute path.")
        await check_folder(request.folder, call.data_dir, call.declared_in, call.services.world)
    arguments = request.name, request.folder, request.revision, call.declared_in
    return await call.change(request.operation_id, workspaces.save, *arguments)


async def workspace_delete(call: Call, request: requests.WorkspaceDelete) -> Any:
    call.caller.check_account(None)
    arguments = request.name, request.revision, call.declared_in
    return await call.change(request.operation_id, workspaces.delete, *arguments)


async def preset_list(call: Call, request: requests.PresetList) -> Listing[PresetSummary]:
    store, presets = call.services.store, call.services.roster.summaries()
    return Listing([each for each in presets if store.read(call.may_name, "preset", each.name)])
