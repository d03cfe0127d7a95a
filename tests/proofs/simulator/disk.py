"""A disk with a volatile cache, as an SQLite VFS.

The real files stand for the cache: they get every write, and are never synced. Beside them is what
a power cut would leave: each file as of its last sync, and the changes that have waited since.
"""

import itertools
from collections import defaultdict
from pathlib import Path

import apsw

_SECTOR = 512
_numbers = itertools.count()


class VolatileDisk(apsw.VFS):
    """`before(operation, is_log)` is called ahead of each "write" and "sync", and may raise."""

    def __init__(self, before):
        self.name = f"volatile-disk-{next(_numbers)}"
        super().__init__(self.name, "")
        self.before = before
        self.synced = defaultdict(bytearray)
        self.unsynced = defaultdict(list)
        """By file: an offset with the bytes written there, or a new length with `None`."""

    def put(self, path, content):
        path.write_bytes(content)
        self.synced[str(path)] = bytearray(content)

    def lose_power(self, chance):
        """Keep, drop or tear each unsynced change. Call it while no connection is open."""
        for path, changes in self.unsynced.items():
            image = self.synced[path]
            fates = chance.choice([["keep"], ["drop"], ["keep"] * 8 + ["drop", "tear"], ["tear"]])
            for offset, data in changes:
                fate = chance.choice(fates)
                if fate == "keep":
                    _apply(image, offset, data)
                elif fate == "tear" and data:
                    _tear(image, offset, data, chance)
            changes.clear()
            Path(path).write_bytes(image)
            Path(f"{path}-shm").unlink(missing_ok=True)

    def xOpen(self, name, flags):  # noqa: N802
        return _File(self, name, flags)

    def xDelete(self, path, sync_folder):  # noqa: N802
        self.before("write", False)
        super().xDelete(path, False)
        self.synced.pop(path, None)
        self.unsynced.pop(path, None)

    def excepthook(self, *_):
        """While it closes a connection, SQLite has nobody to report a failed write to."""


class _File(apsw.VFSFile):
    def __init__(self, disk, name, flags):
        self._disk, self._is_log = disk, bool(flags[0] & apsw.SQLITE_OPEN_WAL)
        self._path = name if isinstance(name, str) else name.filename()
        super().__init__("", name, flags)

    def xWrite(self, data, offset):  # noqa: N802
        self._disk.before("write", self._is_log)
        super().xWrite(data, offset)
        self._disk.unsynced[self._path].append((offset, bytes(data)))

    def xTruncate(self, length):  # noqa: N802
        self._disk.before("write", False)
        super().xTruncate(length)
        self._disk.unsynced[self._path].append((length, None))

    def xSync(self, flags):  # noqa: N802
        self._disk.before("sync", self._is_log)
        image = self._disk.synced[self._path]
        for offset, data in self._disk.unsynced.pop(self._path, ()):
            _apply(image, offset, data)


def _apply(image, offset, data):
    if offset > len(image):
        image += bytes(offset - len(image))
    if data is None:
        del image[offset:]
    else:
        image[offset : offset + len(data)] = data


def _tear(image, offset, data, chance):
    """Each sector ends up old, new or as noise. Bytes outside the write are safe."""
    for start in range(0, len(data), _SECTOR):
        sector = data[start : start + _SECTOR]
        if content := chance.choice([None, sector, sector, chance.randbytes(len(sector))]):
            _apply(image, offset + start, content)
