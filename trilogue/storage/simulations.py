"""Simulations and their targets, as rows."""

import attrs
import msgspec

from trilogue.domain.access import Right
from trilogue.domain.changes import SimulationChanged
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.free_sessions import FreeSession
from trilogue.domain.simulations import Simulation, SimulationTarget, State

from .transaction import Reader, Tx, to_json

_decode = msgspec.json.Decoder(Simulation).decode
_decode_target = msgspec.json.Decoder(SimulationTarget).decode
_ACTIVITY = """
    SELECT state, own.id, own.last_seq, own.waiting OR own.paused_until IS NOT NULL, CASE
        WHEN state != 'running' THEN iif(is_over, NULL, own.id)
        WHEN own.prompts OR EXISTS (SELECT 1 FROM open_turns WHERE scope = own.id)
            OR EXISTS (SELECT 1 FROM outbox WHERE scope = own.id AND NOT unapproved
                       AND (outbox.state = 'pending' OR outbox.state = 'dispatching')) THEN own.id
        WHEN user IS NOT NULL THEN (
            SELECT theirs.id FROM free_sessions free JOIN scopes theirs ON theirs.id = free.scope
            WHERE free.id = user
            AND (theirs.prompts OR EXISTS (SELECT 1 FROM open_turns WHERE scope = theirs.id)))
        END
    FROM simulations JOIN scopes own ON own.id = simulations.scope WHERE simulations.id = ?"""


@attrs.define
class Activity:
    state: State
    scope: int
    last_seq: int
    is_timed: bool
    """Messages wait, or a pause will end: the scope's triggers tell when."""
    busy: int | None
    """The scope, its own or its user's, that has a turn, a prompt or a reply under way."""


def save(tx: Tx, scope_id: int, record: Simulation) -> None:
    tx.run(
        """INSERT INTO simulations VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6)
           ON CONFLICT (scope)
           DO UPDATE SET state = ?4, is_over = ?5, record = ?6""",
        *(scope_id, record.id, record.user and record.user.session, record.state, record.is_over),
        to_json(record),
    )
    tx.changes.append(SimulationChanged(record))
    tx.events.append(("customer", scope_id, None, None))


def require(db: Reader, simulation_id: str) -> tuple[int, Simulation]:
    """With the id of its scope."""
    if row := db.row("SELECT scope, record FROM simulations WHERE id = ?", simulation_id):
        return row[0], _decode(row[1])
    raise _not_found(simulation_id)


def activity(db: Reader, simulation_id: str) -> Activity:
    """It is one statement, or work that moves between two rows could be missed in both."""
    if row := db.row(_ACTIVITY, simulation_id):
        return Activity(*row)
    raise _not_found(simulation_id)


def _not_found(simulation_id: str) -> TrilogueError:
    problem = f"There is no simulation {simulation_id!r}."
    return TrilogueError(Code.SIMULATION_INSTANCE_NOT_FOUND, problem)


def played_by(db: Reader, session: str) -> Simulation | None:
    """The latest one whose user it is."""
    sql = "SELECT record FROM simulations WHERE user = ? ORDER BY scope DESC LIMIT 1"
    record = db.value(sql, session)
    return _decode(record) if record else None


def active(db: Reader) -> list[Simulation]:
    rows = db.rows("SELECT record FROM simulations WHERE NOT is_over ORDER BY scope")
    return [_decode(record) for (record,) in rows]


def latest(db: Reader, only_active: bool, before: int, limit: int) -> list[tuple[int, Simulation]]:
    sql = f"""SELECT scope, record FROM simulations WHERE scope < ?
              {"AND NOT is_over" if only_active else ""} ORDER BY scope DESC LIMIT ?"""
    return [(scope, _decode(record)) for scope, record in reversed(db.rows(sql, before, limit))]


def count_injection(tx: Tx, scope_id: int, limit: int) -> int | None:
    """How many more there may be after this one, or `None` if it is one too many."""
    sql = """UPDATE simulations SET injected = injected + 1 WHERE scope = ?1 AND injected < ?2
             RETURNING ?2 - injected"""
    left: int | None = tx.value(sql, scope_id, limit)
    return left


def has_prompt(db: Reader, scope_id: int, key: str) -> bool:
    sql = "SELECT 1 FROM simulation_prompts WHERE scope = ? AND key = ?"
    return db.row(sql, scope_id, key) is not None


def add_prompt(tx: Tx, scope_id: int, key: str, prompt_id: int) -> None:
    tx.run("INSERT INTO simulation_prompts VALUES (?, ?, ?)", scope_id, key, prompt_id)


def take_prompts(tx: Tx, scope_id: int) -> list[int]:
    rows = tx.rows("DELETE FROM simulation_prompts WHERE scope = ? RETURNING prompt", scope_id)
    return [prompt_id for (prompt_id,) in rows]


def rights_of(db: Reader, session: FreeSession, usual: set[Right]) -> set[Right]:
    """A simulated user loses every right by which the runtime could take it to a real person."""
    played = played_by(db, session.id)
    is_dedicated = bool(played and played.user and played.user.dedicated)
    rights = set(usual)
    if played and played.confines_user:
        rights &= {"imports"}
    if played and played.state == "running":
        rights.add("simulating")
    if not is_dedicated and target(db, session.spawn.workspace):
        rights.add("simulate")
    return rights


def target(db: Reader, workspace: str) -> SimulationTarget | None:
    record = db.value("SELECT record FROM simulation_targets WHERE workspace = ?", workspace)
    return _decode_target(record) if record else None


def targets(db: Reader) -> list[SimulationTarget]:
    rows = db.rows("SELECT record FROM simulation_targets ORDER BY workspace")
    return [_decode_target(record) for (record,) in rows]


def save_target(tx: Tx, record: SimulationTarget) -> None:
    tx.run("REPLACE INTO simulation_targets VALUES (?, ?)", record.workspace, to_json(record))


def delete_target(tx: Tx, workspace: str) -> None:
    tx.run("DELETE FROM simulation_targets WHERE workspace = ?", workspace)
