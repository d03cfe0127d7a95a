"""Pausing and resuming a scope, and what becomes of the messages caught in between."""

from trilogue.domain.accounts import Setup
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Message
from trilogue.domain.routes import Route
from trilogue.domain.scopes import Flag, Scope, ScopeName
from trilogue.domain.triggers import is_stranded
from trilogue.domain.views import Handling

from .. import chat_ids, free_sessions, messages, replies, scopes, sessions, setups
from ..transaction import Tx
from . import backlog, revoking
from .transmitter import recalling

_HOUR = 3600
_ANSWER_LOST = frozenset({Flag.WAITING, Flag.UNANSWERED, Flag.AGENT_FAILED, Flag.SEND_FAILED})


def set_paused(
    tx: Tx, name: ScopeName, paused: bool, duration: float | None, actor: str
) -> Handling:
    setup = setups.require(tx, name[0])
    scope = scopes.ensure(tx, *name)
    covered = [scope, *_parts_of(tx, scope, setup)]
    until = None if duration is None else tx.now + duration
    if scope.thread and (whole := scopes.find(tx, *name[:2], "")) and whole.paused_whole:
        until = _later(until, whole.paused_until)
    for each in covered:
        has_own_pause = each.thread != scope.thread and each.paused and not each.paused_whole
        if not paused:
            if not has_own_pause:
                resume(each)
        elif has_own_pause:  # That stays the thread's own, but must not end first.
            _stop(tx, each, each.paused_by or actor, _later(each.paused_until, until))
        else:
            _stop(tx, each, actor, until)
            each.paused_whole = not scope.thread
    if paused:
        recalling.recall_from(tx, covered)
    return _conclude(tx, covered)


def carry_over(tx: Tx, old: Scope, conversation: str) -> None:
    """Pause a conversation for as long as `old` is, which has proved to be the same chat."""
    new = scopes.ensure(tx, old.account, conversation, "", old.kind)
    is_covered = new.paused and _later(new.paused_until, old.paused_until) == new.paused_until
    if old.paused and not (is_covered or old.pause_is_over(tx.now)):
        left = old.paused_until and old.paused_until - tx.now
        set_paused(tx, new.name, True, left, old.paused_by or "")


def _parts_of(tx: Tx, scope: Scope, setup: Setup) -> list[Scope]:
    """A scope under its chat's other ids and, if it is a whole conversation, all its threads."""
    if scope.thread:
        return _twins_of(tx, scope, setup)
    return [
        scopes.get(tx, scope_id)
        for conversation in chat_ids.of_scope(tx, setup, scope)
        for scope_id in scopes.ids_of_conversation(tx, scope.account, conversation)
        if scope_id != scope.id
    ]


def _twins_of(tx: Tx, scope: Scope, setup: Setup) -> list[Scope]:
    others = (each for each in chat_ids.of_scope(tx, setup, scope) if each != scope.conversation)
    found = (scopes.find(tx, scope.account, other, scope.thread) for other in others)
    return [twin for twin in found if twin]


def _later(one: float | None, other: float | None) -> float | None:
    """The later of two ends of a pause, where `None` is never."""
    return None if one is None or other is None else max(one, other)


def resolve(tx: Tx, name: ScopeName, hand_over: bool) -> Handling:
    setup = setups.require(tx, name[0])
    scope = scopes.ensure(tx, *name)
    flags, again = scopes.flags(tx, scope.id), has_lost_answer(tx, scope)
    scopes.clear_flags(tx, scope, [flag for flag in flags if flag != Flag.APPROVAL])
    parts = _parts_of(tx, scope, setup)
    covered = [scope, *(each for each in parts if each.paused_whole or each.thread == scope.thread)]
    for each in covered:
        resume(each)
    if hand_over:
        route = require_route(setup, scope)
        backlog.hand_over(tx, scope, route, again)
    return _conclude(tx, covered)


def has_lost_answer(tx: Tx, scope: Scope) -> bool:
    return not _ANSWER_LOST.isdisjoint(scopes.flags(tx, scope.id))


def require_route(setup: Setup, scope: Scope) -> Route:
    if route := setup.route_for(scope.kind, scope.conversation):
        return route
    problem = "No enabled route covers this conversation, so it has no agent."
    raise TrilogueError(Code.ROUTE_NOT_FOUND, problem)


def tidy(tx: Tx, scope_id: int) -> None:
    """End a pause whose time is up, and flag messages that have lost their route."""
    scope = scopes.get(tx, scope_id)
    if scope.pause_is_over(tx.now):
        resume(scope)
    if is_stranded(scope, setups.require(tx, scope.account)):
        if scope.triggered_at is not None:
            scopes.raise_flag(tx, scope, Flag.WAITING, "Its route was disabled or deleted.")
        backlog.set_aside(tx, scope)
    scopes.save(tx, scope)


def pause(tx: Tx, scope: Scope, by: str) -> None:
    """The runtime's or the agent's own pause, whose caller raises a flag and saves the scope."""
    _silence(tx, scope, by, None)
    _share(tx, scope)


def take_over(tx: Tx, scope: Scope, by: str, until: float | None) -> None:
    """The pause that comes with a person's reply. The caller saves the scope."""
    _stop(tx, scope, by, until)
    _share(tx, scope)


def _share(tx: Tx, scope: Scope) -> None:
    """Extend a scope's pause to its chat's other ids. None of theirs is shortened."""
    twins = _twins_of(tx, scope, setups.require(tx, scope.account))
    for twin in twins:
        until = _later(scope.paused_until, twin.paused_until) if twin.paused else scope.paused_until
        _stop(tx, twin, scope.paused_by or "", until)
        scopes.save(tx, twin)
    recalling.recall_from(tx, [scope, *twins])


def overrule_elsewhere(tx: Tx, scope: Scope) -> None:
    """The operator has replied here, where the agents of the chat's other ids cannot read it.

    So what they are working on is void. They are not shown it: an old id may be a stranger's now.
    """
    for twin in _twins_of(tx, scope, setups.require(tx, scope.account)):
        if not twin.paused and _has_agent_at_work(tx, twin):
            if _void(tx, twin) or _is_answering(tx, twin):
                detail = "Your reply under another of its ids stopped the agent's answer."
                scopes.raise_flag(tx, twin, Flag.WAITING, detail)
            scopes.save(tx, twin)


def _has_agent_at_work(tx: Tx, scope: Scope) -> bool:
    if scope.triggered_at is not None or sessions.open_turns(tx, scope.id):
        return True
    return any(reply.fence and reply.fence.generation for reply in replies.pending(tx, scope.id))


def inherit(tx: Tx, scope: Scope, setup: Setup) -> None:
    """A scope that was made under a person's id comes under their chat's pause."""
    for twin in _twins_of(tx, scope, setup):
        if twin.paused and not scope.paused:
            _silence(tx, scope, twin.paused_by or "", twin.paused_until)


def _silence(tx: Tx, scope: Scope, by: str, until: float | None) -> bool:
    """Pause one scope. Tells what `_void` does."""
    scope.paused, scope.paused_until, scope.paused_by = True, until, by
    recalling.recall(tx, scope, recalling.TARGET_PAUSED)
    return _void(tx, scope)


def _void(tx: Tx, scope: Scope) -> bool:
    """End a scope's epoch. Tells whether that left behind a due message or an unsent reply."""
    scope.epoch += 1
    was_due = scope.triggered_at is not None
    backlog.set_aside(tx, scope)
    return revoking.revoke_void_replies(tx, scope) or was_due


def count_turn(tx: Tx, scope: Scope, cap: int) -> bool:
    """Count an automated answer. The one past the hour's cap pauses the scope, and is told no."""
    if tx.now >= scope.turns_since + _HOUR:
        scope.turns, scope.turns_since = 0, tx.now
    scope.turns += 1
    if scope.turns <= cap:
        return True
    pause(tx, scope, "turn cap")
    detail = f"The agent took {cap} turns within an hour. The other side may be a bot."
    scopes.raise_flag(tx, scope, Flag.TURN_CAP, detail)
    return False


def _stop(tx: Tx, scope: Scope, by: str, until: float | None) -> None:
    """If a pause cuts an answer short, the counterpart is now waiting for the operator."""
    left_behind = _silence(tx, scope, by, until)
    if scope.operator_seq != scope.last_seq and (left_behind or _is_answering(tx, scope)):
        scopes.raise_flag(tx, scope, Flag.WAITING, "It was paused before the agent had answered.")


def _is_answering(tx: Tx, scope: Scope) -> bool:
    """Whether a reply is on its way out, or a turn has yet to write one."""
    if (reply := replies.dispatching(tx, scope.id)) and reply.fence:
        return True
    turns = sessions.open_turns(tx, scope.id)
    if question := messages.last_if_external(tx, scope.id):
        # A binding or a watcher may have given it to a session elsewhere.
        session = messages.session_given(tx, scope.id, question.seq)
        if turns or (session and free_sessions.is_busy(tx, session)):
            return True
    # History alone cannot tell: an earlier reply may have landed after the question.
    return any(sessions.progress(tx, turn).addressed for turn in turns)


def resume(scope: Scope) -> None:
    if scope.paused:
        scope.epoch += 1
        scope.paused, scope.paused_until, scope.paused_by = False, None, None
        scope.paused_whole, scope.turns = False, 0


def pause_for_human_reply(tx: Tx, scope: Scope, route: Route | None, by: str) -> None:
    """Apply the route's `pause_on_human_reply`. It never shortens a pause already in force."""
    length = route.pause_on_human_reply if route else False
    if length and not (scope.paused and scope.paused_until is None):
        until = None if length is True else max(tx.now + length, scope.paused_until or 0)
        take_over(tx, scope, by, until)


def note_input(tx: Tx, scope: Scope, route: Route | None, message: Message) -> None:
    """Bring the scope up to date with a new message that is waiting, aside or the operator's."""
    if message.stage == "aside":
        scope.aside_from = min(scope.aside_from or message.seq, message.seq)
    if message.sender.is_operator:
        scope.operator_seq = max(scope.operator_seq, message.seq)
        revoking.revoke_void_replies(tx, scope)
        overrule_elsewhere(tx, scope)
        # It may have waited to be attributed, and it answers nothing that came meanwhile.
        latest = messages.latest_live(tx, scope.id, messages.LAST, scope.last_seq - message.seq)
        if not any(each.seq > message.seq and each.sender.kind == "external" for each in latest):
            scopes.clear_flags(tx, scope, (Flag.WAITING, Flag.UNANSWERED))
    elif message.stage == "aside" and message.sender.kind == "external":
        scopes.raise_flag(tx, scope, Flag.WAITING, "A message came during the pause.")
    if message.stage == "waiting" and route:
        backlog.enqueue(tx, scope, route, message)


def _conclude(tx: Tx, covered: list[Scope]) -> Handling:
    for each in covered:
        scopes.save(tx, each)
    scope, attempts = covered[0], [replies.dispatching(tx, each.id) for each in covered]
    return Handling(
        paused=bool(scope.paused),
        paused_until=scope.paused_until,
        paused_by=scope.paused_by,
        epoch=scope.epoch,
        in_flight=[reply.request_id for reply in attempts if reply],
    )
