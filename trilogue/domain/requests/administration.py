"""Requests about tokens, receipts and the runtime itself."""

import attrs

from ..access import EVERYONE, INSPECTORS, MESSENGERS, Caller, Role
from ..calls import Calls, Operation
from ..routes import Name
from ..shapes import duration
from ..views import Done, Listing, NewToken, Receipt, RuntimeReport, Token, Traffic
from .common import Change


@attrs.frozen(kw_only=True)
class TokenCreate(Change):
    """Make a named token. It is shown once, and only its hash is kept."""

    name: Name
    role: Role
    account: Name | None = None
    """Limit it to one account."""


@attrs.frozen(kw_only=True)
class TokenList:
    """List the named tokens, without their values."""


@attrs.frozen(kw_only=True)
class TokenRevoke(Change):
    """Revoke a token. Its event streams end."""

    name: Name


@attrs.frozen(kw_only=True)
class CallerGet:
    """Show the caller's own name, role and account."""


@attrs.frozen(kw_only=True)
class RuntimeStatus:
    """Show the runtime's health, and its live actors with their restarts."""


@attrs.frozen(kw_only=True)
class TrafficGet:
    """Show messages and reply times over the last while, for one account or all."""

    account: Name | None = None
    window: float = attrs.field(default=86400.0, converter=duration)
    """Up to 90 days. It is cut into at most 96 buckets, each a whole number of minutes."""


@attrs.frozen(kw_only=True)
class ReceiptGet:
    """Find out how an earlier change ended, after a call whose answer was lost."""

    operation_id: Name


class AdministrationOperations(Calls):
    token_create = Operation(TokenCreate, NewToken)
    token_list = Operation(TokenList, Listing[Token])
    token_revoke = Operation(TokenRevoke, Done)
    caller_get = Operation(CallerGet, Caller, EVERYONE | MESSENGERS)
    runtime_status = Operation(RuntimeStatus, RuntimeReport, INSPECTORS)
    traffic_get = Operation(TrafficGet, Traffic, EVERYONE)
    receipt_get = Operation(ReceiptGet, Receipt, EVERYONE)
