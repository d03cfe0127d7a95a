"""An account's life: added, checked with its platform, paused or disconnected, and deleted."""

import attrs

from trilogue.domain.access import is_internal
from trilogue.domain.accounts import AccountRecord, Authorization, Identity, authorization_of
from trilogue.domain.errors import Code, TrilogueError, check_revision, declared
from trilogue.domain.requests.accounts import AccountPreview, AccountSet
from trilogue.storage import contacts, endpoints, setups
from trilogue.storage.transaction import Reader, Tx

from .. import revoking


def check_name(name: str) -> None:
    if not 0 < len(name) <= 256 or is_internal(name):
        problem = "An account's name has 1 to 256 characters, and does not start with a slash."
        raise TrilogueError(Code.INVALID, problem)


def check_new(db: Reader, asked: AccountPreview, identity: Identity | None) -> None:
    """Raise unless the account could be added, as far as is known yet."""
    if identity is None:
        check_name(asked.name)
        taken = setups.load(db, asked.name)
        if taken and not (taken.account.receive_only and taken.account.platform == asked.platform):
            raise TrilogueError(Code.ACCOUNT_EXISTS, f"There is an account {asked.name!r} already.")
        return
    check_new(db, asked, None)
    if asked.identity not in (None, identity.id):
        problem = f"These credentials are {identity.id}'s, not {asked.identity}'s."
        raise TrilogueError(Code.IDENTITY_MISMATCH, problem)
    gone = deleted(db, asked.name)
    if gone and gone.identity and gone.platform != asked.platform:
        problem = f"The name {asked.name!r} has history on {gone.platform}: choose another."
        raise TrilogueError(Code.IDENTITY_MISMATCH, problem)
    check_identity(db, _new_record(asked, gone, 0), identity)


def check_identity(db: Reader, record: AccountRecord, identity: Identity) -> None:
    """An account's identity never changes, and no two accounts share one."""
    if record.identity and record.identity.id not in ("", identity.id):
        raise TrilogueError(
            Code.IDENTITY_MISMATCH,
            f"These credentials are {identity.id}'s, but the account's history is "
            f"{record.identity.id}'s. Give the new identity a new account name.",
        )
    for other in setups.accounts(db):
        is_rival = other.name != record.name and other.platform == record.platform
        if is_rival and other.identity and other.identity.id == identity.id != "":
            problem = f"The account {other.name!r} already has this identity."
            raise TrilogueError(Code.ACCOUNT_EXISTS, problem)


def add(tx: Tx, setup_id: str, asked: AccountPreview, identity: Identity) -> AccountRecord:
    check_new(tx, asked, identity)
    receiving = setups.current(tx, asked.name)
    record = _new_record(asked, receiving.account if receiving else deleted(tx, asked.name), tx.now)
    record = attrs.evolve(
        record, setup_id=setup_id, identity=identity, authorization=authorization_of(identity)
    )
    return _save(tx, record)


def confirmed(tx: Tx, setup_id: str) -> AccountRecord:
    """The account that a setup which is no longer in memory has made."""
    for record in setups.accounts(tx):
        if record.setup_id == setup_id:
            return record
    raise TrilogueError(
        Code.ACCOUNT_SETUP_NOT_FOUND, "That setup has expired or was cancelled: preview it again."
    )


def set_intent(tx: Tx, request: AccountSet) -> AccountRecord:
    record = edited = setups.require(tx, request.account).account
    if request.revision is not None:
        check_revision(f"The account {record.name!r}", record.revision, request.revision)
    if request.paused is not None:
        edited = attrs.evolve(edited, paused=request.paused)
    if request.connected is not None:
        edited = attrs.evolve(
            edited, connection="connected" if request.connected else "disconnected"
        )
    return (
        record
        if edited == record
        else _save(tx, attrs.evolve(edited, revision=record.revision + 1))
    )


def record_check(tx: Tx, name: str, verdict: Identity | Authorization) -> AccountRecord:
    """Store what the platform said of an account's credentials."""
    record = checked = setups.require(tx, name).account
    if isinstance(verdict, Identity):
        try:
            check_identity(tx, record, verdict)
            was_proven = record.identity and record.identity.id and record.identity.proven
            identity = attrs.evolve(verdict, proven=verdict.proven or bool(was_proven))
            checked, verdict = attrs.evolve(record, identity=identity), authorization_of(identity)
        except TrilogueError as error:
            verdict = Authorization("failed", f"{error.code}: {error.message}")
    checked = attrs.evolve(checked, authorization=verdict)
    return record if checked == record else _save(tx, checked)


def editable(db: Reader, name: str, revision: int | None, declared_in: str) -> AccountRecord:
    record = setups.get(db, name).account
    if record.declared:
        raise declared("account", declared_in)
    if revision is not None:
        check_revision(f"The account {name!r}", record.revision, revision)
    return record


def deletable(db: Reader, name: str, revision: int, declared_in: str) -> AccountRecord:
    if any(endpoint.declared for endpoint in endpoints.listed(db, name)):
        raise declared("account's endpoint", declared_in)
    return editable(db, name, revision, declared_in)


def delete(tx: Tx, name: str, revision: int, declared_in: str) -> None:
    setups.save_account(tx, deletable(tx, name, revision, declared_in), deleted=True)
    for route in setups.routes(tx, name):
        setups.delete_route(tx, route.id)
    for endpoint in endpoints.listed(tx, name):
        endpoints.delete(tx, endpoint.slug)
    contacts.forget(tx, name)
    revoking.publish_setup(tx, name)


def deleted(db: Reader, name: str) -> AccountRecord | None:
    return next((each for each in setups.accounts(db, deleted=True) if each.name == name), None)


def _new_record(asked: AccountPreview, gone: AccountRecord | None, now: float) -> AccountRecord:
    return AccountRecord(
        name=asked.name,
        platform=asked.platform,
        options=asked.options,
        observe=asked.observe,
        declared=False,
        revision=gone.revision + 1 if gone else 1,
        identity=gone.identity if gone else None,
        created_at=now,
    )


def _save(tx: Tx, record: AccountRecord) -> AccountRecord:
    setups.save_account(tx, record)
    revoking.publish_setup(tx, record.name)
    return record
