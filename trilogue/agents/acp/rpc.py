"""JSON-RPC with a child process, one message to a line. Whatever else it prints is dropped."""

import contextlib
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
import trio

from trilogue.domain.shapes import storable
from trilogue.transports.loose import Loose
from trilogue.transports.processes import Child

T = TypeVar("T")

Method = Callable[[Any], Awaitable[Any]]

_BACKLOG = 256  # Lines that it has not read, and requests of its that we have not answered.
_LAST_WORDS = 0.5


class Gone(Exception):
    """The process has ended."""


class Refused(Exception):
    """A request was answered with an error, or with nonsense."""

    def __init__(self, method: str, reason: str, code: int = 0) -> None:
        super().__init__(f"The harness refused {method}: {storable(reason[:300])}")
        self.code = code


class _Error(msgspec.Struct):
    code: int
    message: str


class _Frame(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: Any = None  # Read loosely: a refusal in any shape still ends its request.


def _frame_in(line: bytes) -> _Frame:
    if b"\\ud" in line or b"\\uD" in line:  # JavaScript cuts emoji in half, which msgspec refuses.
        line = storable(json.dumps(json.loads(line), ensure_ascii=False)).encode()
    return msgspec.json.decode(line, type=_Frame)


class Pending:
    """A request that has been sent."""

    def __init__(self, method: str, on_done: Callable[[], object] | None) -> None:
        self.done = trio.Event()
        self._method, self._on_done = method, on_done
        self._outcome: _Frame | Gone = Gone()

    def finish(self, outcome: _Frame | Gone) -> None:
        self._outcome = outcome
        self.done.set()
        if self._on_done:
            self._on_done()

    async def result(self, shape: type[T]) -> T:
        await self.done.wait()
        if isinstance(self._outcome, Gone):
            raise self._outcome
        if error := Loose(self._outcome.error):
            reason = error["message"].text or error.text or "it gave no reason"
            raise Refused(self._method, reason, error["code"].integer or 0)
        try:
            return msgspec.convert(self._outcome.result or {}, shape)
        except msgspec.ValidationError as malformed:
            raise Refused(self._method, f"its answer is malformed ({malformed})") from None


class Peer:
    def __init__(self, notice: Callable[[str, Any], None], methods: dict[str, Method]) -> None:
        """Either may raise `msgspec.ValidationError` for parameters that it cannot use."""
        self.closed = False
        self._notice, self._methods = notice, methods
        self._outgoing, self._unsent = trio.open_memory_channel[bytes](_BACKLOG)
        self._pending: dict[int | str | None, Pending] = {}
        self._ids = itertools.count(1)
        self._life = trio.CancelScope()
        self._status: int | None = None

    async def run(self, child: Child) -> None:
        """Returns when the process ends, or stops reading, or on `close`."""
        try:
            with self._life:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(child.stderr.discard)
                    nursery.start_soon(self._write, child)
                    nursery.start_soon(self._read, child, nursery)
                    self._status = await child.wait()
                    self._wind_down()
        finally:
            self.close()

    def close(self) -> None:
        self.closed = True
        self._life.cancel()
        status = "" if self._status is None else f" with status {self._status}"
        while self._pending:
            self._pending.popitem()[1].finish(Gone(f"The harness ended{status}."))

    def start(
        self, method: str, params: object, on_done: Callable[[], object] | None = None
    ) -> Pending:
        number = next(self._ids)
        pending = self._pending[number] = Pending(method, on_done)
        self._send(id=number, method=method, params=params)
        return pending

    def notify(self, method: str, params: object) -> None:
        self._send(method=method, params=params)

    def _send(self, **frame: object) -> None:
        with contextlib.suppress(trio.WouldBlock):
            if not self.closed:
                line = msgspec.json.encode({"jsonrpc": "2.0", **frame}) + b"\n"
                self._outgoing.send_nowait(line)
                return
        self.close()

    def _wind_down(self) -> None:
        """A process, its input and its output end in any order, and one may outlast the others."""
        self._life.deadline = min(self._life.deadline, trio.current_time() + _LAST_WORDS)

    async def _write(self, child: Child) -> None:
        with contextlib.suppress(trio.BrokenResourceError):
            async for line in self._unsent:
                await child.stdin.send_all(line)
        self._wind_down()

    async def _read(self, child: Child, nursery: trio.Nursery) -> None:
        async for lines in child.stdout:
            for line in lines:
                with contextlib.suppress(ValueError, RecursionError):
                    self._receive(_frame_in(line), nursery)
        self._wind_down()
        self._status = await child.wait()
        self._life.cancel()

    def _receive(self, frame: _Frame, nursery: trio.Nursery) -> None:
        if frame.method is None:
            if pending := self._pending.pop(frame.id, None):
                pending.finish(frame)
        elif frame.id is None:
            self._notice(frame.method, frame.params)
        elif frame.method not in self._methods:
            self._send(id=frame.id, error=_Error(-32601, "Method not found"))
        elif len(nursery.child_tasks) > _BACKLOG:
            self._send(id=frame.id, error=_Error(-32603, "Too many open requests"))
        else:
            nursery.start_soon(self._answer, self._methods[frame.method], frame)

    async def _answer(self, method: Method, frame: _Frame) -> None:
        try:
            self._send(id=frame.id, result=await method(frame.params))
        except msgspec.ValidationError:
            self._send(id=frame.id, error=_Error(-32602, "Invalid params"))
