"""Workspaces: their records, and the changes to them."""

from collections.abc import Mapping

import attrs
import msgspec

from trilogue.domain.changes import WorkspaceChanged
from trilogue.domain.errors import Code, TrilogueError, check_revision, declared, suggest
from trilogue.domain.views import WorkspaceRecord

from . import setups, simulations
from .transaction import Reader, Tx, to_json

DEFAULT = "default"


def listed(db: Reader) -> list[WorkspaceRecord]:
    rows = db.rows("SELECT record FROM workspaces ORDER BY name")
    return [msgspec.json.decode(record, type=WorkspaceRecord) for (record,) in rows]


def find(db: Reader, name: str) -> WorkspaceRecord | None:
    record = db.value("SELECT record FROM workspaces WHERE name = ?", name)
    return msgspec.json.decode(record, type=WorkspaceRecord) if record else None


def get(db: Reader, name: str) -> WorkspaceRecord:
    if record := find(db, name):
        return record
    hint = suggest(name, [each.name for each in listed(db)])
    raise TrilogueError(Code.WORKSPACE_NOT_FOUND, f"There is no workspace {name!r}. {hint}")


def save(
    tx: Tx, name: str, folder: str | None, revision: int | None, declared_in: str
) -> WorkspaceRecord:
    if revision is None:
        if find(tx, name):
            raise TrilogueError(Code.CONFLICT, f"The workspace {name!r} exists: give its revision.")
        return _put(tx, None, WorkspaceRecord(name=name, folder=folder))
    record = _editable(tx, name, revision, declared_in)
    return _put(tx, record, attrs.evolve(record, folder=folder))


def delete(tx: Tx, name: str, revision: int, declared_in: str) -> None:
    _editable(tx, name, revision, declared_in)
    if name == DEFAULT:
        raise TrilogueError(Code.INVALID, "The default workspace cannot be deleted.")
    if users := [route.id for route in setups.routes(tx, None) if route.workspace == name]:
        raise TrilogueError(Code.CONFLICT, f"The route {users[0]} is in it: rebind that first.")
    if users := [each.id for each in simulations.active(tx) if each.route.workspace == name]:
        raise TrilogueError(Code.CONFLICT, f"The simulation {users[0]} is in it: stop that first.")
    _remove(tx, name)


def declare(tx: Tx, folders: Mapping[str, str | None]) -> None:
    """Make the store agree with the settings. Whatever already does keeps its revision."""
    stored = {record.name: record for record in listed(tx)}
    for name, record in stored.items():
        if record.declared and name not in folders:
            _remove(tx, name)
    for name, folder in folders.items():
        _put(tx, stored.get(name), WorkspaceRecord(name=name, folder=folder, declared=True))
    if find(tx, DEFAULT) is None:
        _put(tx, None, WorkspaceRecord(name=DEFAULT))
    tx.changes.extend(WorkspaceChanged(record.name, record) for record in listed(tx))


def _editable(tx: Tx, name: str, revision: int, declared_in: str) -> WorkspaceRecord:
    record = get(tx, name)
    if record.declared:
        raise declared("workspace", declared_in)
    check_revision(f"The workspace {name!r}", record.revision, revision)
    return record


def _put(tx: Tx, old: WorkspaceRecord | None, new: WorkspaceRecord) -> WorkspaceRecord:
    if old and attrs.evolve(new, revision=old.revision) == old:
        return old
    new = attrs.evolve(new, revision=old.revision + 1 if old else 1)
    tx.run("REPLACE INTO workspaces VALUES (?, ?)", new.name, to_json(new))
    _publish(tx, new.name, new)
    return new


def _remove(tx: Tx, name: str) -> None:
    tx.run("DELETE FROM workspaces WHERE name = ?", name)
    _publish(tx, name, None)


def _publish(tx: Tx, name: str, record: WorkspaceRecord | None) -> None:
    tx.events.append(("workspaces", 0, None, None))
    tx.changes.append(WorkspaceChanged(name, record))
