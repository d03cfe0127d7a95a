"""What a harness's session is made from, and what it needs of the runtime between turns too."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import attrs

from trilogue.domain.entries import UserMessage
from trilogue.domain.harnesses import PermissionOption, Standing
from trilogue.domain.secrets import Secret, Secrets

from ..preset import Preset
from ..slots import Slots
from ..tools import Tool
from .harness import Harness


@attrs.frozen(kw_only=True)
class Recipe:
    """Stands in for an agent, since each session runs a harness of its own."""

    name: str
    harness: Harness
    credentials: Mapping[str, Secret]
    preset: Preset = attrs.field(factory=Preset)
    tools: Sequence[Tool] = ()
    steerable: set[str]
    """The names of the harnesses that have said that they can be steered."""
    options: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class Place:
    """Where one session's harness runs, and how it reaches us."""

    home: Path
    folder: Path
    owns_folder: bool
    credentials: Mapping[str, Secret]
    gateway_url: str | None
    token: Secret
    secrets: Secrets
    wake_after: float | None
    browser_command: Sequence[str]
    slots: Slots
    slot_limit: int

    def redact(self, text: str) -> str:
        return self.secrets.redact(text).replace(self.token.reveal(), "[secret]")


class Host(Protocol):
    @property
    def place(self) -> Place: ...

    @property
    def standing(self) -> Standing: ...

    @property
    def is_stopping(self) -> bool: ...

    async def remember(self, standing: Standing) -> None: ...

    def unoffered(self) -> list[tuple[int, UserMessage]]:
        """The stored inputs that the harness was never given, with their positions."""

    def lend(self, tools: Mapping[str, Tool]) -> None: ...

    async def ask(
        self, title: str, kind: str, arguments: str, options: Sequence[PermissionOption]
    ) -> str | None:
        """Wait for the operator to choose an option, or to refuse where there is none for that."""

    async def prompt(self, text: str) -> None:
        """Queue a turn with these words of the runtime's."""
