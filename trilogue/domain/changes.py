"""What a write announces. Each is published after its commit, in commit order."""

import attrs

from .accounts import Setup
from .outbox import Reply
from .scopes import Scope


@attrs.define
class SetupChanged:
    account: str
    setup: Setup | None


@attrs.define
class ScopeChanged:
    account: str
    scope: Scope


@attrs.define
class ReplyChanged:
    account: str
    reply: Reply


@attrs.define
class FlagRaised:
    account: str
    scope: Scope
    flag: str
    detail: str


Change = SetupChanged | ScopeChanged | ReplyChanged | FlagRaised
