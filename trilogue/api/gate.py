"""Who is calling. Being on loopback proves nothing."""

import hmac
import math
import secrets
import time
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable

import attrs
import trio
from starlette.requests import HTTPConnection

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError

from . import signin
from .served import Served

Authenticate = Callable[[HTTPConnection], Awaitable[Caller | str | None]]

ADMIN = Caller("admin")
TICKET_LIFETIME = 30
MAX_TICKETS = 2000
"""Unspent, for each caller."""


@attrs.frozen
class Grant:
    """A caller that has been recognized."""

    caller: Caller
    expires_at: float = math.inf
    token: str | None = attrs.field(default=None, repr=False)
    """Absent when the host vouched for the caller."""


@attrs.frozen
class _Ticket:
    grant: Grant
    deadline: float


class Gate:
    """Turns tokens, sign-in codes, tickets and a host's own word into grants."""

    def __init__(
        self, runtime: Served, admin_token: str | None, authenticate: Authenticate | None
    ) -> None:
        self._runtime, self._admin_token, self._authenticate = runtime, admin_token, authenticate
        self._tickets: OrderedDict[str, _Ticket] = OrderedDict()
        self._unspent: Counter[Caller] = Counter()

    async def admit(self, request: HTTPConnection) -> Grant:
        if request.scope["type"] == "websocket" and "ticket" in request.query_params:
            return self._redeem(request.query_params["ticket"])
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (grant := self._grant_for(token.strip())):
            return grant
        if self._authenticate and (caller := await self._authenticate(request)):
            return Grant(Caller(caller) if isinstance(caller, str) else caller)
        advice = "Send a valid token in the header 'Authorization: Bearer <token>'."
        raise TrilogueError(Code.UNAUTHORIZED, advice)

    def sign_in(self, code: str) -> str:
        """Trade the code of a sign-in link for a console token."""
        key, now = self._admin_token, time.time()
        if not (key and signin.valid_until("code", key, code, now)):
            problem = "This sign-in link is wrong or has expired. Get a new one, or use a token."
            raise TrilogueError(Code.UNAUTHORIZED, problem)
        return signin.issue("console", key, now)

    def issue_ticket(self, grant: Grant) -> str:
        """A browser cannot give a websocket a header, and a token must stay out of URLs."""
        self._forget_expired()
        if self._unspent[grant.caller] >= MAX_TICKETS:
            problem = f"This caller already has {MAX_TICKETS:,} unspent tickets."
            raise TrilogueError(Code.TOO_MANY, problem)
        ticket = secrets.token_urlsafe(24)
        self._tickets[ticket] = _Ticket(grant, trio.current_time() + TICKET_LIFETIME)
        self._unspent[grant.caller] += 1
        return ticket

    def recheck(self, grant: Grant) -> Caller:
        """The caller as it may act now."""
        if current := grant if grant.token is None else self._grant_for(grant.token):
            return current.caller
        raise TrilogueError(Code.UNAUTHORIZED, "The token has been revoked, or has expired.")

    def _grant_for(self, token: str) -> Grant | None:
        if key := self._admin_token:
            if hmac.compare_digest(token.encode(), key.encode()):
                return Grant(ADMIN, token=token)
            if expiry := signin.valid_until("console", key, token, time.time()):
                return Grant(ADMIN, expiry, token)
        caller = self._runtime.authenticate(token)
        return Grant(caller, token=token) if caller else None

    def _redeem(self, ticket: str) -> Grant:
        self._forget_expired()
        if ticket in self._tickets:
            grant = self._spend(ticket)
            self.recheck(grant)
            return grant
        problem = "This ticket is wrong, spent or expired. Get another from /api/ticket."
        raise TrilogueError(Code.UNAUTHORIZED, problem)

    def _forget_expired(self) -> None:
        while oldest := next(iter(self._tickets), None):
            if self._tickets[oldest].deadline > trio.current_time():
                return
            self._spend(oldest)

    def _spend(self, ticket: str) -> Grant:
        grant = self._tickets.pop(ticket).grant
        self._unspent -= Counter([grant.caller])
        return grant
