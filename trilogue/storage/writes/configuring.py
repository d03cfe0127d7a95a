"""Changes to accounts and routes, from operations and from the declared settings alike."""

from collections.abc import Mapping, Sequence

import attrs

from trilogue.domain import routes
from trilogue.domain.accounts import Account, AccountRecord, Authorization, Identity
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.accounts import AccountSet
from trilogue.domain.routes import Route, RouteRecord

from .. import replies, scopes, setups
from ..transaction import Tx
from . import handling


def set_account(tx: Tx, request: AccountSet) -> AccountRecord:
    record = edited = setups.require(tx, request.account).account
    if request.revision is not None:
        _check_revision(f"The account {record.name!r}", record.revision, request.revision)
    if request.paused is not None:
        edited = attrs.evolve(edited, paused=request.paused)
    if request.connected is not None:
        intent = "connected" if request.connected else "disconnected"
        edited = attrs.evolve(edited, connection=intent)  # type: ignore[arg-type]
    if edited != record:
        edited = attrs.evolve(edited, revision=record.revision + 1)
        setups.save_account(tx, edited)
        _publish(tx, record.name)
    return edited


def record_check(tx: Tx, name: str, verdict: Identity | Authorization) -> None:
    """Store what the platform said of an account's credentials. An identity never changes."""
    record = setups.require(tx, name).account
    if isinstance(verdict, Authorization):
        checked = attrs.evolve(record, authorization=verdict)
    elif problem := _identity_problem(tx, record, verdict):
        checked = attrs.evolve(record, authorization=Authorization("failed", problem))
    else:
        checked = attrs.evolve(record, identity=verdict, authorization=Authorization("ready"))
    if checked != record:
        setups.save_account(tx, checked)
        _publish(tx, name)


def _identity_problem(tx: Tx, record: AccountRecord, identity: Identity) -> str | None:
    if record.identity and record.identity.id != identity.id:
        return (
            f"{Code.IDENTITY_MISMATCH}: these credentials are {identity.id}'s, but the account's "
            f"history is {record.identity.id}'s. Give the new identity a new account name."
        )
    for other in setups.accounts(tx):
        is_rival = other.name != record.name and other.platform == record.platform
        if is_rival and other.identity and other.identity.id == identity.id:
            return f"{Code.ACCOUNT_EXISTS}: the account {other.name!r} already has this identity."
    return None


def create_route(tx: Tx, route: Route) -> RouteRecord:
    setup = setups.require(tx, route.account)
    if setup.account.identity is None:
        raise TrilogueError(
            Code.ACCOUNT_UNAVAILABLE,
            f"The account {route.account!r} takes no routes until a refresh proves its identity.",
        )
    if twin := setup.routes.get((route.kind, route.target)):
        raise TrilogueError(Code.CONFLICT, f"The route {twin.id} has that target: edit it instead.")
    record = _save_route(tx, _new_route(tx, route, declared=False))
    _publish(tx, route.account)
    return record


def edit_route(
    tx: Tx,
    route_id: str,
    revision: int,
    workspace: str | None,
    changes: Mapping[str, object] | None,
    declared_in: str,
) -> RouteRecord:
    """Apply `changes` to a route, or with `None` delete it, if it is still as the caller saw it."""
    record = setups.route(tx, route_id)
    if record.declared and (changes is None or changes.keys() - {"enabled"}):
        raise TrilogueError(
            Code.DECLARED, f"This route belongs to {declared_in}: change it there and restart."
        )
    _check_revision("The route", record.revision, revision)
    if workspace not in (None, record.workspace):
        raise TrilogueError(Code.CONFLICT, f"The route is in the workspace {record.workspace!r}.")
    if changes is None:
        setups.delete_route(tx, route_id)
    else:
        record = _save_route(tx, routes.revise(record, changes))
    _publish(tx, record.account)
    return record


def declare(tx: Tx, accounts: Mapping[str, Account], declared: Sequence[Route]) -> None:
    """Make the store agree with the settings. Whatever already does keeps its revision."""
    live = {record.name: record for record in setups.accounts(tx)}
    gone = {record.name: record for record in setups.accounts(tx, deleted=True)}
    for name in live.keys() - accounts.keys():
        setups.save_account(tx, live[name], deleted=True)
    for name, account in accounts.items():
        setups.save_account(
            tx, _declared_account(tx, name, account, live.get(name), gone.get(name))
        )

    stored = {(r.account, r.kind, r.target): r for r in setups.routes(tx, None)}
    for route in declared:
        _declare_route(tx, route, stored.pop((route.account, route.kind, route.target), None))
    for record in stored.values():
        if record.declared or record.account not in accounts:
            setups.delete_route(tx, record.id)
    for name in sorted(live.keys() | accounts.keys()):
        _publish(tx, name)


def _declared_account(
    tx: Tx, name: str, account: Account, live: AccountRecord | None, gone: AccountRecord | None
) -> AccountRecord:
    options, earlier = dict(account.options), live or gone
    if earlier and earlier.identity and earlier.platform != account.platform:
        raise TrilogueError(
            Code.CONFIG_INVALID,
            f"The account {name!r} has history on {earlier.platform}: "
            f"give the {account.platform} account another name.",
        )
    if live and (live.platform, live.options) == (account.platform, options):
        return attrs.evolve(live, observe=account.observe)
    base = live or AccountRecord(
        name=name,
        platform=account.platform,
        options=options,
        identity=gone.identity if gone else None,
        created_at=tx.now,
    )
    return attrs.evolve(
        base,
        platform=account.platform,
        options=options,
        observe=account.observe,
        revision=earlier.revision + 1 if earlier else 1,
    )


def _declare_route(tx: Tx, route: Route, record: RouteRecord | None) -> None:
    record = record or _save_route(tx, _new_route(tx, route, declared=True))
    changes = routes.settings_of(route) | {"declared": True}
    if not setups.declare_enabled(tx, record.id, route.enabled):
        del changes["enabled"]  # An operator's pause of the route outlasts a restart.
    _save_route(tx, routes.revise(record, changes))


def _new_route(tx: Tx, route: Route, declared: bool) -> RouteRecord:
    settings = routes.settings_of(route)
    return RouteRecord(id=tx.world.new_id("route"), declared=declared, **settings)


def _save_route(tx: Tx, record: RouteRecord) -> RouteRecord:
    routes.validate(record, tx.limits.admission_batch_size)
    setups.save_route(tx, record)
    return record


def _check_revision(subject: str, actual: int, expected: int) -> None:
    if actual != expected:
        raise TrilogueError(
            Code.CONFLICT, f"{subject} is at revision {actual}, not {expected}: read it again."
        )


def _publish(tx: Tx, account: str) -> None:
    """Revoke at once what the change has voided, so that undoing the change cannot revive it."""
    setups.refresh(tx, account)
    for scope_id in replies.unsettled_scopes(tx, account):
        scope = scopes.get(tx, scope_id)
        if handling.revoke_void_replies(tx, scope):
            scopes.save(tx, scope)
