"""What the runtime keeps about a harness's session, and what the harness asks leave to do."""

from collections.abc import Sequence

import attrs


@attrs.frozen
class Standing:
    """How much of a session's log its harness has been given."""

    id: str | None = None
    """The harness's own, for the session."""
    offered: int = 0
    """Inputs ahead of this position may have reached it. No later one has."""
    before: int = 0
    """The same, before the last prompt."""
    briefed: str = ""
    """A digest of the instructions that it has."""

    def withdrawn(self) -> "Standing":
        """As it stands if the last prompt never arrived."""
        return Standing(self.id, self.before, self.before)


@attrs.frozen
class PermissionOption:
    optionId: str
    name: str
    kind: str
    """One of allow_once, allow_always, reject_once and reject_always."""


@attrs.frozen(kw_only=True)
class Permission:
    """A harness's request to make a tool call. Its words are the harness's own."""

    id: str
    sessionId: str
    account: str | None
    """With `conversation`, absent for a free session."""
    conversation: str | None
    title: str
    kind: str
    arguments: str
    options: tuple[PermissionOption, ...]
    asked_at: float


@attrs.frozen(kw_only=True)
class PermissionAnswer:
    id: str
    sessionId: str
    optionId: str | None


def option_for(
    options: Sequence[PermissionOption], allow: bool, always: bool = False
) -> str | None:
    """Never a lasting choice in place of a single one."""
    kind = f"{'allow' if allow else 'reject'}_{'always' if always else 'once'}"
    return next((option.optionId for option in options if option.kind == kind), None)
