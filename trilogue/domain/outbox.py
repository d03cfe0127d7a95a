"""The outbox's rows."""

from typing import Literal

import attrs

State = Literal[
    "pending", "dispatching", "sent", "pre-send-failed", "confirmed-failed", "result-unknown"
]


@attrs.frozen(kw_only=True)
class Delivery:
    """A reply as operators and agents see it."""

    request_id: str
    text: str
    state: State
    reason: str | None
    """Why it failed, is in doubt, or has to wait."""
    sender: Literal["ai", "human-console"]
    actor: str
    """The session or the operator that wrote it."""
    parts: int
    message_ids: list[str]
    """The platform's id for each part sent so far."""
    attempts: int
    created_at: float
