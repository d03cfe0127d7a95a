"""The flags that are not their request's field as it stands, and how each becomes that field."""

import inspect
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import attrs
from cyclopts import Parameter

from trilogue.domain.errors import Code, TrilogueError

from ..flags import Options, SecretVariables, repeated
from .values import json_or_text, pairs, read_secret

REQUIRED = inspect.Parameter.empty


@attrs.frozen
class Flag:
    read: Callable[[Any], Any] = lambda value: value
    """Turns what was typed into the field's value."""
    annotation: Any = None
    """For cyclopts. By default it derives from the field."""
    default: Any = None


def _many(read: Callable[[Any], Any], name: str, metavar: str, about: str) -> Flag:
    return Flag(read, Annotated[tuple[str, ...], repeated(name, metavar, about)], ())


def _secret(purpose: str, name: str = "--secret-env", default: Any = None) -> Flag:
    about = f"The environment variable that holds {purpose}."
    flag = Parameter(name=name, metavar="VARIABLE", help=about)
    return Flag(lambda given: read_secret(given, purpose), Annotated[str | None, flag], default)


def _secrets(name: str, purpose: str, about: str) -> Flag:
    def read(flags: Sequence[str]) -> dict[str, str]:
        return {f.partition("=")[0]: read_secret(f.rpartition("=")[2], purpose) for f in flags}

    return _many(read, name, "[NAME=]VARIABLE", f"An environment variable of yours {about}.")


def _attachments(read: Callable[[Sequence[Path]], Any]) -> Flag:
    flag = repeated("--attach", "FILE", "A file to send after the text. Repeat it for more.")
    return Flag(read, Annotated[tuple[Path, ...], flag], ())


def _uploads(paths: Sequence[Path]) -> Any:
    from ..files import uploads  # It loads the client, which `--help` can do without.

    return uploads(paths)


def _json_pairs(flag: str) -> Callable[[Sequence[str]], dict[str, Any]]:
    return lambda given: {key: json_or_text(text) for key, text in pairs(flag, given).items()}


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise TrilogueError(Code.INVALID, f"Bad value for --command: {error}.") from None


def _from_here(path: str) -> str:
    """The daemon has a current folder of its own. A blank is left for it to refuse."""
    return str(Path(path).absolute()) if path.strip() and path[0] not in "/~" else path


_FOLDER = Flag(_from_here)
_AUTH = _secrets("--auth-env", "a credential", "to give the harness, under its own name or NAME")
_DATA = Flag(
    json_or_text, Annotated[str | None, Parameter(metavar="JSON", help="Data to go with the text.")]
)
_COMMAND = Parameter(help="The program and its arguments, quoted as for a shell.")
_SERVER_URL = Parameter(name="--server-url", help="For a server on streamable HTTP.")
_HISTORY = Parameter(
    metavar="FILE", help="Earlier messages as JSON Lines, which the agent can look up."
)
# These two are read once the daemon has told what the platform takes.
_OPTIONS, _SECRETS = (
    Flag(annotation=Options, default=()),
    Flag(annotation=SecretVariables, default=()),
)

OWN_FLAGS: Mapping[str, Mapping[str, Flag | None]] = {
    "account_candidates": {"options": _OPTIONS},
    "account_preview": {"options": _OPTIONS, "secrets": _SECRETS},
    "account_reauthorize": {"secrets": _SECRETS},
    "agent_revive": {"auth": _AUTH},
    "agent_start": {
        "auth": _AUTH,
        "cwd": _FOLDER,
        "options": Flag(_json_pairs("--option"), Options, ()),
    },
    "inbound_endpoint_create": {"secret": _secret("the secret")},
    "inbound_watcher_start": {
        "cwd": _FOLDER,
        "mcpServersForChild": Flag(lambda names: [{"name": name} for name in names]),
    },
    "login_start": {"options": _OPTIONS},
    "manual_send": {"attachments": _attachments(_uploads)},
    "mcp_import": {
        "command": Flag(_words, Annotated[str | None, _COMMAND]),
        "cwd": _FOLDER,
        "env": Flag(lambda given: pairs("--env", given)),
        "headers": Flag(lambda given: pairs("--headers", given)),
        "secrets": _secrets(
            "--secret-env",
            "a secret of the server's",
            "to give the server, as a variable or a header",
        ),
        "token": _secret("the server's token", "--token-env"),
        "url": Flag(annotation=Annotated[str | None, _SERVER_URL]),  # --url is the daemon's.
    },
    "mcp_imported_call": {"args": Flag(_json_pairs("--args"))},
    "message_parent": {"from_": None},
    "message_reply": {"from_": None, "data": _DATA},
    "message_send": {"from_": None, "data": _DATA},
    "preset_save": {"cwd": _FOLDER, "route": None, "access": None},
    "simulation_start": {
        "history": Flag(annotation=Annotated[Path | None, _HISTORY]),
        "history_file": None,
        "members": _many(
            lambda given: dict(each.partition("=")[::2] for each in given),
            "--member",
            "ID[=NAME]",
            "Someone who may speak. Repeat it for more. By default, a direct chat's counterpart.",
        ),
    },
    "telegram_bot_set_webhook": {"secret_token": _secret("the secret")},
    "telegram_bot_token_set": {"token": _secret("the token", default=REQUIRED)},
    "transmit_message": {
        "attachments": _attachments(lambda paths: [{"path": str(p.absolute())} for p in paths])
    },
    "workspace_save": {"folder": _FOLDER},
}
"""By operation and field. One with `None` gets no flag: most such exist only to be refused."""
