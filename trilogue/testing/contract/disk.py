"""A disk that can be full: an SQLite VFS over the real one."""

import itertools
from typing import Any

import apsw

_numbers = itertools.count()


class Disk(apsw.VFS):
    def __init__(self) -> None:
        self.name = f"contract-{next(_numbers)}"
        self.is_full = False
        super().__init__(self.name, "")

    def xOpen(self, name: Any, flags: Any) -> apsw.VFSFile:  # noqa: N802
        return _File(self, name, flags)


class _File(apsw.VFSFile):
    def __init__(self, disk: Disk, name: Any, flags: Any) -> None:
        self._disk = disk
        super().__init__("", name, flags)

    def xWrite(self, data: Any, offset: int) -> None:  # noqa: N802
        if self._disk.is_full:
            raise apsw.FullError
        super().xWrite(data, offset)
