"""Giving contacts' messages to the operator, when their session cannot have them."""

from collections.abc import Sequence

from trilogue.domain.accounts import Setup
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Flag, Scope
from trilogue.storage import messages, parked, prompts, scopes, setups
from trilogue.storage.transaction import Tx

TARGET_PAUSED = "The conversation that it is bound to is paused."


def set_aside(tx: Tx, scope: Scope, left: Sequence[Message], why: str) -> None:
    """Leave messages for the operator, who can hand them over."""
    for message in left:
        messages.restage(tx, scope.id, message.seq, "aside")
        parked.add(tx, scope.id, message.seq, "operator")
        scopes.raise_flag(tx, scope, Flag.WAITING, why)


def recall(tx: Tx, target: Scope, why: str) -> None:
    """Set aside every contact's message that waits for a scope's session. The caller saves it."""
    if not target.prompts:
        return
    for scope_id, seq in prompts.take_relayed(tx, target) + parked.in_line_for(tx, target.id):
        set_aside(tx, scopes.get(tx, scope_id), messages.by_seq(tx, scope_id, [seq]), why)


def recall_stranded(tx: Tx, account: str) -> None:
    """Call it when an account's setup has changed."""
    setup = setups.current(tx, account)
    for scope_id in prompts.scopes_with_any(tx, account):
        target = scopes.get(tx, scope_id)
        why = TARGET_PAUSED if setup and setup.account.paused else why_no_agent(target, setup)
        if why:
            recall(tx, target, why)
            scopes.save(tx, target)


def why_no_agent(target: Scope, setup: Setup | None) -> str | None:
    """Why a conversation has no agent that could answer, pauses apart."""
    if setup is None or setup.route_for(target.kind, target.conversation) is None:
        return "The conversation that it is bound to has no route."
    if not setup.account.can_send:
        return "The account of the conversation that it is bound to cannot send."
    return None
