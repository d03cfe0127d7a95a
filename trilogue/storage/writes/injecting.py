"""What passes between a simulation and its user: messages in, and replies out."""

from trilogue.domain import labels
from trilogue.domain import simulations as rules
from trilogue.domain.endpoints import USUAL_MODE
from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.messages import Incoming, Page, Sender
from trilogue.domain.outbox import Draft
from trilogue.domain.sends import Outgoing
from trilogue.domain.simulations import Injection, Simulation

from .. import free_sessions, replies, simulations
from ..transaction import Tx
from . import inbox, sending
from .sessions import prompting


def as_member(
    tx: Tx, simulation_id: str, request_id: str, member: str | None, text: str, mention: bool
) -> Injection:
    record, injection = _admit(tx, simulation_id, request_id, text)
    member = member or next(iter(record.members))
    if member not in record.members:
        problem = f"{member!r} is not a member of it. {suggest(member, record.members)}"
        raise TrilogueError(Code.INVALID, problem)
    message = Incoming(
        conversation=record.conversation,
        kind=record.kind,
        id=request_id,
        sender_id=member,
        sender_name=record.members[member],
        occurred_at=tx.now,
        text=text,
        mentioned=mention,
    )
    inbox.store_page(tx, record.account, Page([message]), None, USUAL_MODE)
    return injection


def as_operator(tx: Tx, simulation_id: str, request_id: str, actor: str, text: str) -> Injection:
    """It is a manual send, and does all that one does to a real conversation."""
    record, injection = _admit(tx, simulation_id, request_id, text)
    draft = Draft(request_id, actor, text, (text,))
    sending.register_manual(tx, (record.account, record.conversation, ""), draft, False)
    return injection


def _admit(tx: Tx, simulation_id: str, request_id: str, text: str) -> tuple[Simulation, Injection]:
    scope_id, record = simulations.require(tx, simulation_id)
    if record.state != "running":
        problem = f"The simulation is {record.state}. {record.reason or ''}".rstrip()
        raise TrilogueError(Code.SIMULATION_INSTANCE_NOT_RUNNING, problem)
    if not text.strip():
        raise TrilogueError(Code.INVALID, "The text is blank.")
    left = simulations.count_injection(tx, scope_id, record.message_limit)
    if left is None:
        raise TrilogueError(Code.TOO_MANY, f"It reached its message limit, {record.message_limit}.")
    return record, Injection(request_id=request_id, messages_left=left)


def cue_user(tx: Tx, scope_id: int, record: Simulation) -> None:
    assert record.user
    cue = rules.cue(record, free_sessions.require(tx, record.user.session).spawn.instructions)
    _prompt(tx, scope_id, record, "", UserMessage(cue, "operator"))


def hand_to_user(tx: Tx, simulation_id: str, message: Outgoing) -> bool:
    """Queue one part of a reply, once for each key. Tells whether the simulation still runs."""
    scope_id, record = simulations.require(tx, simulation_id)
    if simulations.has_prompt(tx, scope_id, message.key):
        return True
    if record.state != "running":
        return False
    reply = replies.by_key(tx, message.key)
    if reply and reply.scope == scope_id and record.user and reply.actor != record.user.session:
        files = (f"[file: {labels.plain(file.name)}] {file.caption}" for file in message.files)
        prefix = labels.label(Sender("external", name=record.route.account))
        text = labels.labelled(prefix, "\n".join([message.text, *files]))
        _prompt(tx, scope_id, record, message.key, UserMessage(text, "contact"))
    return True


def _prompt(tx: Tx, scope_id: int, record: Simulation, key: str, entry: UserMessage) -> None:
    assert record.user
    session = free_sessions.require(tx, record.user.session)
    if session.ended_at is None:
        prompt_id, _ = prompting.deliver(tx, session, entry, "steer")
        simulations.add_prompt(tx, scope_id, key, prompt_id)
