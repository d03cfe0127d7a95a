"""Webhook endpoints, and the one decision on where a counterpart's message goes."""

from collections.abc import Sequence
from typing import Annotated, Literal

import attrs
import msgspec

from .routes import Name
from .sparse import Sparse

Slug = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*\Z", max_length=128)]
Mode = Literal["spawn", "route", "route-or-spawn"]
Action = Literal["routed", "restarted-routed", "spawned", "skipped", "duplicate", "ignored"]

USUAL_MODE: Mode = "route-or-spawn"


@attrs.frozen(kw_only=True, slots=False)
class EndpointSettings:
    provider: Name
    """The dialect: a platform's name, such as "slack" or "generic"."""
    alias: Name
    """The account that it delivers to. If there is none, one is made that only receives."""
    source: Name | None = None
    """Stands in for the source that each payload gives."""
    mode: Mode = USUAL_MODE
    enabled: bool = True


@attrs.frozen(kw_only=True)
class Endpoint(EndpointSettings):
    """Declares `/inbound/<slug>`. With no secret, a push needs an admin's bearer token."""

    secret_env: str | None = None


@attrs.frozen(kw_only=True)
class EndpointRecord(EndpointSettings):
    slug: str
    has_secret: bool
    declared: bool = False
    createdTs: int
    """In Unix milliseconds, as is `lastSeenTs`."""
    lastSeenTs: int | None = None


@attrs.frozen(kw_only=True)
class NewEndpoint(EndpointRecord, Sparse):
    secret: str | None = attrs.field(default=None, repr=False)
    """Given once, and only if it was generated."""


@attrs.frozen
class Routed:
    """What became of a message, or of a push."""

    action: Action
    sessionId: str | None = None
    reason: str | None = None


DUPLICATE = Routed("duplicate")
NO_TEXT = Routed("ignored", reason="no_text")
NOT_A_COUNTERPART = Routed("ignored", reason="bot_or_self_message")


def decide(mode: Mode, bound: Literal["alive", "dead"] | None, can_spawn: bool) -> Action:
    """`bound` is how the contact's session stands. `can_spawn` is that the operator said how."""
    if bound and mode != "spawn":
        return "routed" if bound == "alive" else "restarted-routed"
    return "spawned" if can_spawn and mode != "route" else "skipped"


def summary(results: Sequence[Routed]) -> Routed:
    """The answer to a whole push: what became of the first message that went furthest."""
    order = ("restarted-routed", "routed", "spawned", "skipped", "duplicate", "ignored")
    return min(results, key=lambda result: order.index(result.action), default=NO_TEXT)


def secret_key(slug: str) -> str:
    """Where the credentials file keeps an endpoint's secret. No account's name starts like this."""
    return f"/inbound/{slug}"
