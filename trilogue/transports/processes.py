"""Child processes that cannot outlive their block, or the process that started them."""

import contextlib
import errno
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import TypeVar

import attrs
import structlog
import trio

from .protocol import TransportError

T = TypeVar("T")

_log = structlog.get_logger("trilogue")

LIMIT = 2**20
"""Bytes in one line, or in all that a command prints."""

SCRATCH = "TRILOGUE_SCRATCH"
"""The variable that names a child's temporary folder, and so marks all that the child starts."""

# Its input ends only when we die, even by SIGKILL. Linux's PR_SET_PDEATHSIG would not do: it
# misses grandchildren, and fires when the worker thread that started the child retires.
_WARDEN = """
import sys
group, grace, *group_ended = map(int, sys.stdin.read().split())
name, scratch = sys.argv[1:]
import contextlib, glob, os, shutil, signal, time
def send(number):
    targets = [] if group_ended else [-group]
    for path in glob.glob("/proc/[0-9]*/environ") if scratch else ():
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if os.fsencode(f"{name}={scratch}") in file.read().split(b"\\0"):
                targets.append(int(path.split("/")[2]))
    reached = False
    for target in targets:
        with contextlib.suppress(OSError):
            os.kill(target, number)
            reached = True
    return reached
deadline, is_alive = time.monotonic() + grace, send(signal.SIGTERM)
while is_alive and time.monotonic() < deadline:
    time.sleep(0.05)
    is_alive = send(0)
if is_alive:
    send(signal.SIGKILL)
if scratch:
    shutil.rmtree(scratch, ignore_errors=True)
"""


class NotStarted(TransportError):
    """The program never ran. If it is `missing`, trying again will not help."""

    def __init__(self, program: str, error: OSError) -> None:
        super().__init__(f"{program} could not be started ({error.strerror})")
        self.missing = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ENOEXEC)


def inherited(names: Iterable[str]) -> dict[str, str]:
    """These variables of our environment. The rest may hold secrets that are not the child's."""
    return {name: os.environ[name] for name in names if name in os.environ}


class Pipe:
    """One of a child's outputs. Cancelling a read loses nothing."""

    def __init__(self, stream: trio.abc.ReceiveStream, limit: int = LIMIT) -> None:
        self._stream, self._limit = stream, limit
        self._partial = bytearray()

    def __aiter__(self) -> "Pipe":
        return self

    async def __anext__(self) -> list[bytes]:
        """All the lines that have arrived, but for any that is over the limit."""
        while chunk := await self._stream.receive_some():
            *lines, partial = bytes(chunk).split(b"\n")
            if lines:
                lines[0], self._partial = bytes(self._partial) + lines[0], bytearray(partial)
                return self._within_limit(lines)
            self._partial += partial[: max(self._limit + 1 - len(self._partial), 0)]
        if not self._partial:
            raise StopAsyncIteration
        last, self._partial = bytes(self._partial), bytearray()
        return self._within_limit([last])

    async def collect(self, output: bytearray) -> None:
        """Read to the end, or until `output` is over the limit."""
        while len(output) <= self._limit and (chunk := await self._stream.receive_some()):
            output += chunk

    async def discard(self) -> None:
        """Read to the end. A child blocks on an output that nobody reads."""
        while await self._stream.receive_some():
            pass

    def _within_limit(self, lines: list[bytes]) -> list[bytes]:
        kept = [line for line in lines if len(line) <= self._limit]
        if len(kept) < len(lines):
            _log.warning("skipped a child's overlong line", limit=self._limit)
        return kept


def _piped(stream: T | None) -> T:
    assert stream is not None
    return stream


class Child:
    def __init__(self, process: trio.Process, grace: int, limit: int) -> None:
        self.stdin = _piped(process.stdin)
        self.stdout, self.stderr = Pipe(_piped(process.stdout), limit), Pipe(_piped(process.stderr))
        self._process, self._grace = process, grace
        self._stopped = False

    async def wait(self) -> int:
        return await self._process.wait()

    async def stop(self) -> None:
        """Ask its process group to end, and kill what is left after the grace. Not cancellable.

        What it printed can still be read afterwards.
        """
        if self._stopped:  # By now another group may have its id.
            return
        with trio.CancelScope(shield=True):
            await self.stdin.aclose()
            self._signal(signal.SIGTERM)
            with trio.move_on_after(self._grace):
                await self.wait()
                # A launcher may end before its program, and nothing tells when a group is empty.
                while self._signal(0):  # noqa: ASYNC110
                    await trio.sleep(0.02)
            self._signal(signal.SIGKILL)
            await self.wait()
            self._stopped = True

    def _signal(self, number: int) -> bool:
        """Tells whether the group has a member."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
            return True
        return False


@contextlib.asynccontextmanager
async def open_child(
    command: Sequence[str],
    environment: Mapping[str, str],
    *,
    grace: int = 5,
    cwd: str | os.PathLike[str] | None = None,
    limit: int = LIMIT,
    scratch: str = "",
) -> AsyncIterator[Child]:
    """Run a program, without a shell, in a process group that ends with the block.

    `environment` is all that it gets, and `grace` its seconds between SIGTERM and SIGKILL.
    `limit` is for a line of its output. The folder `scratch` is removed at the end, and on Linux
    it also serves to find and end the descendants that have left the group.
    """
    marked = {**environment, SCRATCH: scratch} if scratch else environment
    async with (
        _warden(scratch) as warden,
        _spawned(command, marked, cwd) as process,
    ):
        child = Child(process, grace, limit)
        try:
            with trio.CancelScope(shield=True):
                await _piped(warden.stdin).send_all(f"{process.pid} {grace}".encode())
            yield child
        finally:
            await child.stop()
            if scratch:
                await _sweep(warden, grace)


@contextlib.asynccontextmanager
async def open_scratch(grace: int = 2) -> AsyncIterator[str]:
    """A temporary folder that ends with the block, as does any process that `SCRATCH` marks."""
    with tempfile.TemporaryDirectory(prefix="trilogue-", ignore_cleanup_errors=True) as scratch:
        async with _warden(scratch) as warden:
            try:
                with trio.CancelScope(shield=True):
                    await _piped(warden.stdin).send_all(f"0 {grace} 1".encode())  # It has no group.
                yield scratch
            finally:
                await _sweep(warden, grace)


def _warden(scratch: str) -> contextlib.AbstractAsyncContextManager[trio.Process]:
    return _spawned([sys.executable, "-IS", "-c", _WARDEN, SCRATCH, scratch], {}, None)


async def _sweep(warden: trio.Process, grace: int) -> None:
    with trio.move_on_after(grace + 5, shield=True), contextlib.suppress(trio.BrokenResourceError):
        await _piped(warden.stdin).send_all(b" 1")
        await _piped(warden.stdin).aclose()
        await warden.wait()


@contextlib.asynccontextmanager
async def _spawned(
    command: Sequence[str], environment: Mapping[str, str], cwd: str | os.PathLike[str] | None
) -> AsyncIterator[trio.Process]:
    pipe = subprocess.PIPE
    try:
        process = await trio.lowlevel.open_process(
            command,
            env=environment,
            cwd=cwd,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
    except OSError as error:
        raise NotStarted(os.path.basename(command[0]), error) from None
    try:
        yield process
    finally:
        with trio.CancelScope(shield=True):
            process.kill()
            await process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                await stream.aclose()


@attrs.frozen
class Finished:
    status: int | None
    """`None` if it had to be stopped, for taking too long or for printing too much."""
    output: bytes


async def run_command(
    command: Sequence[str], environment: Mapping[str, str], timeout: float
) -> Finished:
    """Run a program that takes no input to its end."""
    status, output = None, bytearray()
    async with open_child(command, environment, grace=1) as child:
        async with trio.open_nursery() as nursery:
            nursery.cancel_scope.deadline = trio.current_time() + timeout
            nursery.start_soon(child.stderr.discard)
            await child.stdin.aclose()
            await child.stdout.collect(output)
            if len(output) <= LIMIT:
                status = await child.wait()
            nursery.cancel_scope.cancel()
        if status is None:  # Its last words may say how far it got.
            await child.stop()
            with trio.move_on_after(1, shield=True):
                await child.stdout.collect(output)
    return Finished(status, bytes(output))
