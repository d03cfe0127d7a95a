"""Adding and removing webhook endpoints, with the accounts that exist only to receive from one."""

from collections.abc import Mapping

import attrs

from trilogue.domain.accounts import without_credentials
from trilogue.domain.endpoints import Endpoint, EndpointRecord, EndpointSettings
from trilogue.domain.errors import Code, TrilogueError, declared
from trilogue.domain.views import Deleted
from trilogue.storage import endpoints, setups
from trilogue.storage.transaction import Reader, Tx

from .. import revoking
from . import account_edits

_NEUTRAL = frozenset({"generic", "native", "agentpush"})
"""Dialects that give a source and a contact, which any account can read."""


def check(db: Reader, slug: str, wanted: EndpointSettings, declared_in: str | None) -> None:
    """Raise unless the endpoint could be saved. Only the settings may replace one of their own."""
    if declared_in and (old := endpoints.get(db, slug)) and old.declared:
        raise declared("endpoint", declared_in)
    setup = setups.load(db, wanted.alias)
    if setup is None:
        account_edits.check_name(wanted.alias)
        gone = account_edits.deleted(db, wanted.alias)
        if gone and gone.identity and (gone.identity.id or gone.platform != wanted.provider):
            problem = f"The name {gone.name!r} has a deleted account's history: choose another."
            raise TrilogueError(Code.IDENTITY_MISMATCH, problem)
    elif wanted.provider not in _NEUTRAL and wanted.provider != setup.account.platform:
        problem = f"The account {wanted.alias!r} is on {setup.account.platform}"
        raise TrilogueError(Code.INVALID, f"{problem}, so it cannot read {wanted.provider} pushes.")


def save(
    tx: Tx, slug: str, wanted: EndpointSettings, has_secret: bool, declared_in: str | None
) -> EndpointRecord:
    check(tx, slug, wanted, declared_in)
    ensure_account(tx, wanted)
    old = endpoints.get(tx, slug)
    record = EndpointRecord(
        **{name: getattr(wanted, name) for name in attrs.fields_dict(EndpointSettings)},
        slug=slug,
        has_secret=has_secret,
        declared=declared_in is None,
        createdTs=old.createdTs if old else int(tx.now * 1000),
        lastSeenTs=old.lastSeenTs if old else None,
    )
    endpoints.save(tx, record)
    for account in sorted({record.alias, (old or record).alias}):
        revoking.publish_setup(tx, account)
    return record


def ensure_account(tx: Tx, wanted: EndpointSettings) -> None:
    if setups.current(tx, wanted.alias) is None:
        check(tx, "", wanted, None)
        gone = account_edits.deleted(tx, wanted.alias)
        revision = gone.revision + 1 if gone else 1
        setups.save_account(
            tx, without_credentials(wanted.alias, wanted.provider, tx.now, revision)
        )
        setups.refresh(tx, wanted.alias)


def delete(tx: Tx, slug: str, declared_in: str | None) -> Deleted:
    if record := endpoints.get(tx, slug):
        if declared_in and record.declared:
            raise declared("endpoint", declared_in)
        endpoints.delete(tx, slug)
        revoking.publish_setup(tx, record.alias)
    return Deleted(record is not None)


def declare(tx: Tx, wanted: Mapping[str, Endpoint]) -> None:
    """Make the store agree with the settings."""
    for record in endpoints.listed(tx):
        is_orphan = setups.current(tx, record.alias) is None
        if (record.declared or is_orphan) and record.slug not in wanted:
            delete(tx, record.slug, None)
    for slug, endpoint in wanted.items():
        save(tx, slug, endpoint, endpoint.secret_env is not None, None)
