"""Changes to routes, and applying the declared accounts and routes at start-up."""

from collections.abc import Mapping, Sequence

import attrs

from trilogue.domain import routes
from trilogue.domain.accounts import Account, AccountRecord
from trilogue.domain.errors import Code, TrilogueError, check_revision, declared
from trilogue.domain.routes import Route, RouteRecord
from trilogue.storage import setups
from trilogue.storage.transaction import Tx

from .. import revoking


def create_route(tx: Tx, route: Route) -> RouteRecord:
    setup = setups.require(tx, route.account)
    if not (setup.account.identity and setup.account.identity.proven):
        raise TrilogueError(
            Code.ACCOUNT_UNAVAILABLE,
            f"The account {route.account!r} takes no routes until a refresh proves its identity.",
        )
    if twin := setup.routes.get((route.kind, route.target)):
        raise TrilogueError(Code.CONFLICT, f"The route {twin.id} has that target: edit it instead.")
    record = _save_route(tx, _new_route(tx, route, is_declared=False))
    revoking.publish_setup(tx, route.account)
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
        raise declared("route", declared_in)
    check_revision("The route", record.revision, revision)
    if workspace not in (None, record.workspace):
        raise TrilogueError(Code.CONFLICT, f"The route is in the workspace {record.workspace!r}.")
    if changes is None:
        setups.delete_route(tx, route_id)
    else:
        record = _save_route(tx, routes.revise(record, changes))
    revoking.publish_setup(tx, record.account)
    return record


def declare(tx: Tx, accounts: Mapping[str, Account], wanted: Sequence[Route]) -> None:
    """Make the store agree with the settings. Whatever already does keeps its revision."""
    live = {record.name: record for record in setups.accounts(tx)}
    gone = {record.name: record for record in setups.accounts(tx, deleted=True)}
    for name in live:
        setups.current(tx, name)  # So that only a real change is published as one.
    dropped = [name for name in live if live[name].declared and name not in accounts]
    for name in dropped:
        setups.save_account(tx, live[name], deleted=True)
    for name, account in accounts.items():
        setups.save_account(
            tx, _declared_account(tx, name, account, live.get(name), gone.get(name))
        )

    stored = {(r.account, r.kind, r.target): r for r in setups.routes(tx, None)}
    for route in wanted:
        _declare_route(tx, route, stored.pop((route.account, route.kind, route.target), None))
    for record in stored.values():
        if record.declared or record.account in dropped:
            setups.delete_route(tx, record.id)
    for name in sorted(live.keys() | accounts.keys()):
        setups.drop_expired(tx, name)
        revoking.publish_setup(tx, name)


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
        return attrs.evolve(
            live, observe=account.observe, owners=account.owners, declared=True, receive_only=False
        )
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
        owners=account.owners,
        declared=True,
        receive_only=False,
        revision=earlier.revision + 1 if earlier else 1,
    )


def _declare_route(tx: Tx, route: Route, record: RouteRecord | None) -> None:
    record = record or _save_route(tx, _new_route(tx, route, is_declared=True))
    changes = routes.settings_of(route) | {"declared": True}
    if not setups.declare_enabled(tx, record.id, route.enabled):
        del changes["enabled"]  # An operator's pause of the route outlasts a restart.
    _save_route(tx, routes.revise(record, changes))


def _new_route(tx: Tx, route: Route, is_declared: bool) -> RouteRecord:
    settings = routes.settings_of(route)
    return RouteRecord(id=tx.world.new_id("route"), declared=is_declared, **settings)


def _save_route(tx: Tx, record: RouteRecord) -> RouteRecord:
    routes.validate(record, tx.limits.admission_batch_size)
    setups.save_route(tx, record)
    return record
