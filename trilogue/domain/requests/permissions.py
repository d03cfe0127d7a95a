"""Requests about what a harness asks leave to do."""

from typing import Literal

import attrs

from ..access import INSPECTORS
from ..calls import Calls, Operation
from ..harnesses import Permission, PermissionAnswer
from ..routes import Name
from ..views import Listing
from .common import Change


@attrs.frozen(kw_only=True)
class PermissionsList:
    """List the tool calls for which harnesses await the operator's leave, oldest first."""

    sessionId: Name | None = None


@attrs.frozen(kw_only=True)
class PermissionsRespond(Change):
    """Approve or deny a harness's tool call."""

    id: Name
    decision: Literal["approve", "deny"]
    scope: Literal["once", "always"] = "once"
    """With "always" the harness remembers the choice, for calls that it deems alike."""
    optionId: str | None = None
    """One of the request's own options, where several fit the decision."""


class PermissionOperations(Calls):
    permissions_list = Operation(PermissionsList, Listing[Permission], INSPECTORS)
    permissions_respond = Operation(PermissionsRespond, PermissionAnswer)
