"""Failing queued replies as soon as something has made them void."""

from trilogue.domain import outbox
from trilogue.domain.outbox import Reason
from trilogue.domain.scopes import Scope

from .. import replies, scopes, setups
from ..transaction import Tx
from . import unattributed
from .transmitter import recalling


def revoke_void_replies(tx: Tx, scope: Scope, overruled: bool = False) -> bool:
    """Fail each queued reply that may no longer leave: if `overruled`, every automated one."""
    setup = setups.current(tx, scope.account)
    has_automated = scope.unapproved or scope.queued > scope.queued_by_hand
    if not has_automated and setup and setup.account.can_send:
        return False
    before = scope.queued + scope.unapproved
    for reply in replies.pending(tx, scope.id):
        reason = outbox.void_reason(reply.fence, scope, setup)
        if overruled and reply.fence:
            reason = reason or Reason.OPERATOR_REPLIED
        if reason:
            unattributed.withhold(tx, scope, reply, reason)
    replies.count_queued(tx, scope)
    return scope.queued + scope.unapproved < before


def publish_setup(tx: Tx, account: str) -> None:
    """Revoke at once what a change has voided, so that undoing the change cannot revive it."""
    setups.refresh(tx, account)
    recalling.recall_stranded(tx, account)
    for scope_id in replies.unsettled_scopes(tx, account):
        scope = scopes.get(tx, scope_id)
        if revoke_void_replies(tx, scope):
            scopes.save(tx, scope)
