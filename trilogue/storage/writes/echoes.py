"""Our own messages in a scope's history, and telling their echoes from the operator's typing."""

import attrs

from trilogue.domain import outbox
from trilogue.domain.accounts import Setup
from trilogue.domain.messages import Media, Message, Sender
from trilogue.domain.outbox import Reply
from trilogue.domain.routes import Route
from trilogue.domain.scopes import Flag, Scope
from trilogue.domain.senders import live_stage
from trilogue.domain.sends import Refused, Sent

from .. import customers, messages, replies, scopes, setups, traffic
from ..transaction import Tx
from . import backlog, pauses, unattributed
from .transmitter import binding

_LOOK_BACK = 500


def record_sent(tx: Tx, scope: Scope, setup: Setup, reply: Reply) -> None:
    """Put the part that was just sent into history, under its platform id.

    That makes a later echo a plain duplicate. An echo that came first is taken over.
    """
    if reply.is_transmission:
        binding.note_part_sent(tx, reply)
    platform_id = reply.message_ids[-1]
    route = setup.route_for(scope.kind, scope.conversation)
    if reply.sender == "human-console":
        stage = live_stage(route, scope.paused or not scope.kind_is_known)
    else:  # The agent must learn what its reply was edited into.
        stage = "aside" if reply.approval and reply.approval.edited else "kept"
    identity = setup.account.identity
    sender = Sender(
        reply.sender, identity.id if identity else "", "" if reply.fence else reply.actor
    )
    part = reply.parts[len(reply.message_ids) - 1]
    if isinstance(part, str):
        message = Message(scope.last_seq + 1, platform_id, sender, part, tx.now, tx.now, stage)
        _record(tx, scope, setup, route, reply, message)
        return
    for number, file in enumerate(part):
        message = Message(
            seq=scope.last_seq + 1,
            id=f"{platform_id}+{number}" if number else platform_id,
            sender=sender,
            text=file.caption,
            occurred_at=tx.now,
            received_at=tx.now,
            stage=stage,
            format="image" if file.type == "photo" else "file",
            media=Media(file.type, file.name, "", file.mime, file.size, file.digest),
        )
        _record(tx, scope, setup, route, reply, message)


def _record(
    tx: Tx, scope: Scope, setup: Setup, route: Route | None, reply: Reply, message: Message
) -> None:
    stage = message.stage
    if messages.append(tx, scope, message):
        customers.note_message(tx, scope.id, message)
    else:
        echo = messages.by_id(tx, scope.id, message.id)
        if echo is None or echo.received_at < reply.created_at:
            return
        learn_actor(tx, scope, setup, echo.sender.id)
        if echo.sender.kind == "external":
            customers.note_own(tx, scope.id)
        stage = "submitted" if echo.stage == "submitted" else stage
        if messages.move(tx, scope.id, echo.seq, echo.seq, "waiting", "kept"):
            backlog.recount_waiting(tx, scope, 1)
        messages.reattribute(tx, scope.id, echo.seq, reply.sender, stage)
        if reply.sender == "ai" and scope.operator_seq == echo.seq:
            _retract_operator(tx, scope, reply)
        message = attrs.evolve(message, seq=echo.seq, stage=stage)
    traffic.note_message(tx, scope, message)
    if stage == "aside" or (reply.sender == "human-console" and stage != "submitted"):
        pauses.note_input(tx, scope, route, message)
        _flag_if_crossed(tx, scope, reply, message.seq)


def _retract_operator(tx: Tx, scope: Scope, reply: Reply) -> None:
    """This reply's echo came after it had ended in doubt, and passed for the operator's.

    As that it cleared flags and revoked replies, for messages that it may not have answered.
    """
    earlier = messages.latest_live(tx, scope.id, scope.operator_seq, _LOOK_BACK)
    spoken = [message.seq for message in earlier if message.sender.is_operator]
    scope.operator_seq = max(spoken, default=earlier[0].seq - 1 if earlier else 0)
    if any(
        reply.is_transmission or message.stage == "aside" or message.received_at > reply.created_at
        for message in earlier
        if message.sender.kind == "external" and message.seq > scope.operator_seq
    ):
        detail = "An automated message was mistaken for your reply. They may still need an answer."
        scopes.raise_flag(tx, scope, Flag.WAITING, detail)


def _flag_if_crossed(tx: Tx, scope: Scope, reply: Reply, seq: int) -> None:
    """An operator's reply does not answer what came after they wrote it, though it lands later."""
    earlier = messages.latest_live(tx, scope.id, seq, len(reply.parts))
    written = reply
    while written.retry_of:
        written = replies.require(tx, scope.name, written.retry_of)
    if reply.sender == "human-console" and any(
        message.sender.kind == "external" and message.received_at > written.created_at
        for message in earlier
    ):
        scopes.raise_flag(
            tx, scope, Flag.WAITING, "A message came while your reply was on its way."
        )


def learn_actor(tx: Tx, scope: Scope, setup: Setup, sender_id: str) -> None:
    """Remember whom the platform names as the sender of our sends: that is the account itself."""
    if sender_id and sender_id != scope.conversation and not setup.is_own(sender_id):
        setups.add_echo_actor(tx, scope.account, sender_id)


def settle_by_key(tx: Tx, scope: Scope, setup: Setup, key: str, platform_id: str) -> bool:
    """Take an echo that carries one of our keys as proof of that send. Tells whether it did."""
    reply = replies.by_key(tx, key)
    if reply is None or reply.scope != scope.id or reply.key != key or not reply.awaits_outcome:
        return False
    settle_doubt(tx, scope, setup, reply, Sent(platform_id))
    attribute_held(tx, scope, setup, reply)
    return True


def settle_doubt(tx: Tx, scope: Scope, setup: Setup, reply: Reply, verdict: Sent | Refused) -> None:
    was_unknown = reply.state == "result-unknown"
    outbox.settle_doubt(reply, verdict)
    replies.save(tx, scope, reply)
    replies.count_queued(tx, scope)
    if isinstance(verdict, Sent):
        record_sent(tx, scope, setup, reply)
    if was_unknown:
        clear_doubt_flag(tx, scope)


def clear_doubt_flag(tx: Tx, scope: Scope) -> None:
    if not replies.has_doubts(tx, scope.id):
        scopes.clear_flags(tx, scope, [Flag.SEND_UNKNOWN])


def attribute_held(tx: Tx, scope: Scope, setup: Setup, reply: Reply) -> None:
    """Decide the messages that were waiting for this reply's outcome, and were not its echo."""
    if not scope.unattributed_from:
        return
    if reply.settled and reply.awaits_outcome:
        unattributed.give_up(tx, scope)
    elif not unattributed.expects_echo(tx, scope):
        for message in unattributed.take(tx, scope):
            if message.sender.kind == "ai":  # The platform called it an echo, so nobody typed it.
                unattributed.bar(tx, scope, message.seq)
            else:
                _note_typed(tx, scope, setup, message)


def _note_typed(tx: Tx, scope: Scope, setup: Setup, message: Message) -> None:
    route = setup.route_for(scope.kind, scope.conversation)
    pauses.pause_for_human_reply(tx, scope, route, "native client")
    stage = live_stage(route, scope.paused)
    messages.reattribute(tx, scope.id, message.seq, "human-native", stage)
    sender = Sender("human-native", message.sender.id, message.sender.name)
    typed = attrs.evolve(message, sender=sender, stage=stage)
    traffic.note_message(tx, scope, typed)
    pauses.note_input(tx, scope, route, typed)
