"""Who is calling, and what each role may do."""

from typing import Literal

import attrs

from .errors import Code, TrilogueError

Role = Literal["admin", "staff", "read-only", "messenger"]
"""Of a named token."""
CallerRole = Literal[Role, "session"]

Right = Literal[
    "work",  # Any free session that is alive.
    "delegate",  # It may start and prompt other sessions.
    "imports",  # Its preset grants it tools of an imported server.
    "simulate",  # Its workspace has a simulation target.
    "simulating",  # It plays the user of a running simulation.
]

NOBODY: frozenset[CallerRole] = frozenset()
MESSENGERS: frozenset[CallerRole] = frozenset({"admin", "messenger"})
"""Those who may write to an account's owners."""
ADMINS: frozenset[CallerRole] = frozenset({"admin"})
STAFF: frozenset[CallerRole] = frozenset({"admin", "staff"})
"""Those who may act in conversations."""
INSPECTORS: frozenset[CallerRole] = frozenset({"admin", "read-only"})
"""Those who may read the configuration."""
EVERYONE: frozenset[CallerRole] = frozenset({"admin", "staff", "read-only"})


@attrs.frozen
class Caller:
    name: str
    """Recorded with its sends and pauses. Read marks are kept by it."""
    role: CallerRole = "admin"
    account: str | None = None
    """The one account that it is limited to, if any."""
    session: str | None = None
    """The session whose own token this is."""
    rights: frozenset[Right] = frozenset()

    def sees(self, account: str) -> bool:
        return self.account in (None, account)

    def check_role(self, roles: frozenset[CallerRole], what: str) -> None:
        if self.role not in roles:
            allowed = " or ".join(sorted(roles))
            raise TrilogueError(
                Code.FORBIDDEN, f"{what} needs the role {allowed}, not {self.role}."
            )

    def check_account(self, account: str | None) -> None:
        """`None` stands for something that concerns every account."""
        if self.account not in (None, account):
            raise TrilogueError(Code.FORBIDDEN, f"This caller is limited to {self.account!r}.")
        if account and is_internal(account) and self.role == "staff":
            raise TrilogueError(Code.FORBIDDEN, "Staff can reach only real conversations.")


def is_internal(account: str) -> bool:
    """Whether the runtime made the account for itself. No list or total includes those."""
    return account[:1] == "/"


HOST = Caller("host")
NOTIFIER = "notify"
RESERVED_NAMES = frozenset({"admin", HOST.name, NOTIFIER})
