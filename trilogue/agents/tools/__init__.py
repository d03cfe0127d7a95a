"""What a tool is. The modules here make one of a function, an HTTP call or the chat."""

from collections.abc import Awaitable, Callable
from typing import Any

import attrs
import msgspec

from trilogue.domain.messages import Chat, Sender

from ..model import ToolSpec


@attrs.frozen
class ToolContext:
    """Facts that the runtime vouches for. The model cannot set them."""

    chat: Chat
    sender: Sender | None
    """The counterpart being answered, or `None` if the turn has none or several."""
    call_id: str
    """Unique to this call, so usable as an idempotency key."""
    session: str = ""


class ToolError(Exception):
    """A failure whose message the model should read. Of any other, it learns only the type."""


@attrs.frozen
class Tool:
    spec: ToolSpec
    run: Callable[[str, ToolContext], Awaitable[str]]
    """Takes the model's arguments as JSON text, unchecked."""


def parse_object(arguments: str) -> dict[str, Any]:
    """A model's arguments, for a tool that leaves their checking to someone else."""
    try:
        return msgspec.json.decode(arguments or "{}", type=dict[str, Any])
    except (ValueError, RecursionError):
        raise ToolError("The arguments must be a JSON object.") from None
