"""The files of a workspace that its agent may send."""

from collections.abc import Collection, Sequence
from pathlib import Path

import attrs
import trio

from trilogue.domain.errors import suggest
from trilogue.domain.files import MOST_ATTACHMENTS, Upload

from ..tools import ToolError
from .disk import read_bytes

_MOST_BYTES = 256 * 2**20  # This only bounds memory. The runtime's own limit comes after it.


@attrs.frozen
class Sendable:
    """The names belong to one revision. The bytes are read when they are sent."""

    folder: Path
    names: Collection[str]
    threads: bool

    async def uploads(self, wanted: Sequence[str | Upload]) -> list[Upload]:
        """Raises `ToolError` for a path that is not one of `names`."""
        if len(wanted) > MOST_ATTACHMENTS:
            raise ToolError(f"Nothing was sent: a reply has {MOST_ATTACHMENTS} files at most.")
        uploads, room = [], _MOST_BYTES
        for each in wanted:
            uploads.append(each if isinstance(each, Upload) else await self._read(each, room + 1))
            if (room := room - len(uploads[-1].data)) < 0:
                raise ToolError("Nothing was sent: the files are too large.")
        return uploads

    async def _read(self, path: str, limit: int) -> Upload:
        name = path.removeprefix("./")
        if name not in self.names:
            hint = suggest(name, self.names)[:500] if self.names else "You have none to send."
            raise ToolError(f"Nothing was sent: there is no file {path[:100]!r}. {hint}")
        if self.threads:
            data = await trio.to_thread.run_sync(
                read_bytes, self.folder, name, limit, abandon_on_cancel=True
            )
        else:
            data = read_bytes(self.folder, name, limit)
        if data is None:
            raise ToolError(f"Nothing was sent: {name!r} can no longer be read.")
        return Upload(name=name.rpartition("/")[2], data=data)


NOTHING = Sendable(Path(), (), threads=False)
