"""Operations on tokens and receipts, and reports on the runtime itself."""

from importlib import metadata
from typing import Any

import attrs

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import administration as requests
from trilogue.domain.secrets import new_token
from trilogue.domain.views import ActorNode, Listing, Receipt, RuntimeReport, Token, Traffic
from trilogue.storage import receipts, scopes, setups, tokens, traffic
from trilogue.supervision import Node

from .call import Call

_SCOPE_DEPTH = 4  # runtime / accounts / NAME / scopes / ID
_MOST_CHILDREN = 200
_LONGEST_WINDOW = 90 * 86400


async def token_create(call: Call, request: requests.TokenCreate) -> Any:
    call.caller.check_account(None)
    token = new_token()
    created = await call.change(request.operation_id, tokens.create, request, token)
    is_first = call.services.store.read(tokens.holder_of, token) is not None
    return attrs.evolve(created, token=token if is_first else None)


async def token_list(call: Call, request: requests.TokenList) -> Listing[Token]:
    call.caller.check_account(None)
    return Listing(call.services.store.read(tokens.listed))


async def token_revoke(call: Call, request: requests.TokenRevoke) -> Any:
    call.caller.check_account(None)
    return await call.change(request.operation_id, tokens.revoke, request.name, urgent=True)


async def caller_get(call: Call, request: requests.CallerGet) -> Caller:
    return call.caller


async def receipt_get(call: Call, request: requests.ReceiptGet) -> Receipt:
    await call.services.store.flush()  # The uncertain call may still be in the queue.
    receipt = call.services.store.read(receipts.get, request.operation_id)
    if receipt.actor != call.caller.name and (call.caller.role != "admin" or call.caller.account):
        raise TrilogueError(Code.FORBIDDEN, "That receipt is another caller's.")
    return receipt


async def runtime_status(call: Call, request: requests.RuntimeStatus) -> RuntimeReport:
    call.caller.check_account(None)
    return RuntimeReport(
        version=metadata.version("trilogue"),
        started_at=call.started_at,
        public_url=call.public_url,
        problems=await call.accounts.problems(),
        tree=_shown(call, call.supervisor.tree(), depth=0),
    )


async def traffic_get(call: Call, request: requests.TrafficGet) -> Traffic:
    store, account = call.services.store, request.account or call.caller.account
    if request.window > _LONGEST_WINDOW:
        raise TrilogueError(Code.INVALID, "The window can be 90 days at most.")
    if account:
        store.read(setups.check_known, account)
    return await store.scan(traffic.series, account, call.services.world.now(), request.window)


def _shown(call: Call, node: Node, depth: int) -> ActorNode:
    children = list(node.children)
    if len(children) > _MOST_CHILDREN:
        children.sort(key=lambda child: (child.state == "running", -child.restarts))
    return ActorNode(
        name=_conversation(call, node.name) if depth == _SCOPE_DEPTH else node.name,
        state=node.state,
        restarts=node.restarts,
        last_error=node.last_error,
        children=[_shown(call, child, depth + 1) for child in children[:_MOST_CHILDREN]],
        omitted=max(len(children) - _MOST_CHILDREN, 0),
    )


def _conversation(call: Call, actor_name: str) -> str:
    if not actor_name.isdecimal():
        return actor_name
    scope = call.services.store.read(scopes.read, int(actor_name))
    return f"{scope.conversation} / {scope.thread}" if scope.thread else scope.conversation
