"""Requests about accounts."""

from typing import Any

import attrs

from ..access import EVERYONE, INSPECTORS
from ..accounts import AccountRecord
from ..calls import Calls, Operation
from ..routes import Name
from ..views import AccountSetup, AccountStatus, Done, Listing, Platform
from .common import Change


@attrs.frozen(kw_only=True)
class AccountList:
    """List the accounts, each with its intent, authorization and listener state."""


@attrs.frozen(kw_only=True)
class AccountSet(Change):
    """Pause, resume, disconnect or reconnect an account. Its routes stay."""

    account: Name
    paused: bool | None = None
    connected: bool | None = None
    revision: int | None = None


@attrs.frozen(kw_only=True)
class AccountRefresh:
    """Check an account's credentials again, and restart its listener if that had failed."""

    account: Name


@attrs.frozen(kw_only=True)
class PlatformList:
    """List the platforms that an account can be added on, with the options of each."""


@attrs.frozen(kw_only=True)
class AccountPreview:
    """Have a platform verify the credentials of a new account. This stores nothing."""

    name: Name
    platform: Name
    secrets: dict[str, str] = attrs.field(factory=dict, repr=False)
    """Such as the token. They are never shown again."""
    options: dict[str, Any] = attrs.field(factory=dict)
    identity: Name | None = None
    """Refuse unless the platform names this id."""
    observe: bool = False


@attrs.frozen(kw_only=True)
class AccountConfirm(Change):
    """Store a previewed account with its credentials, and start it."""

    setup_id: Name


@attrs.frozen(kw_only=True)
class AccountCancel:
    """Forget a preview and its credentials."""

    setup_id: Name


@attrs.frozen(kw_only=True)
class AccountReauthorize(Change):
    """Replace an account's credentials with new ones for the same identity."""

    account: Name
    secrets: dict[str, str] = attrs.field(repr=False)


@attrs.frozen(kw_only=True)
class AccountDelete(Change):
    """Stop an account, and remove it with its credentials and routes. History stays."""

    account: Name
    revision: int


class AccountOperations(Calls):
    account_list = Operation(AccountList, Listing[AccountStatus], EVERYONE)
    account_preview = Operation(AccountPreview, AccountSetup)
    account_confirm = Operation(AccountConfirm, AccountRecord)
    account_cancel = Operation(AccountCancel, Done)
    account_set = Operation(AccountSet, AccountRecord)
    account_refresh = Operation(AccountRefresh, AccountStatus)
    account_reauthorize = Operation(AccountReauthorize, AccountRecord)
    account_delete = Operation(AccountDelete, Done)
    platform_list = Operation(PlatformList, Listing[Platform], INSPECTORS)
