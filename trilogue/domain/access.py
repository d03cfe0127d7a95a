"""Who is calling, and what each role may do."""

from typing import Literal

import attrs

from .errors import Code, TrilogueError

Role = Literal["admin", "staff", "read-only"]

ADMINS: frozenset[Role] = frozenset({"admin"})
STAFF: frozenset[Role] = frozenset({"admin", "staff"})
"""Those who may act in conversations."""
INSPECTORS: frozenset[Role] = frozenset({"admin", "read-only"})
"""Those who may read the configuration."""
EVERYONE: frozenset[Role] = frozenset({"admin", "staff", "read-only"})


@attrs.frozen
class Caller:
    name: str
    """Recorded with its sends and pauses. Read marks are kept by it."""
    role: Role = "admin"
    account: str | None = None
    """The one account that it is limited to, if any."""

    def sees(self, account: str) -> bool:
        return self.account in (None, account)

    def check_role(self, roles: frozenset[Role], what: str) -> None:
        if self.role not in roles:
            allowed = " or ".join(sorted(roles))
            raise TrilogueError(
                Code.FORBIDDEN, f"{what} needs the role {allowed}, not {self.role}."
            )

    def check_account(self, account: str | None) -> None:
        """`None` stands for something that concerns every account."""
        if self.account not in (None, account):
            raise TrilogueError(Code.FORBIDDEN, f"This caller is limited to {self.account!r}.")


HOST = Caller("host")
NOTIFIER = "notify"
RESERVED_NAMES = frozenset({"admin", HOST.name, NOTIFIER})
