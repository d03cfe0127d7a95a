"""The JSON bodies that only HTTP has. The server, the client and OpenAPI share them."""

import attrs

from trilogue.domain.errors import Code


@attrs.frozen
class Cause:
    code: Code
    message: str


@attrs.frozen
class Failure:
    error: Cause


@attrs.frozen
class Healthy:
    healthy: bool


@attrs.frozen
class SignIn:
    """Trade the code of a sign-in link for the console's token."""

    code: str = attrs.field(repr=False)


@attrs.frozen
class SignedIn:
    token: str = attrs.field(repr=False)


@attrs.frozen
class TicketCreate:
    """Get a ticket that opens /events once, for a client that cannot send it a header."""


@attrs.frozen
class Ticket:
    ticket: str = attrs.field(repr=False)
    expires_in: int
    """Seconds."""
