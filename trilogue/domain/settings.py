"""The runtime's own settings, and the sources of time and chance that it draws on."""

import os
import random
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import attrs
import msgspec

from .shapes import duration


def _optional_id(value: str | int | None) -> str | None:
    return None if value is None else str(value)


@attrs.frozen
class Workspace:
    """A named owner of sessions. Its folder holds instructions, skills and files to look up."""

    folder: Path | str | None = None


@attrs.frozen(kw_only=True)
class Limits:
    admission_batch_size: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1000
    """The most messages that an agent is given at once."""
    reply_ttl: float = attrs.field(default=3600.0, converter=duration)
    """A reply that could not leave within this time expires, and is flagged."""
    send_timeout: float = attrs.field(default=30.0, converter=duration)
    idle_after: float = attrs.field(default=30.0, converter=duration)
    """How long a quiet conversation keeps its actor."""
    max_live_conversations: Annotated[int, msgspec.Meta(ge=1)] = 2000
    """For each account and preset. Any more wait their turn on disk."""
    drain_timeout: float = attrs.field(default=8.0, converter=duration)
    """How long running turns and sends get to finish at shutdown."""
    retention: float = attrs.field(default=7 * 86400.0, converter=duration)
    """How long events are kept for subscribers that resume, and sent files for the console."""
    max_file_size: Annotated[int, msgspec.Meta(ge=1, le=100 * 2**20)] = 20 * 2**20
    """In bytes: for one file that is fetched, and for all the files of one reply."""
    account_setup_ttl: float = attrs.field(default=300.0, converter=duration)
    """How long a previewed account waits to be confirmed."""


@attrs.frozen(kw_only=True)
class Notify:
    """Where to tell the operator of flags and failures: one chat of an account, or a webhook."""

    account: str | None = None
    conversation: str | None = attrs.field(default=None, converter=_optional_id)
    webhook_env: str | None = None
    """The variable that holds the webhook's URL, which often has a secret in it."""


@attrs.frozen(kw_only=True)
class World:
    """Everything that differs from run to run, so that a test can fix it."""

    now: Callable[[], float] = time.time
    chance: random.Random = attrs.field(factory=random.Random)
    """For ids and jitter, never for secrets."""
    environ: Mapping[str, str] = attrs.field(default=os.environ, repr=False)
    threads: bool = True
    """If false the store does all its work inline, as a mock clock needs."""
    vfs: str | None = None
    """The SQLite VFS to open the store through."""

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{self.chance.getrandbits(64):016x}"
