"""Operations on harnesses' permission requests."""

from typing import Any

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.harnesses import Permission, PermissionAnswer, option_for
from trilogue.domain.requests.permissions import PermissionsList, PermissionsRespond
from trilogue.domain.views import Listing
from trilogue.storage import harnesses
from trilogue.storage.transaction import Tx

from .call import Call


async def permissions_list(call: Call, request: PermissionsList) -> Listing[Permission]:
    waiting = call.services.store.read(harnesses.waiting, request.sessionId)
    return Listing([each for each in waiting if call.caller.account in (None, each.account)])


async def permissions_respond(call: Call, request: PermissionsRespond) -> Any:
    def respond(tx: Tx) -> PermissionAnswer:
        asked = harnesses.require(tx, request.id)
        call.caller.check_account(asked.account)
        chosen = _choose(asked, request)
        answer = PermissionAnswer(id=asked.id, sessionId=asked.sessionId, optionId=chosen)
        harnesses.respond(tx, answer)
        return answer

    return await call.change(request.operation_id, respond)


def _choose(asked: Permission, request: PermissionsRespond) -> str | None:
    """A denial needs no option: the harness is then told that its request was cancelled."""
    allow = request.decision == "approve"
    chosen = request.optionId or option_for(asked.options, allow, request.scope == "always")
    fitting = [each.optionId for each in asked.options if each.kind.startswith("allow") == allow]
    if chosen not in fitting and (allow or chosen):
        problem = f"The request has no such option. To {request.decision}, it offers {fitting}."
        raise TrilogueError(Code.INVALID, problem)
    return chosen
