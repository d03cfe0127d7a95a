"""A watcher's life, and the sessions that it starts.

A polled message is queued in its page's transaction, and leaves the queue in its session's. So
neither a limit nor a failure to start can lose it, or hold up the cursor.
"""

from collections import Counter
from collections.abc import Mapping

import attrs

from trilogue.domain import watchers as rules
from trilogue.domain.endpoints import EndpointSettings
from trilogue.domain.entries import Relay, UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Flag, Scope
from trilogue.domain.watchers import WatcherRecord, WatcherStopped
from trilogue.storage import free_sessions, messages, scopes, sessions, setups, watchers
from trilogue.storage.transaction import Tx

from ..sessions import prompting
from ..setup import endpoint_edits
from . import recalling, relaying

PLATFORM = "agentpush"
_HOUR = 3600
_MOST_CONSIDERED = 100
_CAPPED = "Its watcher has started all the sessions that it may in an hour."


def open_account(tx: Tx, alias: str) -> None:
    """Give an imported server an account of its name, unless it has one."""
    endpoint_edits.ensure_account(tx, EndpointSettings(provider=PLATFORM, alias=alias))


def start(tx: Tx, watcher: WatcherRecord) -> None:
    open_account(tx, watcher.alias)
    if (platform := setups.require(tx, watcher.alias).account.platform) != PLATFORM:
        problem = f"The account {watcher.alias!r} is on {platform}: import under another alias."
        raise TrilogueError(Code.INVALID, problem)
    for other in watchers.running(tx, watcher.alias):
        if other.source == watcher.source:
            raise TrilogueError(Code.CONFLICT, f"{other.id} watches that source: stop it first.")
    watchers.save(tx, watcher)
    setups.set_watched(tx, watcher.alias, True)


def stop(tx: Tx, watcher_id: str) -> WatcherStopped:
    watcher = watchers.get(tx, watcher_id)
    if watcher.running:
        watchers.save(tx, attrs.evolve(watcher, running=False))
        flag_waiting(tx, watcher, Flag.WAITING, "Its watcher was stopped before it got a session.")
        if setups.current(tx, watcher.alias) and not watchers.running(tx, watcher.alias):
            setups.set_watched(tx, watcher.alias, False)
    return WatcherStopped(watcher_id)


def queue(
    watcher: WatcherRecord,
    events: Mapping[tuple[str, str], tuple[str, str]],
    tx: Tx,
    scope: Scope,
    message: Message,
) -> None:
    """The inbox's `Watch`. `events` has each contact and event, by conversation and message id."""
    watchers.queue(tx, watcher, scope, message.seq, *events[scope.conversation, message.id])


def fire(tx: Tx, watcher_id: str) -> None:
    """Start a session for each waiting contact that the limits have room for."""
    watcher = watchers.get(tx, watcher_id)
    if not watcher.running or (setup := setups.require(tx, watcher.alias)).account.paused:
        return
    busy, recent = _load(tx, watcher)
    for scope_id, contact in watchers.waiting_contacts(tx, watcher, _MOST_CONSIDERED):
        scope = scopes.get(tx, scope_id)
        if not watcher.allows(contact):  # An earlier watcher on this source did.
            watchers.dequeue(tx, watcher, scope.id, scope.last_seq)
        elif revoked := watchers.take_revoked(tx, scope):
            recalling.set_aside(tx, scope, revoked, "A pause came before a message's session.")
        elif (
            recent[scope.id] >= rules.MOST_PER_CONTACT_HOUR or recent.total() >= rules.MOST_PER_HOUR
        ):
            scopes.raise_flag(tx, scope, Flag.TURN_CAP, _CAPPED)
        elif not (
            busy[scope.id]
            or busy.total() >= rules.MOST_BUSY
            or relaying.is_blocked(tx, scope, setup)
        ):
            watcher = _start_session(tx, watcher, scope, contact)
            busy[scope.id] += 1
            recent[scope.id] += 1
    if recent.total() >= rules.MOST_PER_HOUR:
        flag_waiting(tx, watcher, Flag.TURN_CAP, _CAPPED)


def flag_waiting(tx: Tx, watcher: WatcherRecord, flag: Flag, detail: str) -> None:
    for scope_id in watchers.unflagged(tx, watcher, flag, detail):
        scopes.raise_flag(tx, scopes.get(tx, scope_id), flag, detail)


def check_unpaused(tx: Tx, session: str) -> None:
    """A watcher's session answers through imported tools, and so past the outbox and its fence."""
    turns = sessions.open_turns(tx, free_sessions.require(tx, session).scope)
    is_answering = any(turn.start == 0 for turn in turns)  # Any later turn is someone else's.
    if is_answering and (chat := watchers.answered_chat(tx, session)):
        scope = scopes.get(tx, chat[0])
        setup = setups.current(tx, scope.account)
        if scope.epoch != chat[1] or not setup or relaying.is_blocked(tx, scope, setup):
            problem = "A person has taken over this contact's chat. The tool did not run."
            raise TrilogueError(Code.FORBIDDEN, problem)


def _load(tx: Tx, watcher: WatcherRecord) -> tuple[Counter[int], Counter[int]]:
    """By contact's scope, how many sessions are busy, and how many began within the hour."""
    busy, recent = Counter[int](), Counter[int]()
    for session, scope_id, started_at in watchers.counted_sessions(tx, watcher):
        is_recent = started_at > tx.now - _HOUR
        busy[scope_id] += free_sessions.is_working(tx, session)
        recent[scope_id] += is_recent
        if not (is_recent or free_sessions.is_busy(tx, session)):
            watchers.forget_session(tx, session)
    return busy, recent


def _start_session(tx: Tx, watcher: WatcherRecord, scope: Scope, contact: str) -> WatcherRecord:
    taken: dict[int, str] = {}
    for seq, event in watchers.queued(tx, watcher, scope.id, rules.MOST_EVENTS):
        if taken and sum(map(len, taken.values())) + len(event) > rules.MOST_CHARACTERS:
            break
        taken[seq] = event
    text = rules.prompt_of(watcher.template, watcher.source, contact, [*taken.values()])
    prompt = UserMessage(text, "contact", relay=Relay(scope.id, max(taken), scope.epoch))
    session = prompting.start(tx, watcher.spawn, None, watcher.label)
    prompting.deliver(tx, session, prompt, "next-turn")
    watchers.dequeue(tx, watcher, scope.id, max(taken))
    watchers.count_session(tx, watcher, session.id, scope)
    for seq in taken:
        messages.restage(tx, scope.id, seq, "submitted", session.id)
    scopes.clear_flags(tx, scope, [Flag.TURN_CAP, Flag.AGENT_FAILED])
    watcher = attrs.evolve(watcher, spawned=watcher.spawned + 1, fired_at=tx.now)
    watchers.save(tx, watcher)
    return watcher
