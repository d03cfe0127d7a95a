"""What a read or a write is handed to do its work with."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeVar, TypeVarTuple

import apsw
import msgspec

from trilogue.domain.accounts import Setup
from trilogue.domain.changes import Change, EventRef
from trilogue.domain.scopes import Scope, ScopeName
from trilogue.domain.settings import Limits, World

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_encode = msgspec.json.Encoder().encode


class Reader:
    """Runs each query to its end: an unfinished cursor would pin an old view of the data."""

    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection
        self._execute: Callable[[str, Sequence[Any]], Any] = connection.cursor().execute

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        return list(self._execute(sql, values))

    def row(self, sql: str, *values: Any) -> tuple[Any, ...] | None:
        rows = self.rows(sql, *values)
        return rows[0] if rows else None

    def value(self, sql: str, *values: Any) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None


class Tx(Reader):
    """The writer's open transaction."""

    def __init__(
        self,
        connection: apsw.Connection,
        world: World,
        limits: Limits,
        holds: Container[ScopeName] = (),
    ) -> None:
        super().__init__(connection)
        self.world = world
        self.limits = limits
        self.holds = holds
        self.now = 0.0
        self.is_first_pass = False
        """A write that raises now will be rolled back with its batch, and run again."""
        self.changes: list[Change] = []
        self.saved: list[Scope] = []
        """Both are for the actors."""
        self.events: list[EventRef] = []
        """For the change feed."""
        self.triggered: list[int] = []
        """Keys whose standing writes should join this batch."""
        self.counts: defaultdict[tuple[str, str], float] = defaultdict(int)
        """For statistics, by account and name."""
        # Caches of what the transaction sees. They outlast a commit, and any rollback empties them.
        self.setups: dict[str, Setup | None] = {}
        self.scope_rows: dict[int, tuple[Any, ...]] = {}
        self.scope_ids: dict[ScopeName, int] = {}
        self.attempts: dict[int, tuple[int, int] | None] = {}
        """By scope: the id of the reply that is dispatching, and the number of its attempt."""
        self.stale_scopes: dict[int, tuple[Any, ...]] = {}
        """Rows as the table still has them. A batch changes most scopes often, and writes once."""

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        if self.stale_scopes and "scopes" in sql:
            self.write_scopes()
        return list(self._execute(sql, values))

    def run(self, sql: str, *values: Any) -> int:
        """Run a statement, and return how many rows it changed."""
        if self.stale_scopes and "scopes" in sql:
            self.write_scopes()
        self._execute(sql, values)
        return self.connection.changes()

    def write_scopes(self) -> None:
        """Bring the table up to date: before it is named, a savepoint is set or a commit made."""
        for scope_id, stored in self.stale_scopes.items():
            row = self.scope_rows[scope_id]
            if 1 in (changed := bytes(map(operator.ne, row, stored))):
                self._execute(_update(changed), (*itertools.compress(row, changed), scope_id))
        self.stale_scopes.clear()

    def atomically(self, write: Callable[["Tx", *Ts], T], *args: *Ts) -> T:
        """Run a write so that, if it raises, it has changed and announced nothing."""
        lengths, counts = [len(each) for each in self._announcements], self.counts.copy()
        self.write_scopes()
        self._execute("SAVEPOINT write", ())
        try:
            result = write(self, *args)
        except Exception:
            self._forget(lengths, counts)
            if self.connection.in_transaction:
                self._execute("ROLLBACK TO write; RELEASE write", ())
            raise
        self._execute("RELEASE write", ())
        return result

    def roll_back(self) -> None:
        self._forget([0, 0, 0], defaultdict(int))
        if self.connection.in_transaction:
            self._execute("ROLLBACK", ())

    @property
    def _announcements(self) -> tuple[list[Any], ...]:
        return self.changes, self.saved, self.events

    def _forget(self, lengths: list[int], counts: defaultdict[tuple[str, str], float]) -> None:
        for announcements, length in zip(self._announcements, lengths, strict=True):
            del announcements[length:]
        self.counts = counts
        for cache in (
            self.setups,
            self.scope_rows,
            self.scope_ids,
            self.attempts,
            self.stale_scopes,
        ):
            cache.clear()


@functools.lru_cache(maxsize=256)
def _update(changed: bytes) -> str:
    columns = itertools.compress(Scope.__struct_fields__, changed)
    return f"UPDATE scopes SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"


def to_json(value: object) -> str:
    return _encode(value).decode()


def containing(text: str) -> str:
    """A GLOB pattern for a literal substring in any letter case. LIKE knows only ASCII's."""
    return "*" + "".join(map(_any_case, text)) + "*"


def _any_case(character: str) -> str:
    forms = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(sorted(forms))}]" if len(forms) > 1 or character in "*?[" else character
