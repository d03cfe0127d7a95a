"""Whether pushes can reach the daemon, and nothing else can. No token goes to the public URL."""

import contextlib
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import attrs

from trilogue.transports.http import HttpClient, Response
from trilogue.transports.protocol import TransportError

from ..config import Server
from .findings import Finding, Findings

_SUBJECT = "public_url"
_CANNOT_POLL = ("whatsapp", "slack")  # The rest poll, or may be pushed to from this machine.


@attrs.frozen
class Webhook:
    slug: str
    platform: str
    options: Mapping[str, Any] = attrs.field(factory=dict)
    """Of its account, if it is the account's own."""

    @property
    def path(self) -> str:
        return f"/inbound/{quote(self.slug, safe='')}"


async def check_webhooks(server: Server, webhooks: list[Webhook], running: bool) -> Findings:
    if server.public_url is None:
        for webhook in webhooks:
            if "webhook_url" not in webhook.options:
                yield _without_address(webhook, server)
    elif not running:
        yield Finding("note", _SUBJECT, "It can be checked only while the daemon is running.")
    else:
        async with contextlib.aclosing(HttpClient()) as http:
            try:
                problems = await _problems(http, server.public_url, webhooks)
            except TransportError as error:
                problems = [f"{server.public_url} cannot be reached from here: {error}."]
        for problem in problems:
            yield Finding("problem", _SUBJECT, problem)
        if not problems:
            refusal = ", refuses unsigned ones," if webhooks else ""
            good = f"{server.public_url} takes pushes{refusal} and hides the API and the console."
            yield Finding("ok", _SUBJECT, good)


def _without_address(webhook: Webhook, server: Server) -> Finding:
    subject = f"webhook {webhook.slug}"
    if server.public_listen:
        return Finding("note", subject, "Set public_url under [server], so that it can be checked.")
    advice = "Set public_listen and public_url under [server], behind an HTTPS proxy."
    if webhook.platform in _CANNOT_POLL:
        return Finding("problem", subject, f"It has no public address to be pushed to. {advice}")
    return Finding("note", subject, f"It has no public address. If it needs one: {advice}")


async def _problems(http: HttpClient, url: str, webhooks: list[Webhook]) -> list[str]:
    async def post(path: str) -> Response:
        return await http.request("POST", url + path, json={}, timeout=10)

    problems = []
    unknown = await post(f"/inbound/doctor-{secrets.token_hex(8)}")
    if b"unknown_inbound_endpoint" not in unknown.body:
        problem = f"{url}/inbound/ is not answered by Trilogue (HTTP {unknown.status})."
        problems.append(f"{problem} Have your proxy pass it to public_listen.")
    else:
        for webhook in webhooks:
            if fault := _fault_in(await post(webhook.path)):
                problems.append(f"{url}{webhook.path} {fault}.")
    exposed = {
        "API": b"IM_UNAUTHORIZED" in (await post("/api/caller_get")).body,
        "console": b"console/main.js" in (await http.request("GET", f"{url}/", timeout=10)).body,
    }
    if parts := " and the ".join(part for part, is_exposed in exposed.items() if is_exposed):
        problems.append(f"{url} exposes the {parts}. Point it at public_listen, not listen.")
    return problems


def _fault_in(unsigned: Response) -> str | None:
    if unsigned.status == 404:
        return "is not found there, so the address may lead to another daemon"
    if unsigned.status < 300:
        return "takes an unsigned push. Check that your proxy adds no token"
    return (
        None
        if unsigned.status == 401
        else f"answers an unsigned push with {unsigned.status}, not 401"
    )
