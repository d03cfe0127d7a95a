"""Handing input to a session. The rows and the log change in one write, so each is given once."""

from collections.abc import Sequence

import msgspec

from trilogue.domain import batches
from trilogue.domain.accounts import Setup
from trilogue.domain.entries import Batch, UserMessage
from trilogue.domain.messages import Kind, Message
from trilogue.domain.routes import RouteRecord
from trilogue.domain.scopes import Flag, GenerationRecord, Scope, ScopeName
from trilogue.domain.senders import may_reach_agent
from trilogue.domain.triggers import admission_due, is_due, triggers
from trilogue.domain.turns import OpenTurn

from .. import messages, prompts, scopes, sessions, setups
from ..sessions import Entries
from ..transaction import Reader, Tx
from . import backlog, pauses
from .sessions import next_prompt
from .transmitter import relaying


class Claim(msgspec.Struct, gc=False):
    """A session's request for input: the first of a turn, or a steer."""

    generation: GenerationRecord
    turn: OpenTurn | None
    """The turn to steer, or `None` to open one."""
    position: int
    unsaved: Entries
    budget: int
    """Tokens."""
    turn_cap: int
    private: bool
    """Take one of the operator's prompts, if there is one, ahead of chat messages."""
    through: int
    """The last `seq` that the route's policy has allowed."""


class Admitted(msgspec.Struct, gc=False):
    entry: UserMessage
    messages: Sequence[Message]
    turn: OpenTurn


def admit(tx: Tx, claim: Claim) -> Admitted | None:
    """Splice the input that is due into the log, unless the claim has gone stale."""
    generation = claim.generation
    sessions.append(tx, generation.scope, generation.session, claim.unsaved)
    scope = scopes.get(tx, generation.scope)
    setup = setups.require(tx, scope.account)
    route = setup.route_for(scope.kind, scope.conversation)
    if route is None or setup.generation_of(route) != generation.key:
        return None
    if claim.turn and scope.session != generation.session:
        return None  # The route came back, but another generation has run since.
    # A prompt may overtake an operator's line, which the agent has then not heard.
    heard = min(scope.operator_seq, scope.waiting_from - 1) if scope.waiting else scope.operator_seq
    turn = claim.turn or OpenTurn(generation.session, claim.position, scope.epoch, heard)
    admitted: Admitted | None
    may_prompt = claim.private and scope.prompts
    if may_prompt and (
        entry := next_prompt.take(tx, scope, turn, claim.turn is not None, claim.budget)
    ):
        entry.id = f"{turn.session}-{claim.position}"
        admitted = Admitted(entry, (), turn)
    elif scope.epoch == turn.epoch and is_due(admission_due(scope, setup), tx.now):
        admitted = _take_batch(tx, scope, setup, route, claim, turn)
    else:
        return None
    if admitted:
        if scope.session != generation.session:
            sessions.open_generation(tx, scope, generation)
        sessions.append(
            tx, generation.scope, generation.session, [(claim.position, admitted.entry)]
        )
        sessions.save_turn(tx, scope.id, admitted.turn)
    scopes.save(tx, scope)
    if admitted and (relay := admitted.entry.relay):
        relaying.refill(tx, relay.scope, scope.id)
    return admitted


def give_up(tx: Tx, scope_id: int, flag: Flag, detail: str, private: bool) -> None:
    """Tell the operator that no agent can take the input that is due, and stop offering it."""
    scope = scopes.get(tx, scope_id)
    entry = next_prompt.fail_next(tx, scope, detail) if private else None
    if not private:
        backlog.set_aside(tx, scope)
    scopes.raise_flag(tx, scope, flag, detail)
    scopes.save(tx, scope)
    if entry and entry.relay:
        relaying.refill(tx, entry.relay.scope, scope.id)


def bar(tx: Tx, scope_id: int, through: int, detail: str) -> None:
    """Keep from every agent the waiting messages that a policy has refused."""
    scope = scopes.get(tx, scope_id)
    if count := messages.move(tx, scope.id, scope.waiting_from, through, "waiting", "barred"):
        backlog.recount_waiting(tx, scope, count)
        if scope.aside_from:  # The policy was shown these too.
            messages.move(tx, scope.id, scope.aside_from, through, "aside", "barred")
        scopes.raise_flag(tx, scope, Flag.POLICY_REFUSED, detail)
        scopes.save(tx, scope)


def _take_batch(
    tx: Tx, scope: Scope, setup: Setup, route: RouteRecord, claim: Claim, turn: OpenTurn
) -> Admitted | None:
    size = tx.limits.admission_batch_size
    waiting = messages.in_stage(tx, scope.id, "waiting", scope.waiting_from, size + 1)
    if route.allow_from and (
        unwelcome := [m for m in waiting if not may_reach_agent(m.sender, route)]
    ):
        for message in unwelcome:  # `allow_from` was narrowed while they waited.
            messages.move(tx, scope.id, message.seq, message.seq, "waiting", "barred")
        if any(message.seq == scope.mention_seq for message in unwelcome):
            mentions = (m.seq for m in waiting if m.mentioned and may_reach_agent(m.sender, route))
            scope.mention_seq = max(mentions, default=0)
        backlog.recount_waiting(tx, scope, len(unwelcome))
        return None
    offered = [message for message in waiting[:size] if message.seq <= claim.through]
    if not offered:
        backlog.recount_waiting(tx, scope, 0)
        return None
    reasons = triggers(scope, route, tx.now)
    start, lines = batches.choose(offered, reasons, claim.budget)
    end = start + len(lines)
    batch = offered[start:end]
    speakers = batches.speakers(batch)
    if speakers and claim.turn is None and not pauses.count_turn(tx, scope, claim.turn_cap):
        return None

    session, first, last = turn.session, batch[0].seq, batch[-1].seq
    context = _context(tx, scope, route, session, first)
    text = batches.compose(lines, context, claim.budget)
    if start:
        messages.move(tx, scope.id, scope.waiting_from, first - 1, "waiting", "kept")
    messages.move(tx, scope.id, first, last, "waiting", "submitted", session)
    scope.stop_waiting(end, waiting[end] if end < len(waiting) else None)
    if scope.waiting and "carried-over" not in reasons:
        backlog.review_triggers(scope, route)
    trace = Batch(
        rows=tuple([message.seq for message in batch]),
        senders=speakers,
        triggers=reasons,
        route_revision=route.revision,
        account_revision=setup.account.revision,
        owes_reply=batches.owed_to(batch, scope.kind),
        ends_with_operator=batch[-1].sender.is_operator,
        context_rows=tuple([m.seq for _, section in context for m in section]) if context else (),
    )
    heard = last if scope.waiting else max(last, scope.operator_seq)
    turn = OpenTurn(session, turn.start, turn.epoch, heard)
    return Admitted(UserMessage(text, "chat", f"{session}-{claim.position}", trace), batch, turn)


def _context(
    tx: Tx, scope: Scope, route: RouteRecord, session: str, before: int
) -> list[tuple[str, list[Message]]]:
    """What the session has missed: its predecessor's last lines, and those set aside."""
    sections = []
    if scope.session not in (None, session):
        recent = messages.latest_live(tx, scope.id, before, batches.CONTEXT_ROWS)
        seen = [m for m in recent if m.stage == "submitted" or m.sender.kind == "ai"]
        sections.append((batches.EARLIER, seen))
    if start := scope.aside_from:
        aside = aside_for_context(tx, scope)
        sections.append((batches.HANDLED, aside))
        if aside:
            messages.move(tx, scope.id, aside[0].seq, messages.LAST, "aside", "submitted", session)
        messages.move(tx, scope.id, start, messages.LAST, "aside", "kept")
        scope.aside_from = 0
    return [
        (heading, [message for message in section if may_reach_agent(message.sender, route)])
        for heading, section in sections
    ]


def aside_for_context(db: Reader, scope: Scope) -> list[Message]:
    if not scope.aside_from:
        return []
    return messages.latest_in_stage(db, scope.id, "aside", scope.aside_from, batches.CONTEXT_ROWS)


def prompt(tx: Tx, name: ScopeName, text: str, kind: Kind | None) -> None:
    """`kind` is what the platform has just said, if it was asked."""
    setup, scope = setups.require(tx, name[0]), scopes.ensure(tx, *name)
    if not scope.kind_is_known:
        has_group_route = ("group", scope.conversation) in setup.routes
        scope.kind = kind or ("group" if has_group_route else scope.kind)
        pauses.inherit(tx, scope, setup)
    pauses.require_route(setup, scope)
    prompts.queue(tx, scope, UserMessage(text, "operator"), "steer")
    scopes.save(tx, scope)
