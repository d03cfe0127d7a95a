"""The checks that are made once all is quiet: what an operator is shown, against what was seen."""

from collections import Counter

from .platform import ACCOUNT
from .witness import AN_ANSWER, NOTHING_LOST, NOTHING_TWICE

_LEFTOVERS = (
    "messages WHERE stage = 'unattributed'",
    "scopes WHERE triggered_at IS NOT NULL OR queued OR prompts OR paused_until",
    "outbox WHERE state IN ('pending', 'dispatching') AND NOT unapproved",
    "open_turns",
)


async def audit_chat(fate, witness, machine, chat, unrouted):
    where = {"account": ACCOUNT, "conversation": chat}
    history = (await machine.call("history_list", **where)).items
    outbox = (await machine.call("outbox_list", **where)).items
    customer = await machine.call("customer_get", **where)
    flags = customer.flags if customer else []
    fate.note("audit", f"{chat} has the flags {flags}, and: {_summary(history, outbox)}")
    _check_history(fate, witness, chat, history, outbox)
    _check_outbox(fate, witness, chat, outbox)
    if not set(flags) - {"unknown-sender"}:
        _check_answers(fate, witness, chat, history, unrouted)
    if "quarantined" not in flags:
        for text in witness.of(chat, "prompter"):
            is_done = text.word in witness.read or text.word in witness.left
            fate.require(is_done or not text.is_acknowledged, NOTHING_LOST, f"{text} went unread")


def audit_store(fate, database):
    """The one look inside: that the file is sound, and that no work is left in it."""
    verdict = database.pragma("integrity_check")
    fate.require(verdict == "ok", NOTHING_LOST, "the database is corrupt")
    for rows in _LEFTOVERS:
        count = database.execute(f"SELECT count(*) FROM {rows}").get
        fate.require(count == 0, AN_ANSWER, f"{count} left in {rows}")


def _check_history(fate, witness, chat, history, outbox):
    stored = Counter(message.text for message in history)
    queued = {reply.request_id for reply in outbox}
    for text in witness.of(chat, "counterpart", "operator"):
        if text.is_acknowledged and text.word not in queued:
            fate.require(stored[text.word], NOTHING_LOST, f"{text} was acknowledged, and is gone")
    for text in witness.of(chat, "counterpart"):
        fate.require(stored[text.word] < 2, NOTHING_TWICE, f"{text} is stored twice")
        fate.require(text.is_acknowledged, AN_ANSWER, f"{text} was never taken in")


def _check_outbox(fate, witness, chat, outbox):
    """Every send had its intent stored, and no state claims more than is true."""
    retried = {reply.retry_of for reply in outbox}
    intended = {part for reply in outbox for part in reply.text.split()}
    for part in witness.arrived:
        if witness.text_of(part).chat == chat:
            fate.require(part in intended, NOTHING_TWICE, f"{part} left, and has no stored intent")
    for reply in outbox:
        parts, known = reply.text.split(), len(reply.message_ids)
        arrived = sum(part in witness.arrived for part in parts)
        if reply.request_id in retried:
            is_true = arrived >= known
        elif reply.state == "result-unknown":
            is_true = arrived in (known, known + 1)
        else:
            is_true = arrived == known and (reply.state == "sent") == (known == len(parts))
        problem = f"{reply.text} is {reply.state} with {known} parts sent, but {arrived} arrived"
        fate.require(is_true, NOTHING_TWICE, problem)


def _check_answers(fate, witness, chat, history, unrouted):
    """In a chat with no flag, each message was answered, or else left on purpose."""
    spoke = max((message.seq for message in history if message.sender.is_operator), default=0)
    overtaken = {message.text for message in history if message.seq < spoke}
    for text in witness.of(chat, "counterpart"):
        had_no_route = any(
            each == chat and start < text.acknowledged and text.written < end
            for each, start, end in unrouted
        )
        if text.wants_answer and not (had_no_route or text.word in overtaken):
            problem = f"{text} has no answer, and {chat} has no flag"
            fate.require(witness.is_settled(text), AN_ANSWER, problem)


def _summary(history, outbox):
    messages = [f"{each.text} {each.sender.kind} {each.stage}" for each in history]
    replies = [f"{each.text} {each.state} {each.reason or ''}".strip() for each in outbox]
    return f"{messages} {replies}"
