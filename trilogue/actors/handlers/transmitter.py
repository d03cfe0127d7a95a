"""Sending a message or a question to a person, and saying truly whether it left."""

from collections.abc import Sequence
from typing import Any

import attrs
import trio

from trilogue.domain.asks import Ask, Asked
from trilogue.domain.contacts import DeliveryStatus, Transmission, Transmitted, outcome_of
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.outbox import Draft, Part, Reply
from trilogue.domain.requests import transmitter as requests
from trilogue.domain.views import Listing
from trilogue.storage import asks, replies, scopes, setups, transmissions
from trilogue.storage.writes import sending
from trilogue.storage.writes.transmitter import transmitting
from trilogue.transports.protocol import parts_of

from .attaching import read_attachments
from .call import Call
from .imports import ensure_account
from .paging import numbered_page, position
from .recipients import check_bindable, check_reach, contact_named, contact_written
from .sessions import author_of

_PATIENCE = 20.0
"""How long a part may wait for its turn. The caller's own timeout is often a minute."""
_NOT_SENT = {
    Code.ACCOUNT_NOT_FOUND,
    Code.ACCOUNT_UNAVAILABLE,
    Code.FILE_NOT_FOUND,
    Code.UNSUPPORTED,
}
"""Failures that are the send's, and not the request's."""


async def transmit_message(call: Call, request: requests.TransmitMessage) -> Transmitted:
    if not (request.text.strip() or request.attachments):
        raise TrilogueError(Code.INVALID, "Give a text or attachments.")
    session, alias, provider = _session_to_bind(call, request), request.alias, request.provider
    if alias is None and (request.source or request.contact_ref):
        if provider in (None, "agentpush"):
            return Transmitted(sent=False, error="missing_alias")
        alias = "default"
    if alias and provider in (None, "agentpush"):
        await ensure_account(call, alias)
    try:
        contact = contact_named(call, alias, request.source, request.contact_ref)
        check_reach(call, contact)
        platform = call.services.store.read(setups.get, contact.alias).account.platform
        if provider not in (None, platform):
            advice = f"The account {contact.alias!r} is on {platform}."
            return Transmitted(sent=False, error="unsupported_provider", suggestion=advice)
        transmission = Transmission(
            contact=contact,
            session=session,
            by_operator=call.caller.role == "admin",
            expires_in=request.expires_in,
        )
        return (await _send(call, request, request.attachments, transmission))[0]
    except TrilogueError as error:
        if error.code not in _NOT_SENT:
            raise
        return Transmitted(sent=False, error=error.message)


async def check_delivery(call: Call, request: requests.CheckDelivery) -> DeliveryStatus:
    store = call.services.store
    await store.flush()  # An outcome may be in the queue.
    account = request.alias or call.caller.account
    reply_id = store.read(transmissions.find, request.message_id, account, _own_name(call))
    if (reply := store.read(replies.get, reply_id or 0)) is None:
        problem = f"No transmitted message has the id {request.message_id!r}."
        raise TrilogueError(Code.MESSAGE_NOT_FOUND, problem)
    scope = store.read(scopes.read, reply.scope)
    return DeliveryStatus(
        alias=scope.account,
        conversation=scope.conversation,
        request_id=reply.request_id,
        state=reply.state,
        reason=reply.reason,
        message_ids=list(reply.message_ids),
    )


async def ask_person(call: Call, request: requests.AskPerson) -> Asked:
    if not request.text.strip():
        raise TrilogueError(Code.INVALID, "The text is blank.")
    contact = contact_written(call, request.to)
    check_reach(call, contact)
    ask_id = call.services.world.new_id("ask")
    question = Transmission(contact=contact, ask=ask_id, expires_in=request.expires_in)
    outcome, stored = await _send(call, request, (), question)
    return Asked(**attrs.asdict(outcome), id=stored.ask)


async def ask_wait(call: Call, request: requests.AskWait) -> Ask:
    services = call.services
    with trio.move_on_after(request.timeoutMs / 1000):
        while (ask := _ask(call, request.id)).status == "pending":
            with trio.move_on_after(max(ask.expires_at - services.world.now(), 0.001)):
                await services.outcomes.change_in(services.store.read(asks.scope_of, ask.id))
    return _ask(call, request.id)


async def ask_cancel(call: Call, request: requests.AskCancel) -> Any:
    return await call.change(request.operation_id, transmitting.cancel_ask, _ask(call, request.id))


async def ask_list(call: Call, request: requests.AskList) -> Listing[Ask]:
    whose = call.caller.account, _own_name(call), call.services.world.now()
    found = await call.services.store.scan(
        asks.latest, *whose, position(request.cursor), request.limit + 1
    )
    return numbered_page(found, request.limit)


def _ask(call: Call, ask_id: str) -> Ask:
    ask = call.services.store.read(asks.require, ask_id, _own_name(call), call.services.world.now())
    call.caller.check_account(ask.alias)
    return ask


def _own_name(call: Call) -> str | None:
    """Of a caller that may see only what it sent itself."""
    return call.caller.name if call.caller.role in ("session", "messenger") else None


def _session_to_bind(call: Call, request: requests.TransmitMessage) -> str | None:
    caller, named = call.caller, request.sessionId
    if caller.role != "admin":
        if named not in (None, caller.session):
            raise TrilogueError(Code.FORBIDDEN, "This caller may not bind another session.")
        return caller.session if request.bind else None
    if not request.bind:
        return None
    if named is None:
        problem = "Give 'sessionId', the session that gets the replies, or set 'bind' to false."
        raise TrilogueError(Code.INVALID, problem)
    check_bindable(call, named)
    return named


async def _send(
    call: Call,
    request: requests.TransmitMessage | requests.AskPerson,
    files: Sequence[requests.FileAt],
    transmission: Transmission,
) -> tuple[Transmitted, Transmission]:
    services, text = call.services, request.text
    parts: tuple[Part, ...] = ()
    if not call.is_repeat(request.operation_id):
        uploads = await read_attachments(call, files) if files else []
        connection = call.running(transmission.contact.alias).connection
        parts = parts_of(connection, text, markdown=True)
        if uploads:
            parts += tuple(await services.files.attach(connection, uploads))
    draft = Draft(services.world.new_id("sent"), call.caller.name, text, parts, markdown=True)
    arguments = draft, transmission, author_of(call)
    first = await call.change(request.operation_id, transmitting.transmit, *arguments)
    reply_id = services.store.read(transmissions.find, first.request_id, None, None)
    reply = await _settled(call, reply_id or 0)
    stored = services.store.read(transmissions.get, reply.id) or transmission
    return outcome_of(reply, stored), stored


async def _settled(call: Call, reply_id: int) -> Reply:
    """Wait through short delays. One that must wait longer is withdrawn, so `sent` is true."""
    services, store = call.services, call.services.store
    deadline, parts_sent = trio.current_time() + _PATIENCE, 0
    while True:
        reply = store.read(replies.get, reply_id)
        assert reply is not None
        if reply.settled:
            return reply
        if len(reply.message_ids) > parts_sent:
            deadline, parts_sent = trio.current_time() + _PATIENCE, len(reply.message_ids)
        left = deadline - trio.current_time()
        delay = store.read(scopes.read, reply.scope).quiet_until - services.world.now()
        if reply.state == "dispatching":
            await services.outcomes.change_in(reply.scope)
        elif left <= max(delay, 0):
            await store.write(sending.withdraw, reply_id)
        else:
            with trio.move_on_at(deadline):
                await services.outcomes.change_in(reply.scope)
