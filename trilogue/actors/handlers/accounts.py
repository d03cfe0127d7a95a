"""Operations on accounts."""

from typing import Any

from trilogue.domain.accounts import authorization_of
from trilogue.domain.endpoints import secret_key
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests import accounts as requests
from trilogue.domain.views import AccountSetup, AccountStatus, Done, Listing, Platform
from trilogue.storage import endpoints, setups
from trilogue.storage.writes.setup import account_edits
from trilogue.transports import TransportError

from ..setup.onboarding import Previewed
from .call import Call


async def account_list(call: Call, request: requests.AccountList) -> Listing[AccountStatus]:
    return Listing([each for each in await call.accounts.statuses() if call.caller.sees(each.name)])


async def platform_list(call: Call, request: requests.PlatformList) -> Listing[Platform]:
    return Listing(call.accounts.transports.describe())


async def account_preview(call: Call, request: requests.AccountPreview) -> AccountSetup:
    call.caller.check_account(None)
    services = call.services
    services.store.read(account_edits.check_new, request, None)
    identity = await call.onboarding.prove(request.platform, request.options, request.secrets)
    services.store.read(account_edits.check_new, request, identity)
    expires_at = services.world.now() + services.limits.account_setup_ttl
    return AccountSetup(
        setup_id=call.onboarding.hold(Previewed(request, identity), expires_at),
        identity=identity,
        authorization=authorization_of(identity),
        expires_at=expires_at,
    )


async def account_confirm(call: Call, request: requests.AccountConfirm) -> Any:
    call.caller.check_account(None)
    setup_id, onboarding = request.setup_id, call.onboarding
    async with call.accounts.changing:
        previewed = onboarding.get(setup_id)
        if previewed is None:
            return await call.change(request.operation_id, account_edits.confirmed, setup_id)
        asked, identity = previewed.request, previewed.identity
        # First, so that an account which has taken the name meanwhile keeps its credentials.
        call.services.store.read(account_edits.check_new, asked, identity)
        async with call.keyring.filing(asked.name, asked.secrets):
            record = await call.change(
                request.operation_id, account_edits.add, setup_id, asked, identity
            )
        onboarding.release(setup_id)
        was_receiving = call.accounts.get(asked.name) is not None
        await call.accounts.launch(asked.name)
    if was_receiving:
        await call.accounts.restart_one(asked.name)
    return record


async def account_cancel(call: Call, request: requests.AccountCancel) -> Done:
    call.caller.check_account(None)
    call.onboarding.release(request.setup_id)
    return Done()


async def account_set(call: Call, request: requests.AccountSet) -> Any:
    return await call.change(request.operation_id, account_edits.set_intent, request, urgent=True)


async def account_refresh(call: Call, request: requests.AccountRefresh) -> AccountStatus:
    try:
        await call.running(request.account).refresh()
    except TransportError as error:
        problem = f"The platform could not be asked: {error}."
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, problem) from None
    return await call.accounts.status(call.services.store.read(setups.get, request.account).account)


async def account_reauthorize(call: Call, request: requests.AccountReauthorize) -> Any:
    name, store = request.account, call.services.store
    if not call.is_repeat(request.operation_id):
        record = store.read(account_edits.editable, name, None, call.declared_in)
        identity = await call.onboarding.prove(record.platform, record.options, request.secrets)
        store.read(account_edits.check_identity, record, identity)
        async with call.accounts.stopped(name), call.keyring.filing(name, request.secrets):
            return await call.change(
                request.operation_id, account_edits.record_check, name, identity
            )
    return await call.change(request.operation_id, lambda tx: None)


async def account_delete(call: Call, request: requests.AccountDelete) -> Any:
    arguments = request.account, request.revision, call.declared_in
    if call.is_repeat(request.operation_id):
        return await call.change(request.operation_id, account_edits.delete, *arguments)
    call.services.store.read(account_edits.deletable, *arguments)  # A refusal must not stop it.
    if any(target.account == request.account for target in call.notify):
        problem = f"Notices go through this account: take it out of notify in {call.declared_in}."
        raise TrilogueError(Code.CONFLICT, problem)
    async with call.accounts.stopped(request.account):
        doors = call.services.store.read(endpoints.listed, request.account)
        done = await call.change(request.operation_id, account_edits.delete, *arguments)
        for key in (request.account, *(secret_key(endpoint.slug) for endpoint in doors)):
            await call.keyring.file(key, None)
        return done
