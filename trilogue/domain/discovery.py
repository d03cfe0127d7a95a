"""What a platform can offer while an account and its routes are being set up."""

from typing import Any, Literal

import attrs

from .accounts import Authorization
from .messages import Kind


@attrs.frozen(kw_only=True)
class Candidate:
    """An identity that is installed on this machine, and could become an account."""

    id: str
    name: str
    authorization: Authorization
    options: dict[str, Any]
    """The account options that pick it."""


@attrs.frozen(kw_only=True)
class Conversation:
    conversation: str
    kind: Kind
    title: str


@attrs.frozen(kw_only=True)
class LoginPrompt:
    """Where a person must go to finish a login, and what to type there."""

    url: str
    code: str | None = None


@attrs.frozen(kw_only=True)
class Login:
    login_id: str
    state: Literal["starting", "waiting", "succeeded", "failed", "cancelled"]
    prompt: LoginPrompt | None = None
    reason: str | None = None
