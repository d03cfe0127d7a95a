"""Reading the files that a caller names by path, from the folders that are open to it."""

import os
from collections.abc import Sequence
from pathlib import Path

import trio

from trilogue.agents.workspace_scan import read_bytes
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.files import Upload
from trilogue.domain.requests.transmitter import FileAt
from trilogue.storage import free_sessions, workspaces

from .call import Call


async def read_attachments(call: Call, wanted: Sequence[FileAt]) -> list[Upload]:
    folders = _folders(call)
    if call.services.world.threads:
        return await trio.to_thread.run_sync(_read_all, call, folders, wanted)
    return _read_all(call, folders, wanted)


def _folders(call: Call) -> list[str] | None:
    """`None` stands for anywhere."""
    caller, store = call.caller, call.services.store
    if caller.session:
        spawn = store.read(free_sessions.require, caller.session).spawn
        workspace = (each for each in store.read(workspaces.listed) if each.name == spawn.workspace)
        return list(filter(None, (spawn.cwd, *(each.folder for each in workspace))))
    if caller.role != "admin" or caller.account:
        raise TrilogueError(Code.FORBIDDEN, "This caller may not attach the daemon's files.")
    return None


def _read_all(call: Call, folders: list[str] | None, wanted: Sequence[FileAt]) -> list[Upload]:
    uploads, room = [], call.services.limits.max_file_size
    for file in wanted:
        data = _read(call, folders, file.path, room + 1)
        if (room := room - len(data)) < 0:
            problem = f"The files are over {call.services.limits.max_file_size:,} bytes."
            raise TrilogueError(Code.TOO_LARGE, problem)
        name = Path(file.path).name[:255] or "file"
        uploads.append(Upload(name=name, data=data, type=file.type, caption=file.caption))
    return uploads


def _read(call: Call, folders: list[str] | None, path: str, limit: int) -> bytes:
    if "\0" in path or (folders is None and not os.path.isabs(path)):
        raise TrilogueError(Code.INVALID, "An attachment needs an absolute path.")
    private = [os.path.realpath(each) for each in (call.data_dir, call.declared_in)]
    is_within_reach = False
    for folder in [os.path.dirname(os.path.realpath(path))] if folders is None else folders:
        real = Path(os.path.realpath(os.path.join(folder, path)))
        is_private = any(map(real.is_relative_to, private))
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
