"""Reading the files that a caller names by path, from the folders that are open to it."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from trilogue.agents.workspace.disk import read_bytes
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.files import Upload
from trilogue.domain.requests.transmitter import FileAt
from trilogue.storage import free_sessions, workspaces
from trilogue.storage.folder import harness_cwd, private_paths
from trilogue.supervision import run_blocking

from .call import Call


@attrs.frozen
class _Reach:
    folders: list[str] | None
    """`None` stands for anywhere."""
    own: str | None = None
    """The folder that a harness with no cwd works in, which lies in the data folder."""


async def read_attachments(call: Call, wanted: Sequence[FileAt]) -> list[Upload]:
    reach = _reach(call)
    return await run_blocking(call.services.world.threads, _read_all, call, reach, wanted)


def _reach(call: Call) -> _Reach:
    caller, store = call.caller, call.services.store
    if caller.session:
        spawn, own = store.read(free_sessions.require, caller.session).spawn, None
        if spawn.harness and not spawn.cwd:
            own = str(harness_cwd(call.data_dir, spawn.harness, caller.session))
        workspace = (each for each in store.read(workspaces.listed) if each.name == spawn.workspace)
        folders = spawn.cwd or own, *(each.folder for each in workspace)
        return _Reach(list(filter(None, folders)), own)
    if caller.role != "admin" or caller.account:
        raise TrilogueError(Code.FORBIDDEN, "This caller may not attach the daemon's files.")
    return _Reach(None)


def _read_all(call: Call, reach: _Reach, wanted: Sequence[FileAt]) -> list[Upload]:
    uploads, room = [], call.services.limits.max_file_size
    for file in wanted:
        data = _read(call, reach, file.path, room + 1)
        if (room := room - len(data)) < 0:
            problem = f"The files are over {call.services.limits.max_file_size:,} bytes."
            raise TrilogueError(Code.TOO_LARGE, problem)
        name = Path(file.path).name[:255] or "file"
        uploads.append(Upload(name=name, data=data, type=file.type, caption=file.caption))
    return uploads


def _read(call: Call, reach: _Reach, path: str, limit: int) -> bytes:
    folders = reach.folders
    if "\0" in path or (folders is None and not os.path.isabs(path)):
        raise TrilogueError(Code.INVALID, "An attachment needs an absolute path.")
    private = private_paths(call.data_dir, call.declared_in).values()
    is_within_reach = False
    for folder in [os.path.dirname(os.path.realpath(path))] if folders is None else folders:
        real = Path(os.path.realpath(os.path.join(folder, path)))
        is_own = reach.own and real.is_relative_to(reach.own)
        is_private = any(map(real.is_relative_to, private)) and not is_own
        if real.is_relative_to(os.path.realpath(folder)) and not is_private:
            is_within_reach = True
            if (data := read_bytes(Path(folder), str(real), limit)) is not None:
                return data
    if is_within_reach:
        problem = f"failed_to_read_attachment_{path[:200]}: it is missing, hidden or no plain file."
        raise TrilogueError(Code.FILE_NOT_FOUND, problem)
    problem = "The data folder and the config file cannot be attached."
    if folders is not None:
        problem = f"A session attaches only from its cwd or its workspace's folder. {problem}"
    raise TrilogueError(Code.FORBIDDEN, problem)
