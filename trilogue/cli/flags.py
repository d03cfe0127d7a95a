"""Flags that many commands share."""

from pathlib import Path
from typing import Annotated

import attrs
from cyclopts import Group, Parameter

DEFAULT_CONFIG = Path("trilogue.toml")

Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
Json = Annotated[Switch, Parameter(name="--json", help="Print JSON, for scripts.")]
SecretVariables = Annotated[
    tuple[str, ...],
    Parameter(
        name="--secret-env",
        metavar="[KEY=]VARIABLE",
        negative=(),
        show_default=False,
        help="The environment variable that holds a secret. Without it, you are asked.",
    ),
]
SecretVariable = Annotated[
    str | None,
    Parameter(
        name="--secret-env",
        metavar="VARIABLE",
        help="The environment variable that holds the secret.",
    ),
]
CommandLine = Annotated[
    str | None, Parameter(help="The program and its arguments, quoted as for a shell.")
]
ServerUrl = Annotated[
    str | None, Parameter(name="--server-url", help="For a server on streamable HTTP.")
]
ServerToken = Annotated[
    str | None,
    Parameter(
        name="--token-env",
        metavar="VARIABLE",
        help="The environment variable that holds the bearer token.",
    ),
]
ServerSecrets = Annotated[
    tuple[str, ...],
    Parameter(
        name="--secret-env",
        metavar="[NAME=]VARIABLE",
        negative=(),
        show_default=False,
        help="An environment variable of yours to give the server, as a variable or a header.",
    ),
]
AuthVariables = Annotated[
    tuple[str, ...],
    Parameter(
        name="--auth-env",
        metavar="[NAME=]VARIABLE",
        negative=(),
        show_default=False,
        help="An environment variable of yours to give the harness, under its own name or NAME.",
    ),
]
Attachments = Annotated[
    tuple[Path, ...],
    Parameter(
        name="--attach",
        metavar="FILE",
        negative=(),
        show_default=False,
        help="A file to send after the text. Repeat it for more.",
    ),
]
Options = Annotated[
    tuple[str, ...],
    Parameter(
        name="--option",
        metavar="KEY=VALUE",
        negative=(),
        show_default=False,
        help="An option of the harness, or of the platform: `platform list` names those.",
    ),
]

Members = Annotated[
    tuple[str, ...],
    Parameter(
        name="--member",
        metavar="ID[=NAME]",
        negative=(),
        show_default=False,
        help="Someone who may speak. Repeat it for more. By default, a direct chat's counterpart.",
    ),
]
HistoryFile = Annotated[
    Path | None,
    Parameter(metavar="FILE", help="Earlier messages as JSON Lines, which the agent can look up."),
]
Data = Annotated[str | None, Parameter(metavar="JSON", help="Data to go with the text.")]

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
