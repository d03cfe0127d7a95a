"""Giving contacts' messages to the operator, when their session cannot have them."""

from collections.abc import Sequence

from trilogue.domain.accounts import Setup
from trilogue.domain.messages import Message
from trilogue.domain.scopes import Flag, Scope
from trilogue.storage import messages, parked, prompts, scopes, sessions, setups, watchers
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


def recall_from(tx: Tx, paused: Sequence[Scope]) -> None:
    """Set aside what these scopes have queued for any session. Call it after `recall` on each."""
    unread = take_unread(tx, paused)
    for scope in paused:
        if scope.id in unread:
            for message in unread[scope.id] + parked.listed(tx, scope.id, "flood"):
                if message.seq > scope.operator_seq:
                    set_aside(tx, scope, [message], "A pause came before its session read it.")
                else:
                    parked.remove(tx, scope.id, message.seq)
                    messages.restage(tx, scope.id, message.seq, "aside")


def take_unread(tx: Tx, origins: Sequence[Scope]) -> dict[int, list[Message]]:
    """Take these scopes' messages out of every session's queue. Returns them by scope."""
    taken: dict[int, list[Message]] = {}
    for prompt_id, target_id, origin, seq in prompts.relayed_from(tx, (s.id for s in origins)):
        target = scopes.get(tx, target_id)
        if not _awaits_watchers_prompt(tx, target):
            prompts.withdraw(tx, target, prompt_id)
            scopes.save(tx, target)
            taken.setdefault(origin, []).extend(messages.by_seq(tx, origin, [seq]))
    return taken


def _awaits_watchers_prompt(tx: Tx, target: Scope) -> bool:
    """That stands for many messages and names only the last. A pause stops its tools instead."""
    session = target.session or ""
    return bool(watchers.answered_chat(tx, session)) and not sessions.length(tx, session)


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
