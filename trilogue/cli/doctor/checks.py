"""The checks of accounts: by a running daemon, or else by asking each platform."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from trilogue.api.client import Client
from trilogue.domain.accounts import Account, AccountRecord, Identity, authorization_of
from trilogue.domain.endpoints import EndpointSettings
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import Secrets
from trilogue.domain.views import AccountStatus
from trilogue.storage import setups
from trilogue.storage.credentials import Credentials

from ..config import Config
from ..folder import Address
from .findings import Finding, Findings, not_tried
from .probes import probe_account
from .programs import server_as_the_daemon_sees
from .stored import read_stored
from .webhooks import Webhook, check_webhooks


async def check_daemon(config: Config, address: Address) -> Findings:
    """The daemon's own view. Only a listener can notice another program polling its account."""
    async with Client(address.url, address.token, timeout=10) as client:
        report, accounts = await client.runtime_status(), await client.account_list()
        endpoints, servers = await client.inbound_endpoint_list(), await client.mcp_imported_list()
    if not report.problems:
        yield Finding("ok", "daemon", f"Running at {address.url}, and healthy.")
    for problem in report.problems:
        yield Finding("problem", "daemon", problem)
    for account in accounts.items:
        yield (seen := _as_the_daemon_sees(account))
        if seen.result == "ok":
            for problem in await _diagnosis(account, config.data_dir):
                yield Finding("problem", seen.subject, f"{problem}.")
    for server in servers.items:
        yield server_as_the_daemon_sees(server)
    own = [Webhook(a.name, a.platform, a.options) for a in accounts.items if a.has_webhook]
    webhooks = _with_endpoints(own, {endpoint.slug: endpoint for endpoint in endpoints.items})
    async for finding in check_webhooks(config.server, webhooks, running=True):
        yield finding


async def _diagnosis(account: AccountStatus, data_dir: Path) -> Sequence[str]:
    """What a running listener would not notice, if this shell has the account's credentials."""
    try:
        filed = None if account.declared else Credentials(data_dir).get(account.name) or {}
        probe = probe_account(account.platform, account.options, filed, Secrets(os.environ))
        _, problems, _ = await probe
    except TrilogueError:
        return ()
    return problems


def _with_endpoints(own: list[Webhook], endpoints: Mapping[str, EndpointSettings]) -> list[Webhook]:
    """An endpoint takes the place of the webhook of an account with its name."""
    enabled = [Webhook(slug, each.provider) for slug, each in endpoints.items() if each.enabled]
    return [webhook for webhook in own if webhook.slug not in endpoints] + enabled


def _as_the_daemon_sees(account: AccountStatus) -> Finding:
    subject, listener = f"account {account.name}", account.listener
    if account.authorization.state in ("required", "failed"):
        return Finding("problem", subject, f"{account.authorization.reason}.")
    state = f"Its listener is {': '.join(filter(None, [listener.state, listener.reason]))}."
    if listener.state in ("reconnecting", "failed"):
        return Finding("problem", subject, state)
    return Finding("ok" if listener.state == "running" else "note", subject, state)


async def check_accounts(config: Config) -> Findings:
    """With no daemon to ask: the config's accounts, and those that were added while it ran."""
    stored = {record.name: record for record in read_stored(config.data_dir, setups.accounts)}
    accounts: dict[str, Account | AccountRecord] = {**config.accounts}
    accounts |= {
        name: record
        for name, record in stored.items()
        if not (record.declared or record.receive_only)
    }
    credentials, owners = Credentials(config.data_dir), dict[tuple[str, str], str]()
    own: list[Webhook] = []
    for name, account in accounts.items():
        subject, filed = f"account {name}", None
        if name not in config.accounts:
            filed = credentials.get(name) or {}
        try:
            identity, problems, has_webhook = await probe_account(
                account.platform, account.options, filed, Secrets(os.environ)
            )
        except TrilogueError as error:
            # A mistake in the config's own accounts has been reported with its settings.
            is_known = filed is None and error.code is not Code.ACCOUNT_UNAVAILABLE
            yield not_tried(subject) if is_known else Finding("problem", subject, error.message)
            continue
        problems = list(problems)
        if has_webhook:
            own.append(Webhook(name, account.platform, account.options))
        if (
            identity.id
            and (other := owners.setdefault((account.platform, identity.id), name)) != name
        ):
            problems.append(f"Polling conflict: {other!r} has the same identity. Remove one")
        if name in stored and (first := stored[name].identity) and first.id != identity.id:
            problems.append(f"This name belongs to {first.id}. Give {identity.id} a new one")
        for problem in problems:
            yield Finding("problem", subject, f"{problem}.")
        if not problems:
            yield _as_identified(subject, identity)
    webhooks = _with_endpoints(own, config.endpoints)
    async for finding in check_webhooks(config.server, webhooks, running=False):
        yield finding


def _as_identified(subject: str, identity: Identity) -> Finding:
    if not identity.proven:
        return Finding("note", subject, f"{authorization_of(identity).reason}.")
    if not identity.id:
        return Finding("ok", subject, "Its settings are valid. It has no identity to check.")
    return Finding("ok", subject, f"Signed in as {identity.name} ({identity.id}).")
