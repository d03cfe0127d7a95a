"""Adding old messages to a scope's history. None of them waits, so nothing becomes due."""

from collections.abc import Sequence

import attrs

from trilogue.domain.messages import Message
from trilogue.domain.scopes import ScopeName
from trilogue.domain.views import Imported

from .. import customers, messages, scopes, setups
from ..transaction import Tx


def add(tx: Tx, name: ScopeName, rows: Sequence[Message]) -> Imported:
    """Number the rows after the scope's own, passing over the ids that it has."""
    setups.require(tx, name[0])
    scope = scopes.ensure(tx, *name)
    imported = sum(
        messages.append(tx, scope, attrs.evolve(row, seq=scope.last_seq + 1, received_at=tx.now))
        for row in rows
    )
    scopes.save(tx, scope)
    return Imported(len(rows), imported, len(rows) - imported)


def conclude(tx: Tx, name: ScopeName, last_id: str | None, parts: Sequence[Imported]) -> Imported:
    """Announce an import whose parts are all stored, and add up their counts."""
    if last_id is not None:
        scope = scopes.ensure(tx, *name)
        last = messages.by_id(tx, scope.id, last_id)
        assert last is not None
        customers.note_import(tx, scope, last)
    total, imported = sum(part.total for part in parts), sum(part.imported for part in parts)
    return Imported(total, imported, total - imported)
