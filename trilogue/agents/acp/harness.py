"""How to run a harness, and who may be given one."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

import attrs
import msgspec

from trilogue.domain.errors import Code, TrilogueError

Command = Annotated[Sequence[str], msgspec.Meta(min_length=1)]


@attrs.frozen(kw_only=True)
class Harness:
    """A program that speaks the Agent Client Protocol on its standard input and output."""

    command: Command
    env: Mapping[str, str] = attrs.field(factory=dict)
    """Its variables, as they are to be set."""
    secrets_env: Mapping[str, str] = attrs.field(factory=dict)
    """For each variable of its that holds a secret, the one of ours to take it from."""
    sandbox: Sequence[str] = ()
    """Goes in front of the command, to confine it."""


def check_name(name: str) -> None:
    """It names a folder."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        problem = "A name has up to 64 letters, digits, dots, hyphens and underscores."
        raise TrilogueError(Code.CONFIG_INVALID, problem)


def check_exposure(harness: Harness | None, allow_from: Sequence[str] | None) -> None:
    """Refuse to let strangers instruct a harness, or with `None` a browser.

    Either has the full power of the daemon's user.
    """
    if not allow_from:
        problem = "Name in 'allow_from' those who may talk to it."
    elif "*" in allow_from and not (harness and harness.sandbox):
        problem = "To let everyone talk to it, it must be a harness with a 'sandbox' command."
    else:
        return
    raise TrilogueError(
        Code.CONFIG_INVALID, f"The agent can run commands and touch files. {problem}"
    )
