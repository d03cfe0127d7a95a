"""`trilogue status`: whether work is progressing, and what needs a person."""

import time
from typing import Any

import msgspec

from trilogue.api.client import Client
from trilogue.domain.access import INSPECTORS
from trilogue.domain.views import AccountStatus
from trilogue.supervision import open_plain_nursery

from .tables import show_table
from .terminal import print_json, say

_MOST_COUNTED = 1000
_AT_ONCE = 4


async def show_status(client: Client, as_json: bool) -> int:
    """Returns the exit status. A token that may not inspect the runtime sees its accounts only."""
    caller = await client.caller_get()
    may_inspect = caller.role in INSPECTORS and caller.account is None
    report = await client.runtime_status() if may_inspect else None
    accounts = await _summaries(client, (await client.account_list()).items)
    facts: dict[str, Any] = {"accounts": accounts}
    if report:
        facts |= {"version": report.version, "started_at": report.started_at}
        facts |= {"healthy": not report.problems, "problems": report.problems}
        facts["permission_requests"] = len((await client.permissions_list()).items)
    if as_json:
        print_json(facts)
    else:
        if report:
            health = ("not healthy", "bold red") if report.problems else ("healthy", "bold green")
            uptime = _roughly(time.time() - report.started_at)
            say(f"Trilogue {report.version}, up for {uptime}: ", health)
            for problem in report.problems:
                say((f"  {problem}", "red"))
            if asking := facts["permission_requests"]:
                say(
                    (f"  Permission requests: {asking}. See `trilogue permissions list`.", "yellow")
                )
            say()
        show_table(list(map(_row, accounts)))
    return int(bool(report and report.problems))


async def _summaries(client: Client, accounts: list[AccountStatus]) -> list[dict[str, Any]]:
    """A few at once, so that their round trips overlap."""
    found, remaining = {}, iter(accounts)

    async def work() -> None:
        for account in remaining:
            found[account.name] = await _summary(client, account)

    async with open_plain_nursery() as nursery:
        for _ in range(_AT_ONCE):
            nursery.start_soon(work)
    return [found[account.name] for account in accounts]


async def _summary(client: Client, account: AccountStatus) -> dict[str, Any]:
    flagged = await client.customer_list(account=account.name, needs_you=True, limit=_MOST_COUNTED)
    day = (await client.traffic_get(account=account.name)).buckets
    return {
        **msgspec.to_builtins(account),
        "needs_you": len(flagged.items),
        "received_24h": sum(bucket.received for bucket in day),
        "sent_24h": sum(bucket.sent_by_agent + bucket.sent_by_hand for bucket in day),
    }


def _row(account: dict[str, Any]) -> dict[str, Any]:
    listener, waited, flagged = (
        account[k] for k in ("listener", "oldest_waiting_age", "needs_you")
    )
    polled = listener["last_poll_at"]
    return {
        "account": account["name"],
        "platform": account["platform"],
        "listener": listener["state"],
        "last_poll": polled and f"{_roughly(time.time() - polled)} ago",
        "oldest_waiting": waited and _roughly(waited),
        "needs_you": f"{flagged}+" if flagged == _MOST_COUNTED else flagged,
        "in_24h": account["received_24h"],
        "out_24h": account["sent_24h"],
        "reason": account["authorization"]["reason"] or listener["reason"],
    }


def _roughly(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
