"""Sends a message, and asks what became of the task that DingTalk made of it."""

import contextlib

import trio

from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry, Sent, Unknown
from trilogue.transports.loose import Loose
from trilogue.transports.processes import NotStarted
from trilogue.transports.protocol import Authorize, TransportError, Unauthorized

from .dws import TIMEOUT, Dws, flag
from .profiles import logged_in
from .text import render

NO_RECIPIENT = "DINGTALK_DIRECT_RECIPIENT_UNAVAILABLE"

_AUTH_FAILURE = 2  # A Go program that panics has this status too, so alone it proves nothing.
_CONFIRM_WITHIN = 5.0
_CONFIRM_DELAYS = (0, 0.25, 0.5, 1, 2)
_SENT = ("SUCCESS", "SENT", "DELIVERED")
_FAILED = ("FAILED", "FAILURE", "REJECTED")


async def send(dws: Dws, message: Outgoing, authorize: Authorize) -> Outcome:
    if message.kind == "group":
        target = flag("conversation-id", message.conversation)
    elif message.recipient:
        target = flag("open-dingtalk-id", message.recipient)
    else:
        return Refused(NO_RECIPIENT)
    if not target.isprintable():
        return Refused("No DingTalk id has such characters")
    content = flag("content", render(message.text, message.markdown))
    flags = target, content, flag("idempotency-key", message.key), "--ai-tag=true"
    await authorize()
    # It stops short of the caller's deadline, which would take a printed task id with it.
    timeout = min(TIMEOUT, max(trio.current_effective_deadline() - trio.current_time(), 0) * 0.9)
    try:
        answer = await dws.run("chat message send", *flags, timeout=timeout)
    except NotStarted as error:
        return Refused(str(error)) if error.missing else Retry(str(error))

    if answer.status == 0 and (verdict := _verdict(answer.body)):
        return verdict
    if task := _field(answer.body, "openTaskId", "open_task_id"):
        message.keep(task)
        return await _confirm(dws, task)
    if answer.status == 0 and answer.body["success"].value is False:
        return Refused("DINGTALK_SEND_FAILED")
    if answer.status == _AUTH_FAILURE and (refusal := await _logged_out(dws)):
        return refusal
    return Unknown(f"DINGTALK_COMMAND_OUTCOME_UNKNOWN: dws {answer.ending}, and named no task")


async def look_up(dws: Dws, task: str) -> Sent | Refused | None:
    # A query that fails, even with `success: false`, says nothing of the send.
    answer = await dws.run("chat message query-send-status", flag("open-task-id", task))
    return _verdict(answer.body) if answer.status == 0 else None


async def _confirm(dws: Dws, task: str) -> Outcome:
    # Shielded, so that the task id reaches the caller whatever happens.
    with trio.move_on_after(_CONFIRM_WITHIN, shield=True), contextlib.suppress(TransportError):
        for delay in _CONFIRM_DELAYS:
            await trio.sleep(delay)
            if verdict := await look_up(dws, task):
                return verdict
    return Unknown("DingTalk took the message, and has not yet confirmed it", handle=task)


async def _logged_out(dws: Dws) -> Refused | None:
    try:
        await logged_in(dws)
    except TransportError as error:
        return Refused(str(error)) if isinstance(error, Unauthorized) else None
    return None


def _verdict(body: Loose) -> Sent | Refused | None:
    status = _field(body, "sendStatus", "send_status", "status").upper()
    if status in _FAILED:
        return Refused(f"DINGTALK_SEND_{status}")
    message_id = _field(body, "openMessageId", "open_message_id")
    return Sent(message_id) if message_id and status in _SENT else None


def _field(body: Loose, *names: str) -> str:
    """Releases differ in spelling and in nesting. The innermost place is about the message."""
    places = body["data"]["result"], body["result"], body["data"], body
    values = (place[name].id for place in places for name in names)
    return next((value for value in values if value and value.isprintable()), "")
