"""Flags that many commands share."""

from pathlib import Path
from typing import Annotated

import attrs
from cyclopts import Group, Parameter

DEFAULT_CONFIG = Path("trilogue.toml")


def repeated(name: str, metavar: str, about: str) -> Parameter:
    return Parameter(name=name, metavar=metavar, negative=(), show_default=False, help=about)


Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
Json = Annotated[Switch, Parameter(name="--json", help="Print JSON, for scripts.")]
SecretVariables = Annotated[
    tuple[str, ...],
    repeated(
        "--secret-env",
        "[KEY=]VARIABLE",
        "The environment variable that holds a secret. Without it, you are asked.",
    ),
]
Options = Annotated[
    tuple[str, ...],
    repeated(
        "--option",
        "KEY=VALUE",
        "An option of the harness, or of the platform: `platform list` names those.",
    ),
]

_FINDING = Group("Finding the daemon", sort_key=1)


@Parameter(name="*", group=_FINDING)
@attrs.frozen(kw_only=True)
class Local:
    """A data folder on this machine."""

    config: Annotated[Path | None, Parameter(help="Its config file. [default: trilogue.toml]")] = (
        None
    )
    data_dir: Annotated[Path | None, Parameter(help="Its data folder.")] = None


@Parameter(name="*", group=_FINDING)
@attrs.frozen(kw_only=True)
class Target(Local):
    """A daemon, here or elsewhere."""

    url: Annotated[str | None, Parameter(help="Its URL, with a token in TRILOGUE_TOKEN.")] = None


HERE = Target()
