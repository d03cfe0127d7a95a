"""Puts the commands together, and turns their failures into a line and an exit status."""

import atexit
import gc
import json
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import cyclopts

from trilogue.domain.errors import Code, TrilogueError, first_cause

from .commands import COMMANDS

_FAILED, _BAD_FLAGS, _UNREACHABLE = 1, 2, 3
_MORE_THAN_IMPORTS_MAKE = 500_000  # Objects, between one collection and the next.

# Written out, so that `--help` need not load the operations.
_GROUPS = {
    "Conversations": {
        "customer": "The list of conversations, with flags and unread counts.",
        "history": "A conversation's messages: list, import, export.",
        "handling": "Pause, resume and resolve a conversation.",
        "manual": "Send by hand, and follow up on a send in doubt.",
        "reply": "Approve, reject or settle a reply.",
        "outbox": "A conversation's replies, and the state of each.",
        "generation": "The sessions that have answered a conversation.",
        "media": "Fetch a message's image or file.",
    },
    "Sessions and rehearsals": {
        "agent": "Start, prompt, read, export and kill free sessions.",
        "session": "List the sessions as a tree, and read or follow a log.",
        "permissions": "Approve or deny what a harness asks to do.",
        "message": "Send a typed message to a session.",
        "simulation": "Rehearse a route, with nobody real in the chat.",
    },
    "Reaching a person": {
        "transmit": "Message a person, and have the replies go to a session.",
        "check": "How a transmitted message stands.",
        "ask": "Put a question to a person, and wait for the answer.",
        "binding": "Which contacts' messages go to which sessions.",
        "owner": "Who speaks with the operator's authority.",
        "pairing": "The two steps of `trilogue pair`, for scripts.",
    },
    "Setting up": {
        "account": "Add, pause, reauthorize and delete accounts.",
        "route": "Which agent answers where.",
        "workspace": "Folders of instructions and files.",
        "preset": "The configured presets, and those saved for free sessions.",
        "platform": "Where an account can be added.",
        "login": "Log in to a platform that needs a person for it.",
        "conversation": "Ask a platform for its conversations.",
        "inbound": "Webhook endpoints and watchers.",
        "telegram": "A bot's token and webhook.",
    },
    "Access and health": {
        "token": "Named tokens for staff and scripts.",
        "caller": "Whose token this is.",
        "traffic": "Messages and reply times.",
        "runtime": "Health, and the tree of actors.",
        "receipt": "How an earlier change ended.",
    },
    "With --url and a session's own token": {
        "inbox": "The messages that it has been sent.",
        "im": "Play the user in a simulation.",
    },
}
_NOUNS = [noun for nouns in _GROUPS.values() for noun in nouns]
_ALSO_NOUNS = ("mcp",)
"""Commands that have verbs too."""
_CLIENTS = ("console", "status", "tail", "pair", "capture")
"""Commands that only call a daemon, as the nouns' do."""


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words and (joined := words[0].replace("_", "-").split("-", 1))[0] in (*_NOUNS, *_ALSO_NOUNS):
        words[:1] = joined
    as_json = "--json" in words
    if arguments is None:
        _tune_the_process(is_client=bool(words) and words[0] in (*_NOUNS, *_CLIENTS))
    try:
        _app(*words[:2])(words, print_error=False, exit_on_error=False)
    except BaseException as error:
        match cause := first_cause(error):
            case KeyboardInterrupt():
                sys.exit(128 + signal.SIGINT)
            case BrokenPipeError():  # As after `| head`. Python's last flush would complain again.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                sys.exit(128 + signal.SIGPIPE)
            case cyclopts.CycloptsError():
                _fail(_BAD_FLAGS, Code.INVALID, _mistake_in_flags(cause), as_json)
            case TrilogueError():
                status = _UNREACHABLE if cause.code is Code.UNREACHABLE else _FAILED
                _fail(status, cause.code, cause.message, as_json)
            case OSError(filename=path, strerror=str(reason)):
                problem = f"{path}: {reason}." if path else f"{reason}."
                _fail(_FAILED, Code.INVALID, problem, as_json)
        raise


def _tune_the_process(is_client: bool) -> None:
    """Spare a command the work that it has no use for. Most of its time goes into imports."""
    atexit.register(gc.freeze)  # The end of the process frees everything.
    _do_without("httpx._main")  # httpx's own command line, with click, pygments and much of rich.
    if is_client:
        _do_without("h2")  # The client speaks HTTP/1.1.
        gc.set_threshold(_MORE_THAN_IMPORTS_MAKE)


def _do_without(optional_module: str) -> None:
    sys.modules.setdefault(optional_module, None)  # type: ignore[arg-type]


def _app(first: str = "", verb: str = "") -> cyclopts.App:
    """Of the commands, it has those that these words can lead to. Making all would be slow."""
    formats: dict[str, Any] = {"help_format": "plaintext", "version_format": "plaintext"}
    about = "AI agents on chat accounts, with a person able to step in at any moment."
    app = cyclopts.App("trilogue", about, **formats)
    is_known = first in (*_NOUNS, *(command.__name__ for command in COMMANDS))
    for number, command in enumerate(COMMANDS):
        if command.__name__ == first or not is_known:
            app.command(command, sort_key=number)
    for title, nouns in _GROUPS.items():
        group = cyclopts.Group.create_ordered(title)
        for number, (noun, about) in enumerate(nouns.items()):
            if noun == first or not is_known:
                app.command(cyclopts.App(noun, about, group=group, sort_key=number, **formats))
    if first in (*_NOUNS, *_ALSO_NOUNS):
        from .operations import commands_of

        for number, (name, command) in enumerate(commands_of(first, verb).items()):
            app[first].command(command, name, sort_key=number)
    return app


def _mistake_in_flags(error: cyclopts.CycloptsError) -> str:
    match error:
        case cyclopts.UnknownCommandError(unused_tokens=[word, *_]) if word.startswith("-"):
            return "Flags come after the command, as in `trilogue status --config FILE`."
        case cyclopts.UnusedCliTokensError(unused_tokens=[word, *_]):
            if word.lower() in ("true", "false", "yes", "no"):
                return f"A switch takes no value such as {word!r}. Write --NAME or --no-NAME."
            return f"{word!r} belongs to no flag. Name its flag, or quote a value that has spaces."
    return " ".join(str(error).split())


def _fail(status: int, code: Code, message: str, as_json: bool) -> NoReturn:
    from .terminal import escaped

    facts = {"error": {"code": code, "message": message}}
    print(json.dumps(facts) if as_json else f"trilogue: {escaped(message)}", file=sys.stderr)
    sys.exit(status)
