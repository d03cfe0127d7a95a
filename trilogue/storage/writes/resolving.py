"""Resolving a chat whose messages may belong to a session, an ask or a watcher."""

from trilogue.domain.scopes import ScopeName
from trilogue.domain.views import Handling

from .. import parked, scopes, setups, watchers
from ..transaction import Tx
from . import backlog, pauses
from .transmitter import claims, recalling, relaying


def resolve(tx: Tx, name: ScopeName, hand_over: bool) -> Handling:
    """Like `pauses.resolve`, but each message goes to whoever has a claim on it."""
    setup, scope = setups.require(tx, name[0]), scopes.ensure(tx, *name)
    left = parked.for_operator(tx, scope.id) + watchers.take_revoked(tx, scope)
    if hand_over:
        left += recalling.take_unread(tx, [scope]).get(scope.id, [])  # Or it would be queued twice.
        if not watchers.polling(tx, scope):
            left += watchers.take_all(tx, scope)
    if not (left or setup.attended or setup.watched):
        return pauses.resolve(tx, name, hand_over)
    again = not left and pauses.has_lost_answer(tx, scope)
    result, scope = pauses.resolve(tx, name, False), scopes.get(tx, scope.id)
    if hand_over:
        left += parked.listed(tx, scope.id, "flood") + backlog.left_unanswered(tx, scope, again)
    for message in left:
        parked.remove(tx, scope.id, message.seq)
    waiting = scope.waiting
    for _, message in sorted({each.seq: each for each in left if hand_over}.items()):
        find = claims.binding_on if message.stage == "submitted" else claims.claim_on
        if not relaying.pass_on(tx, scope, setup, message, find):
            pauses.require_route(setup, scope)
    if scope.waiting > waiting:
        backlog.make_due(tx, scope)
    scopes.save(tx, scope)
    return result
