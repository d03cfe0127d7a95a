"""Operations that move a conversation's history in and out as JSON Lines."""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

import attrs

from trilogue.domain import history_lines
from trilogue.domain.requests.conversations import HistoryExport, HistoryImport
from trilogue.domain.views import Listing
from trilogue.storage import messages, setups
from trilogue.storage.writes import imported_history
from trilogue.supervision import run_blocking

from .call import Call
from .paging import position

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


async def history_import(call: Call, request: HistoryImport) -> Any:
    """Check the whole file, and then store it a chunk at a time.

    Each chunk is a change with a receipt of its own. So a repeat after a crash carries on where
    the first call stopped, and counts what that stored as imported, not as duplicates.
    """
    operation_id = request.operation_id or call.services.world.new_id("op")
    # Receipts digest their request, which must not take as long as the file is.
    call = attrs.evolve(call, request=attrs.evolve(request, lines=await _check(call, request)))
    parts, last_id = [], None
    if not call.is_repeat(operation_id):
        for chunk in history_lines.chunks(request.lines):
            if rows := await _off_loop(call, history_lines.parse, chunk):
                part_id = f"{operation_id} (from line {chunk.first_line})"
                parts.append(await call.change(part_id, imported_history.add, request.name, rows))
                last_id = rows[-1].id
    return await call.change(operation_id, imported_history.conclude, request.name, last_id, parts)


async def history_export(call: Call, request: HistoryExport) -> Listing[str]:
    after = position(request.cursor or "0")
    if (scope := call.find(request)) is None:
        return Listing([])
    last = min(after + request.limit, scope.last_seq)
    seqs = list(range(after + 1, last + 1))
    page = await call.services.store.scan(messages.by_seq, scope.id, seqs)
    lines = await _off_loop(call, lambda: list(map(history_lines.line_of, page)))
    return Listing(lines, str(last) if last < scope.last_seq else None)


async def _check(call: Call, request: HistoryImport) -> str:
    """The file's digest, if every line is good. Its messages are not kept: they could be many."""
    call.services.store.read(setups.check_known, request.account)
    digest = hashlib.sha256()
    for chunk in history_lines.chunks(request.lines):
        await _off_loop(call, history_lines.parse, chunk)
        digest.update(chunk.text.encode())
    return digest.hexdigest()


async def _off_loop(call: Call, work: Callable[[*Ts], T], *args: *Ts) -> T:
    """Do a little work in a thread. Much would keep the writer waiting for the GIL."""
    return await run_blocking(call.services.world.threads, work, *args)
