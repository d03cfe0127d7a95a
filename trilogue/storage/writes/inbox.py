"""The one way in: storing a page of messages together with its cursor."""

from collections.abc import Callable

from trilogue.domain import senders
from trilogue.domain.accounts import Setup
from trilogue.domain.changes import Untitled
from trilogue.domain.contacts import code_in
from trilogue.domain.endpoints import DUPLICATE, NOT_A_COUNTERPART, Mode, Routed, decide
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Incoming, Message, Page, Quote, Sender
from trilogue.domain.routes import Route
from trilogue.domain.scopes import Scope

from .. import contacts, customers, messages, scopes, setups, traffic
from ..transaction import Tx
from . import backlog, echoes, page_extras, pauses, unattributed
from .transmitter import claims, pairing, recalling, relaying

Watch = Callable[[Tx, Scope, Message], None]
"""Queues a message for the session that a watcher will start."""

_SPAWNED, _SKIPPED = Routed("spawned"), Routed("skipped")


def store_page(
    tx: Tx,
    account: str,
    page: Page,
    observed_cursor: str | None,
    mode: Mode,
    watch: Watch | None = None,
) -> list[Routed]:
    """Store messages that are already in order. `observed_cursor` is the one they were read at."""
    is_polled = page.cursor is not None or observed_cursor is not None
    if is_polled and setups.cursor(tx, account, page.stream) != observed_cursor:
        raise TrilogueError(Code.CONFLICT, "The page was read from a cursor that has since moved.")
    for move in page.moves:
        page_extras.apply_move(tx, account, move)
    by_scope: dict[tuple[str, str], list[Incoming]] = {}
    for incoming in page.messages:
        by_scope.setdefault((incoming.conversation, incoming.thread), []).append(incoming)
    results: list[Routed] = []
    for (conversation, thread), arrivals in by_scope.items():
        scope, last = scopes.ensure(tx, account, conversation, thread), arrivals[-1]
        if not (scope.kind_is_known or last.title):
            tx.changes.append(Untitled(scope))
        scope.kind, scope.kind_is_known, scope.in_album = last.kind, True, last.in_album
        if scope.pause_is_over(tx.now):
            pauses.resume(scope)
        for incoming in arrivals:
            if watch:
                results.append(_receive_watched(tx, scope, incoming, mode, watch))
            else:
                results.append(_receive_routed(tx, scope, incoming, mode))
        customers.note_chat(tx, scope.id, last.title, last.size)
        scopes.save(tx, scope)
        if scope.triggered_at is not None:
            tx.triggered.append(scope.id)
    for report in page.reports:
        page_extras.apply_report(tx, account, report)
    for alert in page.alerts:
        page_extras.raise_alert(tx, account, alert)
    if page.cursor is not None:
        setups.save_cursor(tx, account, page.stream, page.cursor)
    return results


def _receive_routed(tx: Tx, scope: Scope, incoming: Incoming, mode: Mode) -> Routed:
    """What nobody has claimed is for the agent of the conversation's route."""
    setup = setups.require(tx, scope.account)
    route = setup.route_for(scope.kind, scope.conversation)
    if decide(mode, None, route is not None) == "skipped":
        route = None
    message = _receive(tx, scope, setup, route, incoming, mode)
    if isinstance(message, Routed):
        return message
    if message.stage in ("waiting", "aside"):
        _make_room(tx, scope, route)
        pauses.note_input(tx, scope, route, message)
    return _SPAWNED if message.stage == "waiting" else _SKIPPED


def _receive_watched(tx: Tx, scope: Scope, incoming: Incoming, mode: Mode, watch: Watch) -> Routed:
    """What nobody has claimed is for a watcher, whatever route the conversation has."""
    setup = setups.require(tx, scope.account)
    message = _receive(tx, scope, setup, None, incoming, mode)
    if isinstance(message, Routed):
        return message
    if decide(mode, None, not senders.is_history(incoming, setup)) == "skipped":
        return _SKIPPED
    if relaying.is_blocked(tx, scope, setup):
        recalling.set_aside(tx, scope, [message], "A message came during the pause.")
        return relaying.PAUSED
    watch(tx, scope, message)
    return _SPAWNED


def _receive(
    tx: Tx, scope: Scope, setup: Setup, route: Route | None, incoming: Incoming, mode: Mode
) -> Routed | Message:
    """Store a message. It is given back if it is a person's, new, and nobody has a claim on it."""
    if incoming.echo_key and echoes.settle_by_key(tx, scope, setup, incoming.echo_key, incoming.id):
        return NOT_A_COUNTERPART
    message = _judge(tx, scope, setup, route, incoming)
    is_person = message.sender.kind == "external" and incoming.origin != "bot"
    # Both are told before the message is stored, since they change how it is.
    may_relay = setup.attended and is_person and not senders.is_history(incoming, setup)
    code = code_in(message.text) if is_person else None
    claim = None
    if code:
        message = pairing.concealed(message)
    elif may_relay and (claim := claims.claim_on(tx, scope, setup, message, mode)):
        message.stage = "kept"

    if not messages.append(tx, scope, message):
        _note_repeat(tx, scope, setup, route, incoming)
        return DUPLICATE
    customers.note_message(tx, scope.id, message)
    if not is_person:
        _note_other(tx, scope, setup, route, incoming, message)
        return NOT_A_COUNTERPART
    traffic.note_message(tx, scope, message)
    if incoming.sender_id != scope.conversation and scope.kind == "direct":
        _note_direct_chat(tx, scope, message)

    if code:
        return pairing.redeem(tx, scope, message, code)
    if claim:
        return relaying.relay(tx, scope, setup, message, claim)
    if may_relay:
        relaying.flag_unassigned(tx, scope, message)
    return message


def _note_direct_chat(tx: Tx, scope: Scope, message: Message) -> None:
    """Until now its sender may have been written to, and paused, under their own id."""
    if not contacts.note_direct_chat(tx, scope.account, message.sender.id, scope.conversation):
        return
    earlier = scopes.of_person(tx, scope.account, message.sender.id)
    if earlier and earlier.paused:
        with scopes.lent(tx, scope):
            pauses.carry_over(tx, earlier, scope.conversation)
        if scope.paused and message.stage == "waiting":
            message.stage = "aside"
            messages.restage(tx, scope.id, message.seq, "aside")


def _note_other(
    tx: Tx, scope: Scope, setup: Setup, route: Route | None, incoming: Incoming, message: Message
) -> None:
    """It is the operator's, a bot's, or from a sender who cannot be told, or not yet."""
    if message.stage == "unattributed":
        scope.unattributed_from = scope.unattributed_from or message.seq
        return
    traffic.note_message(tx, scope, message)
    if senders.is_history(incoming, setup):
        return
    if message.sender.is_operator:
        _make_room(tx, scope, route)
        pauses.note_input(tx, scope, route, message)
        pauses.pause_for_human_reply(tx, scope, route, "native client")
    elif message.sender.kind == "unknown":
        unattributed.flag_unknown_sender(tx, scope)


def _judge(tx: Tx, scope: Scope, setup: Setup, route: Route | None, incoming: Incoming) -> Message:
    sender = Sender(senders.attribute(incoming, setup), incoming.sender_id, incoming.sender_name)
    stage = senders.first_stage(incoming, sender, setup, route, scope.paused)
    is_doubtful = senders.could_be_echo(incoming, setup) and not senders.is_history(incoming, setup)
    if is_doubtful and unattributed.expects_echo(tx, scope):
        stage = "unattributed"
        sender = Sender("ai" if incoming.origin == "echo" else "unknown", sender.id, sender.name)
    return Message(
        seq=scope.last_seq + 1,
        id=incoming.id,
        sender=sender,
        text=incoming.text,
        occurred_at=incoming.occurred_at,
        received_at=tx.now,
        stage=stage,
        mentioned=incoming.mentioned,
        format=incoming.format,
        media=incoming.media,
        quote=incoming.quote and _complete(tx, scope, incoming.quote),
    )


def _complete(tx: Tx, scope: Scope, quote: Quote) -> Quote:
    quoted = None if quote.text else messages.by_id(tx, scope.id, quote.id)
    if scope.thread and not (quote.text or quoted):  # A thread's root is in its conversation.
        whole = scopes.find(tx, scope.account, scope.conversation, "")
        quoted = messages.by_id(tx, whole.id, quote.id) if whole else None
    return (
        Quote(quote.id, quote.sender or quoted.sender.name, quoted.text[:1000])
        if quoted and quoted.stage not in ("barred", "imported")
        else quote
    )


def _note_repeat(
    tx: Tx, scope: Scope, setup: Setup, route: Route | None, incoming: Incoming
) -> None:
    stored = messages.by_id(tx, scope.id, incoming.id)
    assert stored is not None
    if stored.sender.kind in ("ai", "human-console") and stored.stage != "imported":
        echoes.learn_actor(tx, scope, setup, incoming.sender_id)
    elif incoming.mentioned and not stored.mentioned:
        messages.add_mention(tx, scope.id, stored.seq)
        if stored.stage == "waiting" and route:
            scope.mention_seq = max(scope.mention_seq, stored.seq)
            backlog.note_triggers(tx, scope, route)


def _make_room(tx: Tx, scope: Scope, route: Route | None) -> None:
    """Where only a mention wakes the agent, no more chatter waits than one batch can hold."""
    is_full = scope.waiting >= tx.limits.admission_batch_size
    if is_full and scope.triggered_at is None and route and not route.interval:
        messages.move(tx, scope.id, scope.waiting_from, scope.waiting_from, "waiting", "kept")
        backlog.recount_waiting(tx, scope, 1)
