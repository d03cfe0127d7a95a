"""A disk that a test can watch, fill and break: an SQLite VFS over the real one."""

import contextlib
import itertools
import threading

import apsw

_numbers = itertools.count()


class Disk(apsw.VFS):
    """Give `world` to the rig. `before(operation)` is called ahead of each write and sync."""

    def __init__(self):
        name = f"test-disk-{next(_numbers)}"
        super().__init__(name, "")
        self.world = {"vfs": name}
        self.before = lambda operation: None
        self.failures = 0
        self.unsynced = False
        """The write-ahead log holds bytes that a power cut could lose."""
        self.threads = {"open": set(), "read": set(), "write": set(), "sync": set()}

    def fail(self, operations, error, *, after=0, times=1):
        """Let `after` of these operations through, and fail the next `times`."""
        seen = itertools.count()

        def before(operation):
            if operation in operations and after <= next(seen) < after + times:
                self.failures += 1
                raise error()

        self.before = before

    def mend(self):
        self.before = lambda operation: None

    def do(self, operation):
        self.threads[operation].add(threading.current_thread())
        self.before(operation)

    def xOpen(self, name, flags):  # noqa: N802
        self.do("open")
        return _File(self, name, flags)


class _File(apsw.VFSFile):
    def __init__(self, disk, name, flags):
        self._disk, self._is_log = disk, bool(flags[0] & apsw.SQLITE_OPEN_WAL)
        super().__init__("", name, flags)

    def xRead(self, amount, offset):  # noqa: N802
        self._disk.do("read")
        return super().xRead(amount, offset)

    def xWrite(self, data, offset):  # noqa: N802
        self._disk.do("write")
        self._disk.unsynced |= self._is_log
        super().xWrite(data, offset)

    def xSync(self, flags):  # noqa: N802
        self._disk.do("sync")
        self._disk.unsynced &= not self._is_log


def query(rig, sql):
    """What another program finds in the store."""
    with contextlib.closing(rig.connect()) as database:
        return database.execute(sql).get


@contextlib.contextmanager
def write_lock(rig):
    """Another program keeps the store's write lock for the length of the block."""
    with contextlib.closing(rig.connect()) as database:
        database.set_busy_timeout(5000)
        database.execute("BEGIN IMMEDIATE")
        yield
