"""Commands that wrap operations in what a person needs around them: files, a question."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ..flags import HERE, Json, Options, SecretVariables, Switch, Target

_File = Annotated[Path, Parameter(allow_leading_hyphen=True, show_default=False)]


def account_add(
    name: str,
    *,
    platform: str = "telegram",
    secrets: SecretVariables = (),
    options: Options = (),
    identity: str | None = None,
    login: Switch = False,
    observe: Switch = False,
    yes: Switch = False,
    as_json: Json = False,
    target: Target = HERE,
) -> int:
    """Add an account: check its credentials, show whose they are, and store it if you agree.

    Args:
        name: What to call it.
        platform: Where it lives.
        identity: Refuse unless the platform names this id.
        login: First log in on the daemon's machine, where the platform needs that.
        observe: Store its history even while it has no route.
        yes: Do not ask before storing it.
    """
    from .. import remote
    from . import accounts

    arguments = {"name": name, "platform": platform, "identity": identity, "observe": observe}
    credentials = {"secrets": secrets, "options": options}
    return remote.run(target, accounts.add, arguments | credentials, login, yes, as_json)


def history_import(
    file: _File,
    /,
    *,
    account: str,
    conversation: str,
    thread: str | None = None,
    operation_id: str | None = None,
    as_json: Json = False,
    target: Target = HERE,
) -> None:
    """Add old messages, which agents can look up and never answer. One bad line refuses all.

    Args:
        file: JSON Lines in UTF-8, as `history export` writes them, or - for standard input.
    """
    from .. import remote
    from . import history

    arguments = {"account": account, "conversation": conversation, "thread": thread or ""}
    if operation_id:
        arguments["operation_id"] = operation_id
    remote.run(target, history.import_file, file, arguments, as_json)


def history_export(
    file: _File = Path("-"),
    /,
    *,
    account: str,
    conversation: str,
    thread: str | None = None,
    as_json: Annotated[Json, Parameter(show=False)] = True,
    target: Target = HERE,
) -> None:
    """Write all of a conversation's messages as JSON Lines, oldest first.

    Args:
        file: A new file to write. By default, standard output.
    """
    from .. import remote
    from . import history

    scope = {"account": account, "conversation": conversation, "thread": thread or ""}
    remote.run(target, history.export_file, file, scope)


def media_get(
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    account: str,
    conversation: str,
    seq: int,
    thread: str | None = None,
    as_json: Json = False,
    target: Target = HERE,
) -> None:
    """Fetch the image or file of one message, and write it to a new file.

    Args:
        file: Or - for standard output. By default, the message's number and the file's own name.
        seq: The message's number, as `history list` shows it.
    """
    from .. import files, remote

    arguments = {"account": account, "conversation": conversation, "thread": thread or ""}
    remote.run(target, files.save_media, file, arguments | {"seq": seq}, as_json)


def agent_export(
    session_id: str,
    file: _File = Path("-"),
    *,
    as_json: Json = False,
    target: Target = HERE,
) -> None:
    """Write a session's whole transcript: as Markdown, or as JSON to a file named *.json.

    Args:
        session_id: As `session list` or `generation list` shows it.
        file: A new file to write. By default, standard output.
    """
    from .. import remote
    from . import sessions

    remote.run(target, sessions.export, file, session_id, as_json or file.suffix == ".json")


def session_follow(
    session: str, *, last: int = 20, as_json: Json = False, target: Target = HERE
) -> None:
    """Print a session's log as it grows, across restarts, until Ctrl-C.

    Args:
        session: Its id, as `session list` or `generation list` shows it.
        last: How many of its earlier entries to begin with, from 1 to 1000.
    """
    from .. import remote
    from . import sessions

    remote.run(target, sessions.follow, session, last, as_json)


CONVENIENCES: dict[str, Callable[..., Any]] = {
    command.__name__: command
    for command in (
        account_add,
        history_import,
        history_export,
        media_get,
        agent_export,
        session_follow,
    )
}
