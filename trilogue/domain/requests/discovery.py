"""Requests that ask a platform what there is to set up."""

from typing import Any

import attrs

from ..calls import Calls, Operation
from ..discovery import Candidate, Conversation, Login
from ..routes import Name
from ..views import Listing


@attrs.frozen(kw_only=True)
class AccountCandidates:
    """List the identities that a platform has installed on this machine."""

    platform: Name
    options: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class LoginStart:
    """Start a platform's interactive login. Nothing of it is stored."""

    platform: Name
    options: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class LoginStatus:
    """Show how a login stands, with the address and code that finish it."""

    login_id: Name


@attrs.frozen(kw_only=True)
class LoginCancel:
    """End a login that is under way."""

    login_id: Name


@attrs.frozen(kw_only=True)
class ConversationList:
    """Ask the platform for an account's conversations, including those never heard from."""

    account: Name
    cursor: Name | None = None


@attrs.frozen(kw_only=True)
class ConversationGet:
    """Ask the platform for one conversation's title."""

    account: Name
    conversation: Name


class DiscoveryOperations(Calls):
    account_candidates = Operation(AccountCandidates, Listing[Candidate])
    login_start = Operation(LoginStart, Login)
    login_status = Operation(LoginStatus, Login)
    login_cancel = Operation(LoginCancel, Login)
    conversation_list = Operation(ConversationList, Listing[Conversation])
    conversation_get = Operation(ConversationGet, Conversation)
