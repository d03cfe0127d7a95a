"""Asking a platform what there is to set up: identities, a login, conversations."""

from trilogue.domain.discovery import Candidate, Conversation, Login
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import discovery as requests
from trilogue.domain.views import Listing
from trilogue.storage import setups
from trilogue.transports.capabilities import Discovers, HasCandidates, LogsIn, Titles
from trilogue.transports.protocol import Connection

from .call import Call


async def account_candidates(call: Call, request: requests.AccountCandidates) -> Listing[Candidate]:
    call.caller.check_account(None)
    transport = call.accounts.transports.require(request.platform)
    if not isinstance(transport, HasCandidates):
        raise _unsupported(request.platform, "has no installed identities to list")
    return Listing(list(await call.ask_platform(transport.candidates(request.options))))


async def login_start(call: Call, request: requests.LoginStart) -> Login:
    call.caller.check_account(None)
    transport = call.accounts.transports.require(request.platform)
    if not isinstance(transport, LogsIn):
        raise _unsupported(request.platform, "has no interactive login")
    return await call.logins.start(transport, request.options)


async def login_status(call: Call, request: requests.LoginStatus) -> Login:
    call.caller.check_account(None)
    return call.logins.status(request.login_id)


async def login_cancel(call: Call, request: requests.LoginCancel) -> Login:
    call.caller.check_account(None)
    return await call.logins.cancel(request.login_id)


async def conversation_list(
    call: Call, request: requests.ConversationList
) -> Listing[Conversation]:
    platform, connection = _connection(call, request.account)
    if not isinstance(connection, Discovers):
        raise _unsupported(platform, "cannot list conversations. customer_list has those heard")
    return await call.ask_platform(connection.conversations(request.cursor))


async def conversation_get(call: Call, request: requests.ConversationGet) -> Conversation:
    platform, connection = _connection(call, request.account)
    if not isinstance(connection, Titles):
        raise _unsupported(platform, "cannot look a conversation up")
    if found := await call.ask_platform(connection.conversation(request.conversation)):
        return found
    problem = f"The platform shows this account no conversation {request.conversation!r}."
    raise TrilogueError(Code.CONVERSATION_NOT_FOUND, problem)


def _connection(call: Call, name: str) -> tuple[str, Connection]:
    """The account's platform, and its link to it."""
    account = call.services.store.read(setups.get, name).account
    if account.connection == "disconnected":
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, "The account is disconnected.")
    return account.platform, call.running(name).connection


def _unsupported(platform: str, lack: str) -> TrilogueError:
    return TrilogueError(Code.UNSUPPORTED, f"The platform {platform!r} {lack}.")
