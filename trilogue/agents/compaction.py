"""Deciding what a full context keeps, and how the rest reads to the model that summarizes it."""

import itertools
from collections.abc import Iterable, Mapping

from trilogue.domain.entries import AssistantMessage, ModelMessage, Summary, ToolResult, UserMessage
from trilogue.domain.labels import RUNTIME, labelled
from trilogue.domain.token_estimates import clip, tokens

from .log import size_of

_SUMMARY_SHARE = 5
_WITHDRAWN = "Some messages were left out, because the model's server refused them."
_NO_SUMMARY = "Earlier messages were dropped to make room. im_query_history can still read them."


def positions_to_keep(context: Mapping[int, ModelMessage], room: int) -> tuple[int, ...]:
    """The latest input, and the latest whole steps that fit beside it in half the room.

    The very last step may take what a summary leaves, since the model has yet to read its results.
    """
    positions = list(context)
    latest_input = next((at for at in reversed(positions) if _is_input(context[at])), None)
    kept = set() if latest_input is None else {latest_input}
    used, limit = sum(size_of(context[at]) for at in kept), room - room // _SUMMARY_SHARE
    step: list[int] = []
    # The first message is an old summary, or the oldest there is: something must go.
    for at in reversed(positions[1:]):
        if at not in kept and (used := used + size_of(context[at])) > limit:
            break
        step.append(at)
        if not isinstance(context[at], ToolResult):  # A result never stays without its call.
            kept.update(step)
            step, limit = [], room // 2
    return tuple(sorted(kept))


def transcript(messages: Iterable[ModelMessage], room: int) -> str:
    """The messages as one text that fits. The first stays, since it may be an earlier summary."""
    first, *rest = [clip(_line(message), room // 3) for message in messages]
    room -= tokens(first)
    latest = []
    for line in reversed(rest):
        if (room := room - tokens(line)) < 0:
            break
        latest.append(line)
    return "\n".join([first, *reversed(latest)])


def without_refused_input(context: Mapping[int, ModelMessage], turn_start: int) -> Summary | None:
    """An entry that withdraws earlier turns' input which the model has never answered, if any."""
    latest = reversed(list(context))
    unanswered = itertools.takewhile(lambda at: isinstance(context[at], UserMessage), latest)
    refused = {at for at in unanswered if at < turn_start and _is_input(context[at])}
    if not refused:
        return None
    return Summary(RUNTIME + _WITHDRAWN, tuple(at for at in context if at not in refused))


def summary_text(summary: str, oldest: ModelMessage, room: int) -> str:
    if summary:
        text = labelled(RUNTIME, f"A summary of this session so far:\n{summary}")
    elif isinstance(oldest, UserMessage) and oldest.source == "runtime":
        text = oldest.text  # An earlier summary is better than none.
    else:
        text = RUNTIME + _NO_SUMMARY
    return clip(text, room // _SUMMARY_SHARE)


def _is_input(message: ModelMessage) -> bool:
    return isinstance(message, UserMessage) and message.source != "runtime"


def _line(message: ModelMessage) -> str:
    if isinstance(message, AssistantMessage):
        calls = [f"{call.name}({call.arguments})" for call in message.calls]
        return labelled("[you] ", "\n".join([message.text, *calls]))
    if isinstance(message, ToolResult):
        return labelled("[tool result] ", message.text)
    if message.source == "operator":
        return labelled("[operator, privately] ", message.text)
    return message.text
