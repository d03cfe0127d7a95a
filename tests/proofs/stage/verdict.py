"""Holds what the fakes saw against the promises. The daemon is asked only to explain a silence."""

import asyncio
import json
import shutil
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import attrs

from .ledger import PART, QUESTION, Chat
from .town import POLLED, PUSHED

_UNFINISHED = """SELECT (SELECT count(*) FROM scopes WHERE waiting OR queued)
    + (SELECT count(*) FROM outbox WHERE state = 'pending' OR state = 'dispatching')
    + (SELECT count(*) FROM open_turns)"""


@attrs.define
class Shown:
    """What an operator sees of one conversation."""

    flags: list[str] = attrs.field(factory=list)
    questions: Counter[int] = attrs.field(factory=Counter)
    outbox: dict[int, dict] = attrs.field(factory=dict)


async def audit(town, daemon, patience=120):
    """Let the work drain, and give how many messages met each fate, and every fault."""
    deadline = time.monotonic() + patience
    while town.updates or not town.pushes.empty() or daemon.query(_UNFINISHED) != [(0,)]:
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(0.25)
    fates, faults = judge(town.ledger, await _look(town.ledger, daemon))
    if (check := daemon.query("PRAGMA integrity_check")) != [("ok",)]:
        faults.append(f"corrupt: {check}")
    faults += [f"logged: {line}" for line in daemon.errors()]
    if faults:
        print(f"The evidence is in {_keep(town.ledger, daemon)}", file=sys.stderr)
    return fates, faults


def _keep(ledger, daemon):
    folder = shutil.copytree(daemon.folder, f"{daemon.folder}-failed")
    records = (*ledger.questions, *ledger.replies, *ledger.pauses.items())
    Path(folder, "ledger").write_text("\n".join(map(repr, records)))
    return folder


async def _look(ledger, daemon):
    shown = defaultdict(Shown)
    sql = "SELECT account, conversation, text FROM messages JOIN scopes ON scopes.id = scope"
    for account, conversation, text in daemon.query(sql):
        shown[Chat(account, conversation)].questions.update(map(int, QUESTION.findall(text)))
    silent = {question.chat for question in ledger.questions if question.answered_at is None}
    by_hand = {reply.manual_in for reply in ledger.replies if reply.manual_in and not reply.arrived}
    cut_short = {chat for chat, pauses in ledger.pauses.items() if any(p.in_flight for p in pauses)}
    for chat in silent | by_hand | cut_short:
        for row in await daemon.listed("outbox_list", **chat._asdict()):
            shown[chat].outbox[int(PART.match(row["text"])[1])] = row
    for account in (POLLED, PUSHED):
        for row in await daemon.listed("customer_list", account=account, needs_you=True):
            shown[Chat(account, row["conversation"])].flags = row["flags"]
    return shown


def judge(ledger, shown):
    fates, faults = Counter(), []
    answers, by_hand = defaultdict(list), defaultdict(list)
    for reply in ledger.replies:
        faults += _reply_faults(ledger, reply, shown)
        for number in reply.questions:
            answers[number].append(reply)
        if chat := reply.manual_in:
            by_hand[chat].append(reply)
            fate = "sent" if reply.arrived else "in doubt"
            fates[f"manual {fate}"] += 1
            if not (reply.arrived or _is_in_doubt(reply, shown[chat])):
                faults.append(f"stuck: manual reply {reply.number} in {chat}")
    for question in ledger.questions:
        chat, replies = question.chat, answers[question.number]
        fate = _fate(question, replies, by_hand[chat], chat in ledger.pauses, shown[chat])
        fates[fate] += 1
        if fate in ("lost", "doubled", "stuck"):
            faults.append(f"{fate}: question {question.number} in {chat}")
    return fates, faults


def _fate(question, replies, by_hand, was_paused, shown):
    stored = shown.questions[question.number]
    if question.acknowledged and not stored:
        return "lost"
    if stored > 1 or sum(bool(reply.arrivals) for reply in replies) > 1:
        return "doubled"
    if any(reply.arrived for reply in replies):
        return "answered"
    if any(_is_in_doubt(reply, shown) for reply in replies):
        return "in doubt"
    if any(at > question.asked_at for reply in by_hand for _, _, at in reply.arrivals):
        return "answered by hand"
    reasons = [shown.outbox.get(reply.number, {}).get("reason") for reply in replies]
    if "operator-replied" in reasons and any(_is_in_doubt(reply, shown) for reply in by_hand):
        return "in doubt"
    if stored and (was_paused or by_hand) and "waiting" in shown.flags:
        return "flagged as waiting"
    return "stuck"


def _is_in_doubt(reply, shown):
    state = shown.outbox.get(reply.number, {}).get("state")
    return state == "result-unknown" and "send-unknown" in shown.flags


def _reply_faults(ledger, reply, shown):
    parts = [part for part, _, _ in reply.arrivals]
    if len(parts) > len(set(parts)):
        yield f"doubled: reply {reply.number}"
    elif parts != list(range(len(parts))):
        yield f"out of order: reply {reply.number}"
    chat = reply.manual_in or ledger.questions[reply.questions[0]].chat
    if any(where != chat for _, where, _ in reply.arrivals):
        yield f"misdirected: reply {reply.number}"
    for pause in () if reply.manual_in else ledger.pauses.get(chat, ()):
        late = sum(at > pause.returned_at for _, _, at in reply.arrivals)
        was_on_its_way = (
            shown[chat].outbox.get(reply.number, {}).get("request_id") in pause.in_flight
        )
        if reply.written_at < pause.resumed_at and late > was_on_its_way:
            yield f"after a pause: reply {reply.number} in {chat}"


def conclude(figures, faults):
    """Print the figures as one line of JSON, and exit with status 1 if there is a fault."""
    print(json.dumps(figures | {"faults": len(faults)}))
    sys.exit("\n".join(faults[:50]) or None)
