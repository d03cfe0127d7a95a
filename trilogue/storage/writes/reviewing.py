"""An operator's verdicts on replies: approving them, and settling or retrying those in doubt."""

from collections.abc import Sequence

from trilogue.domain import outbox
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.outbox import Approval, Delivery, Draft, Reason, Reply, Withheld
from trilogue.domain.scopes import Scope, ScopeName
from trilogue.domain.sends import Refused, Sent

from .. import replies, scopes, setups
from ..transaction import Tx
from . import echoes, sending


def approve(
    tx: Tx, name: ScopeName, request_id: str, by: str, edit: tuple[str, Sequence[str]] | None
) -> Delivery:
    """Put a reply in its scope's lane. `edit` is a new text, with its parts."""
    scope, reply = _awaiting(tx, name, request_id)
    is_edited = edit is not None and edit[0] != reply.text
    if edit and is_edited:
        reply.text, reply.parts = edit[0], (*edit[1], *reply.albums)
    reply.awaits_approval, reply.approval = False, Approval(by, tx.now, is_edited)
    replies.save_approval(tx, reply)
    return _conclude(tx, scope, reply)


def reject(tx: Tx, name: ScopeName, request_id: str) -> Delivery:
    scope, reply = _awaiting(tx, name, request_id)
    outbox.settle(reply, Withheld(Reason.REJECTED))
    return _conclude(tx, scope, reply)


def settle(tx: Tx, name: ScopeName, request_id: str, verdict: Sent | Refused) -> Delivery:
    scope, reply = _in_doubt(tx, name, request_id)
    echoes.settle_doubt(tx, scope, setups.require(tx, scope.account), reply, verdict)
    scopes.save(tx, scope)
    return reply.delivery()


def retry(tx: Tx, name: ScopeName, retry_of: str, request_id: str, by: str) -> Delivery:
    """Send as the operator's own the part that is in doubt, and those after it."""
    scope, earlier = _in_doubt(tx, name, retry_of)
    if retried := replies.retry_of(tx, scope.id, retry_of):
        problem = f"It has been sent again already, as {retried!r}."
        raise TrilogueError(Code.OUTBOUND_STATE_INVALID, problem)
    parts = earlier.parts[len(earlier.message_ids) :]
    rest = "\n".join(part for part in parts if isinstance(part, str))
    text = rest if earlier.message_ids else earlier.text
    draft = Draft(request_id, by, text, parts, retry_of=retry_of, markdown=earlier.markdown)
    delivery = sending.register_manual(tx, name, draft, take_over=False)
    echoes.clear_doubt_flag(tx, scope)
    return delivery


def _awaiting(tx: Tx, name: ScopeName, request_id: str) -> tuple[Scope, Reply]:
    scope, reply = _find(tx, name, request_id)
    if not reply.awaits_approval:
        why = f" ({reply.reason})" if reply.reason else ""
        problem = f"The reply does not await approval: it is {reply.state}{why}."
        raise TrilogueError(Code.OUTBOUND_STATE_INVALID, problem)
    return scope, reply


def _in_doubt(tx: Tx, name: ScopeName, request_id: str) -> tuple[Scope, Reply]:
    scope, reply = _find(tx, name, request_id)
    if reply.state != "result-unknown":
        raise TrilogueError(
            Code.OUTBOUND_STATE_INVALID, f"The reply is not in doubt: it is {reply.state}."
        )
    return scope, reply


def _find(tx: Tx, name: ScopeName, request_id: str) -> tuple[Scope, Reply]:
    setups.require(tx, name[0])
    reply = replies.require(tx, name, request_id)
    return scopes.get(tx, reply.scope), reply


def _conclude(tx: Tx, scope: Scope, reply: Reply) -> Delivery:
    replies.save(tx, scope, reply)
    replies.count_queued(tx, scope)
    scopes.save(tx, scope)
    return reply.delivery()
