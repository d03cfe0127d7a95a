"""Repairs tool calls. A server that produced a bad one will still refuse to read it back."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from trilogue.domain.entries import AssistantMessage, ModelMessage, ToolCall

_FOREIGN = re.compile(r"[^A-Za-z0-9_-]")
_OBJECT = msgspec.json.Decoder(dict[str, Any])


def identified(calls: Sequence[ToolCall], history: Sequence[ModelMessage]) -> tuple[ToolCall, ...]:
    """The calls, each with an id that no other call in the conversation has."""
    if not calls:
        return ()
    taken = {c.id for m in history if isinstance(m, AssistantMessage) for c in m.calls}
    return tuple(ToolCall(claim_id(c.id, taken), c.name, c.arguments) for c in calls)


def claim_id(wanted: str, taken: set[str]) -> str:
    """`wanted` if it is free, else a new id. Either way it is added to `taken`."""
    # Nine letters and digits is the only form that every server accepts.
    spares = (f"call{number:05}" for number in itertools.count(len(taken)))
    claimed = next(c for c in itertools.chain([wanted], spares) if c and c not in taken)
    taken.add(claimed)
    return claimed


def plain(name: str) -> str:
    """A name or id in the alphabet that the strictest servers allow."""
    return _FOREIGN.sub("_", name[:64]) or "_"


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Empty if they are malformed. The call's result has told the model what was wrong."""
    try:
        return _OBJECT.decode(call.arguments)
    except (ValueError, RecursionError):
        return {}
