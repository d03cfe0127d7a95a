"""Operations on webhook endpoints."""

import contextlib
import secrets
from typing import Any

import attrs

from trilogue.domain.endpoints import EndpointRecord, secret_key
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import endpoints as requests
from trilogue.domain.views import Listing
from trilogue.storage import endpoints
from trilogue.storage.writes.setup import endpoint_edits

from .call import Call


async def inbound_endpoint_create(call: Call, request: requests.InboundEndpointCreate) -> Any:
    call.caller.check_account(None)
    store, slug, key = call.services.store, request.slug, secret_key(request.slug)
    if request.secret and not (request.secret.isascii() and request.secret.isprintable()):
        raise TrilogueError(Code.INVALID, "The secret has characters that no credential has.")
    call.accounts.transports.dialect(request.provider)
    async with call.accounts.changing, contextlib.AsyncExitStack() as stack:
        generated, has_secret = None, False
        if not call.is_repeat(request.operation_id):
            store.read(endpoint_edits.check, slug, request, call.declared_in)
            old = store.read(endpoints.get, slug)
            has_secret = bool(old and old.has_secret and call.keyring.get(key))
            if not (request.secret or has_secret or request.provider == "native"):
                generated = secrets.token_hex(32)
            if secret := request.secret or generated:
                has_secret = True
                await stack.enter_async_context(call.keyring.filing(key, {"secret": secret}))
        arguments = slug, request, has_secret, call.declared_in
        created = await call.change(request.operation_id, endpoint_edits.save, *arguments)
        call.accounts.start(request.alias)
    return attrs.evolve(created, secret=generated)


async def inbound_endpoint_list(
    call: Call, request: requests.InboundEndpointList
) -> Listing[EndpointRecord]:
    return Listing(call.services.store.read(endpoints.listed, call.caller.account))


async def inbound_endpoint_delete(call: Call, request: requests.InboundEndpointDelete) -> Any:
    call.caller.check_account(None)
    async with call.accounts.changing:
        result = await call.change(
            request.operation_id, endpoint_edits.delete, request.slug, call.declared_in
        )
        if call.services.store.read(endpoints.get, request.slug) is None:
            await call.keyring.file(secret_key(request.slug), None)
    return result
